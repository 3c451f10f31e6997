"""Each policy here sees only what a model would be told."""

import json
import re
from random import Random
from statistics import fmean

import pytest

from autocontext.files import read_yaml
from autocontext.scenarios.catalogue import SHIPPED, spec_of
from autocontext.worlds import Episode, Program, rehearse
from tests.world import role_of


def number(text, position=0):
    return float(re.findall(r"\d+(?:\.\d+)?", text)[position])


def config_edit(opening, act):
    file = opening.split()[-1].rstrip(".")
    act("replace", file, f"; pool = {number(act('read', file)):g}", f"; pool = {number(opening):g}")
    act("submit")


def deploy_rollback(opening, act):
    act("start_canary"), act("metrics")
    act("promote" if number(act("metrics")) < 1 else "rollback")


def outage_hunt(said, act):
    while "disk" not in said:
        said = act("logs", suspect := said.split()[-1].rstrip("."))
    act("conclude", suspect)


def order_saga(opening, act):
    act("reserve")
    if "Timed" in act("charge") and not number(act("payments")):
        act("charge")
    if "Shipped" not in act("ship"):
        act("refund"), act("release")
    act("close")


def supplier_deal(opening, act):
    term = "early_payment" if "Cash" in act("ask") else "long_contract"
    floor = number(act("offer", "1", term)) - 8
    act("offer", str(floor), term) if floor < 80 else act("walk_away")


def schema_shift(opening, act):
    unit = 100 if "cents" in (act("describe") + act("describe")) else 1
    act("write", str(number(act("read")) + number(opening) * unit))


def flaky_gateway(opening, act):
    sent = 0
    while sent < 3 and "null" not in act("send_old"):
        sent += 1
    for _ in range(3 - sent):
        act("send_new")
    act("finish")


def refund_desk(opening, act):
    amount = number(act("ask_customer") if "two" in opening else opening)
    act("escalate" if amount > number(act("policy")) else "refund")


def relay_merge(opening, act):
    people = number(act("ask", "manager")) + number(act("ask", "sales"))
    act("book", act("brief_facilities", str(people)).split()[-1].rstrip("."))


def score(world, seed, policy):
    episode = Episode(Program(world, played=True), seed)
    policy(
        episode, lambda name, *arguments: episode.act(name, arguments) if not episode.over else pytest.fail("Too late.")
    )
    return episode.score().value


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_score_depends_on_what_is_done(path):
    world, random = spec_of(read_yaml(path, 100_000)), Random(0)

    def aimless(episode, act):
        while not episode.over:
            name, action = random.choice(list(world.actions.items()))
            act(name, *(random.choice(one.choices or ["50"]) for one in action.arguments))

    policies = lambda episode, act: globals()[path.stem](episode.opening, act), aimless, lambda episode, act: None
    good, blind, idle = (fmean(score(world, seed, policy) for seed in range(100)) for policy in policies)
    assert (good, blind < 0.45, idle) == (1, True, 0)
    rehearse(world)


def test_every_family_is_shipped(kit):
    assert len({one["family"] for one in kit.json("scenario", "list")["scenarios"]}) == 10


def test_a_lesson_from_a_trace_is_proven_on_fresh_seeds(kit):
    def play(request):
        system, *turns = (message.content for message in request.messages)
        if role_of(request.messages) == "coach":
            learnt = "The loudest alert" in turns[0] and "Not met: The cause is named." in turns[0]
            return json.dumps({"diagnosis": "It stops early.", "lesson": "Follow the errors." * learnt, "replaces": ""})
        named = [turn.split()[-1].rstrip(".") for turn in turns[::2] if "disk" not in turn]
        follows = "Follow the errors" in system and "disk" not in turns[-1]
        return json.dumps({"action": "logs" if follows else "conclude", "arguments": named[-1:]})

    kit.model(play)
    report = kit.json("run", "outage_hunt", "--iterations", 1)
    assert (report["verdict"], report["baseline_score"], report["best_score"]) == ("promoted", 0, 1)
    assert [event["event"] for event in kit.json("replay", "--run-id", "outage_hunt")["timeline"]] == [
        "opening",
        *["action"] * 4,
    ]
    assert "It stops early." in (kit.folder / f"knowledge/outage_hunt/analysis/{report['run_id']}.md").read_text()


def test_a_designed_world_is_checked_and_repaired(kit):
    spec = {"family": "workflow", "description": "Light it.", "state": {"lit": False}, "opening": "Dark."}
    spec |= {"actions": {"switch": {"description": "", "effects": [{"set": {"lit": "on"}, "end": True}]}}}
    spec |= {"checks": [{"goal": "Lit.", "score": "lit"}]}
    replies = [
        json.dumps(spec),
        json.dumps(spec | {"state": {"lit": True}}).replace('"on"', "true"),
        json.dumps(spec).replace('"on"', "true"),
    ]
    model = kit.model(lambda request: replies.pop(0))
    kit.json("new-scenario", "-d", "Lamps", "--family", "workflow")
    complaints = [request.messages[-1].content for request in model.requests[1:]]
    assert ("uses on, which is not defined" in complaints[0], "doing nothing scores well" in complaints[1]) == (
        True,
        True,
    )
    assert kit.json("scenario", "show", "lamps")["family"] == "workflow"


def test_a_plan_on_a_free_model_says_that_it_is_free(kit):
    assert "$0.00" in kit.run("run", "refund_desk", "--provider", "deterministic", "--dry-run").stdout
