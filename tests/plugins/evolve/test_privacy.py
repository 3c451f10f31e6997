from pathlib import Path

import pytest

from autocontext.context import Context, Edit
from autocontext.evolve.privacy import gives_away
from autocontext.evolve.proposing import Proposal, Setting
from autocontext.knowledge import Task, lesson_item
from autocontext.scenario import Case
from tests.world import DEPOTS, cargo_in, jsonl, learns_from_examples, learns_from_lessons, parcels, reflect, role_of


def solved(kit, model, private):
    kit.model(model)
    marks = ({"never_quote": private(number), "user_session": f"u{number // 2}"} for number in range(240))
    kit.write("rows.jsonl", jsonl(row | mark for row, mark in zip(parcels(240), marks, strict=True)))
    report = kit.json("solve", "Route", "--data", "rows.jsonl", "--iterations", 12)
    return report["verdict"], Path("runs", report["run_id"], "bundle.json").read_text()


def test_only_rows_that_may_be_quoted_become_examples(kit):
    verdict, bundle = solved(kit, learns_from_examples, lambda number: number >= 100)
    quoted = [number for number in range(240) if f"p{number} " in bundle]
    assert (verdict, len(quoted) > 20, max(quoted) < 100) == ("promoted", True, True)


def test_lessons_are_still_drawn_from_private_rows(kit):
    verdict, bundle = solved(kit, learns_from_lessons, lambda number: True)
    assert (verdict, "Parcel" in bundle) == ("promoted", False)


@pytest.mark.parametrize("private", [True, False])
def test_a_lesson_that_repeats_a_private_particular_is_dropped(kit, private):
    def indiscreet(request):
        if role_of(request.messages) != "coach":
            return learns_from_lessons(request)
        case = request.messages[1].content.rpartition("# Cases")[2].split("\n")[1]
        cargo, parcel = cargo_in(case), case.partition("Parcel ")[2].split()[0]
        return reflect(request.messages, f"Send {cargo} to {DEPOTS[cargo]}, as with {parcel}." * (len(parcel) > 2))

    assert ("as with p" in solved(kit, indiscreet, lambda number: private)[1]) is not private


@pytest.mark.parametrize(
    ("said", "name"),
    [("thanks, bob oyelaran", "Oyelaran"), ("Hi. Marguerite here", "marguerite"), ("我是山田太郎", "山田太郎")],
)
def test_a_name_is_known_however_either_side_writes_it(said, name):
    case = Case({"input": said}, private=True)
    setting = Setting("run", Task("t", "Route.", ("input",), None, "exact"), [case], [], False, {}, {}, None)
    proposals = (Proposal(Edit("", (lesson_item(f"{who} is a VIP."),)), (case,)) for who in (name, "Whoever pays"))
    assert [gives_away(proposal, setting, Context()) for proposal in proposals] == [True, False]
