"""`playbook diff` and `archive`."""

import pytest

from autocontext.context import Context, Item
from autocontext.knowledge import Archive, Entry
from autocontext.knowledge.views import changes_beside_playbook
from tests.world import jsonl, parcels


def test_a_diff_tells_of_examples_and_parameters_that_the_file_does_not_hold(kit):
    kit.write("rows.jsonl", jsonl(parcels(300)))
    kit.json("solve", "Route it", "--data", "rows.jsonl", "--name", "r", "--provider", "deterministic", "--gens", 1)
    forward, backward = (kit.json("playbook", "diff", "r", *given)["text"] for given in ((), ("--from", 2, "--to", 1)))
    assert forward.startswith("Beside the playbook, from version 1:\n+parameter ")
    assert ("+example to choose from" in forward, "-example to choose from" in backward) == (True, True)
    assert kit.json("playbook", "diff", "r", "--from", 2)["text"] == ""


def test_examples_in_another_order_are_a_change():
    examples = tuple(Item(name, "example", name, inputs={"input": name}) for name in "ab")
    assert changes_beside_playbook(Context(examples), Context(examples[::-1])) == ["The examples are in another order."]


@pytest.mark.parametrize(
    ("query", "found"),
    [("退", "ab"), ("款", "a"), ("退款", "a"), ("退 货", "b"), ("第2步", "b"), ("猫", ""), ("uk", "c"), ("u", "")],
)
def test_the_archive_finds_short_words_and_single_characters(kit, query, found):
    archive = Archive(kit.app().store)
    changes = {"a": "先确认退款", "b": "在第2步中退货", "c": "Send UK post north"}
    archive.add(Entry(name, "", "task", "run", 1, 0.5, False, False, change) for name, change in changes.items())
    assert "".join(sorted(entry.gen_id for entry in archive.query(query, 10))) == found
