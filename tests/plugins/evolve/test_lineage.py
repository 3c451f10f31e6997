from itertools import count

import attrs

from autocontext.context import Context, Edit, Item
from autocontext.evolve import Proposal
from autocontext.evolve.generation import Generation
from autocontext.evolve.lineage import Lineage
from tests.world import DEPOTS, cargo_in, learns_from_lessons, learns_nothing


def test_lineage_names_the_best_its_ancestry_and_what_has_stalled(kit, solve):
    kit.model(lambda request: "lost" if "eggs" in request.messages[-1].content[:30] else learns_from_lessons(request))
    report = kit.json(*solve)
    tree = kit.json("lineage", "depots")
    parents = {node["generation"]: node["parent"] for node in tree["contexts"]}
    assert [parents[number] for number in tree["ancestry"]] == [None, *tree["ancestry"][:-1]]
    assert tree["best"] == tree["ancestry"][-1] > 0
    assert tree["stagnant"] == [tree["best"]]
    assert "plateau" in report["stop_reason"]
    assert "rejected" in kit.run("lineage").stdout


async def restate(brief):
    """Swaps between two wordings, each of which it takes for a saving."""
    wording = "Name it." if brief.context.text("instruction") != "Name it." else "Name the depot."
    return [Proposal(Edit("Restate.", (Item("instruction", "instruction", wording),)), saves=True)]


async def mislead(brief):
    number = len(brief.history)
    return [Proposal(Edit(f"Try {number}.", (Item(f"try-{number}", "lesson", f"Try {number}."),)))]


def only_propose(monkeypatch, proposer):
    async def abstain(brief):
        return None

    for name in ("examples.nearest", "examples.fixed", "formats.constrain", "reflection.rewrite"):
        monkeypatch.setattr(f"autocontext.evolve.proposing.{name}", abstain)
    monkeypatch.setattr("autocontext.evolve.proposing.reflection.lessons", proposer)


def test_a_search_that_goes_round_says_so(kit, solve, monkeypatch):
    kit.model(learns_nothing)
    only_propose(monkeypatch, restate)
    report = kit.json(*solve)
    assert ("cycle" in report["stop_reason"], report["generations"]) == (True, 4)


def test_a_stagnant_branch_is_left_for_a_parent_that_did_better(kit, solve, monkeypatch):
    calls = count()

    def lucky_at_first(request):
        misled, right = "Try" in request.messages[0].content, DEPOTS[cargo_in(request.messages[-1].content)]
        if next(calls) < 32:
            return right if misled or right != "north" else "lost"
        return "lost" if misled or right == "north" else right

    kit.model(lucky_at_first)
    only_propose(monkeypatch, mislead)
    report = kit.json(*solve)
    tree = kit.json("lineage")
    assert "(backtrack): adopted" in kit.run("show").stdout
    assert (tree["best"], report["changes"]) == (0, [])
    assert "abandoned" in {node["state"] for node in tree["contexts"]}


def test_narrow_wins_are_a_plateau():
    lineage = Lineage(Context())
    tie = Generation(1, "lessons", "", "adopted", pairs=32, wins=2, losses=1)
    for number in range(1, 13):
        assert not lineage.convergence
        lineage.add(attrs.evolve(tie, number=number, child=str(number)))
    assert "plateau" in lineage.convergence
