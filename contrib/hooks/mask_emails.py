"""Keeps email addresses out of every prompt. Use it with AUTOCONTEXT_EXTENSIONS=mask_emails.py."""

import re
from functools import partial

from autocontext.extensions import Bus, Event, HookEvents

mask = partial(re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+").sub, "someone@example.com")


def register(api: Bus) -> None:
    api.on(HookEvents.BEFORE_PROVIDER_REQUEST, without_emails)


def without_emails(event: Event) -> dict[str, object]:
    request = event.payload
    if request["multiturn"]:
        turns = [turn | {"content": mask(turn["content"])} for turn in request["messages"]]
        return {"system": mask(request["system"]), "messages": turns}
    return {"system": mask(request["system"]), "prompt": mask(request["prompt"])}
