"""A small made-up task, and simulated models of it. Each parcel's cargo decides its depot."""

import json
from itertools import pairwise

DEPOTS = {"apples": "north", "bricks": "south", "cloth": "east", "drums": "west", "eggs": "north", "flour": "east"}
CARGOES = list(DEPOTS)


def parcels(count, start=0):
    cargoes = ((number, CARGOES[number % len(CARGOES)]) for number in range(start, start + count))
    return [{"input": f"Parcel p{number} holds {cargo}", "expected": DEPOTS[cargo]} for number, cargo in cargoes]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def cargo_in(text):
    return next((cargo for cargo in CARGOES if cargo in text), "")


def role_of(messages):
    opening = messages[0].content
    signs = {"coach": "adding one lesson", "architect": "You rewrite the instruction", "analyst": "Group them"}
    return next((role for role, sign in signs.items() if sign in opening), "competitor")


def reflect(messages, lesson=None):
    """A reflecting role's reply. By default the coach states the true rule for its first case."""
    cargo = cargo_in(messages[1].content.rpartition("# Cases")[2].split("\n")[1])
    return json.dumps(
        {
            "coach": {"diagnosis": "", "lesson": lesson or f"Send {cargo} to {DEPOTS.get(cargo)}.", "replaces": ""},
            "architect": {"diagnosis": "", "instruction": "Name the depot, with care."},
            "analyst": {"groups": []},
        }[role_of(messages)]
    )


def learns_from_lessons(request):
    if role_of(request.messages) != "competitor":
        return reflect(request.messages)
    cargo = cargo_in(request.messages[-1].content)
    return DEPOTS[cargo] if f"Send {cargo} to" in request.messages[0].content else "west"


def learns_from_examples(request):
    """Copies the answer of an example with the same cargo. The lessons that it writes, it obeys to its cost."""
    messages = request.messages
    if role_of(messages) != "competitor":
        return reflect(messages, lesson="When in doubt, always answer north.")
    if "always answer north" in messages[0].content:
        return "north"
    cargo = cargo_in(messages[-1].content)
    shown = pairwise(messages)
    return next((b.content for a, b in shown if b.role == "assistant" and cargo in a.content), "west")


def learns_nothing(request):
    return "west" if role_of(request.messages) == "competitor" else reflect(request.messages)
