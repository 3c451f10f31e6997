import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocontext.context import Context, Edit, Item
from autocontext.errors import InputError
from autocontext.knowledge import Playbook, lesson_item, load
from tests.playbooks import RULES, playbook
from tests.world import DEPOTS, cargo_in, jsonl, learns_nothing, parcels, role_of

TEXTS = st.lists(st.sampled_from(["a", " ", "\n", "```", "# ", "- ", "<!--", "1. ", "## Lessons", "é"])).map("".join)
SOLVE = ("solve", "Route each parcel to its depot", "--data", "rows.jsonl", "--static", "--iterations", 6, "--name")


def context_of(instruction, lessons):
    texts = (" ".join(f"x{text}".split()) for text in lessons)
    return Context((Item("instruction", "instruction", instruction),)).edited(Edit("", tuple(map(lesson_item, texts))))


@given(TEXTS, st.lists(TEXTS, max_size=3), TEXTS.filter(str.strip), st.lists(TEXTS, max_size=3))
def test_a_playbook_that_we_wrote_or_patched_holds_no_edit(first, lessons, second, others):
    before, after = context_of(first, lessons), context_of(second, lessons[1:] + others)
    written = Playbook.of("name", before)
    for book, context in ((written, before), (written.patched([before], after), after)):
        assert (book.changes(context).put, book.changes(context).remove) == ((), ())


@pytest.fixture
def model(kit):
    def reply(request):
        system, *_, user = (message.content for message in request.messages)
        if role_of(request.messages) == "coach":
            cargoes = {cargo_in(json.loads(line)["input"]) for line in user.partition("got wrong\n")[2].splitlines()}
            lesson = " ".join(f"Send {cargo} to {DEPOTS[cargo]}." for cargo in sorted(cargoes))
            return json.dumps({"diagnosis": "", "lesson": lesson, "replaces": ""})
        if role_of(request.messages) != "competitor":
            return "{}"
        return DEPOTS[cargo] if f"Send {(cargo := cargo_in(user))} to" in system else "nowhere"

    kit.write("rows.jsonl", jsonl(parcels(300)))
    return kit.model(reply)


def test_an_edit_is_picked_up_and_never_overwritten(kit, model):
    kit.json(*SOLVE, "depots", "--iterations", 1)
    path = kit.folder / "knowledge/depots/playbook.md"
    mine = "\n<!-- A private remark. -->\n\n## House style\n\n* Be polite,\n  whatever the parcel.\n"
    path.write_text(path.read_text() + mine)
    report = kit.json("run", "depots", "--iterations", 6)
    assert (report["verdict"], mine in path.read_text(), "Send " in path.read_text()) == ("promoted", True, True)
    deployed = load("depots").messages("x")[0]["content"]
    assert ("House style: Be polite, whatever the parcel." in deployed, "private" in deployed) == (True, False)


def test_an_edit_is_not_deployed_until_it_wins_or_is_adopted_and_can_be_rolled_back(kit, model):
    kit.json(*SOLVE, "depots")
    path, proven = kit.folder / "knowledge/depots/playbook.md", load("depots")
    original = path.read_text()
    path.write_text(original + "- Say please.\n")
    assert "+- Say please." in kit.run("playbook", "diff", "depots").stdout
    assert kit.json("run", "depots")["verdict"] == "not_shown_better"
    assert (load("depots").items, path.read_text()) == (proven.items, original + "- Say please.\n")
    kit.json("playbook", "adopt", "depots")
    assert (load("depots").items[-1].text, load("depots").proven) == ("Say please.", False)
    kit.json("playbook", "rollback", "depots")
    assert load("depots").items == proven.items
    kit.json("playbook", "rollback", "depots", "--version", 1)
    assert (load("depots").context.of("lesson"), "Send" in path.read_text()) == ([], False)
    assert "Say please." in "".join(one["text"] for one in kit.json("playbook", "versions", "depots")["versions"])


def test_a_new_prompt_is_not_undone_by_the_old_playbook(kit):
    kit.write("rows.jsonl", jsonl(parcels(30)))
    kit.model(lambda request: "nowhere")
    for prompt in ("The first prompt.", "The second prompt."):
        kit.json(*SOLVE, "depots", "--iterations", 1, "--prompt-text", prompt)
    kit.json("run", "depots", "--iterations", 1)
    assert (load("depots").items[0].text, "first" in kit.json("playbook", "show", "depots")["text"]) == (
        "The second prompt.",
        False,
    )


def test_a_huge_playbook_and_huge_hints_are_compacted_and_left_as_they_are(kit, model):
    path = kit.write("knowledge/depots/playbook.md", text := playbook(60_000))
    kit.write("knowledge/depots/hints.md", playbook(30_000, seed=1))
    kit.json(*SOLVE, "depots", "--run-id", "job")
    assert all(rule in model.requests[0].messages[0].content for rule in RULES)
    assert set(text.splitlines()) <= set(path.read_text().splitlines())
    found = kit.json("context-selection", "--run-id", "job")
    assert [entry["details"]["component"] for entry in found["compactions"]] == ["playbook", "coach_competitor_hints"]
    assert "over its cap of 1,600" in kit.run("context-selection", "--run-id", "job").stdout


def test_a_similar_scenario_races_the_lessons_of_the_first_and_the_archive_has_both(kit, model):
    first = kit.json(*SOLVE, "depots")
    kit.write("rows.jsonl", jsonl(row | {"input": f"Urgent: {row['input']}"} for row in parcels(300)))
    second = kit.json(*SOLVE, "urgent")
    assert (second["verdict"], second["changes"][0].endswith("from depots."), second["calls"] < first["calls"]) == (
        "promoted",
        True,
        True,
    )
    other = kit.json("solve", "Guess a colour", "--data", "rows.jsonl", "--static", "--iterations", 1)
    assert "transfer" not in kit.run("show", other["run_id"]).stdout

    def found(query):
        return [(entry["task"], entry["proven"]) for entry in kit.json("archive", "--query", query)["entries"]]

    assert found("task:Urgent fitness:>0.8") == [("urgent", True)]
    assert found("proven:true fitness >= 80% send") == [("depots", True)]
    assert (found('"from depots" O\'Neil'), len(kit.json("archive", "--list")["entries"]) > 3) == ([], True)
    assert kit.run("archive", "--query", "colour:red").exit_code == 2


def test_how_a_persons_markdown_is_read():
    text = (
        "Never do these\n---\n### Doors\n- Kick it.\n## Instruction\nDo A.\n### Details\nDo B.\n## Strategy\nBe bold.\n"
    )
    instruction, *lessons = Playbook(text).changes(context_of("Old.", [])).put
    assert instruction.text == "Do A.\n### Details\nDo B."
    assert [item.text for item in lessons] == ["Never do these: Doors: Kick it.", "Strategy: Be bold."]
    for broken in (f"{text}## Instruction\nDo C.", "<<<<<<< HEAD\n- a\n=======\n- b\n>>>>>>> other\n"):
        with pytest.raises(InputError):
            Playbook(broken).changes(context_of("Old.", []))


def test_a_prompt_may_show_the_marks_of_a_conflict(kit):
    kit.model(learns_nothing)
    kit.write("parcels.jsonl", jsonl(parcels(60)))
    prompt = "Edit so:\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE"
    kit.json("solve", "Edit.", "--name", "edits", "--data", "parcels.jsonl", "--prompt-text", prompt, "--iterations", 1)
    assert kit.json("run", "edits", "--iterations", 1)["verdict"] == "not_shown_better"


def test_comments_in_a_playbook_are_in_no_lesson():
    text = "- Be brief. <!-- private -->\n  <!-- - Old advice. -->\n- End with `<!-- done -->`.\n<!--\n- Gone.\n-->\n"
    assert Playbook(text).lessons == ["Be brief.", "End with `<!-- done -->`."]
    context = Context((Item("l", "lesson", "Write <!-- end --> last."),))
    unchanged = Playbook.of("x", context).changes(context)
    assert (unchanged.put, unchanged.remove) == ((), ())
