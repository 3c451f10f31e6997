"""Says which role used the tokens, when a run ends. Use it with AUTOCONTEXT_EXTENSIONS=tokens_by_role.py."""

import sys
from collections import Counter

from autocontext.extensions import Bus, Event, HookEvents


def register(api: Bus) -> None:
    tokens: Counter[str] = Counter()

    def count(event: Event) -> None:
        tokens[event.payload["role"]] += sum(event.payload["usage"].values())

    def report(event: Event) -> None:
        for role, used in tokens.most_common():
            print(f"{role}: {used:,} tokens, counting replies from the ledger", file=sys.stderr)
        tokens.clear()

    api.on(HookEvents.AFTER_PROVIDER_RESPONSE, count)
    api.on(HookEvents.RUN_END, report)
