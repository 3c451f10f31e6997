import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocontext.compaction import ContextWindow, Ledger, check_fidelity, compact_conversation, compress, deduplicate
from autocontext.text import estimate_tokens
from tests.playbooks import RULES, playbook

PIECES = ["A rule. ", "not ", "word ", "\n", "\n\n", "# Head\n", "- ", "```\n", "日本語。", "7", "x" * 50, "é. B", "\t"]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(0, 60))
def test_the_budget_is_always_met_and_nothing_is_made_up(text, budget):
    short = compress(text, budget)
    remaining = iter("".join(text.split()))
    assert estimate_tokens(short) <= budget
    assert all(character in remaining for character in "".join(short.replace("…", "").split()))
    assert short == text or estimate_tokens(text) > budget


def test_what_is_said_once_outlasts_what_is_repeated(kit):
    kit.write("playbook.md", playbook(200_000))
    result = kit.run("compress", "--input", "playbook.md", "--budget", 1000)
    assert [rule for rule in RULES if rule not in result.stdout] == []
    assert 970 <= estimate_tokens(result.stdout) <= 1000


@pytest.mark.parametrize(
    "text", ["".join(map(str, range(9000))), " ".join(f"w{n}x" for n in range(9000))], ids=["no spaces", "no stops"]
)
def test_a_text_without_sentences_is_cut_too(text):
    assert 480 <= estimate_tokens(compress(text, 500)) <= 500


def test_a_query_decides_what_is_kept_and_losses_are_listed(kit):
    result = kit.json("compress", "--text", " ".join(RULES), "--ratio", 0.1, "--query", "batteries")
    lost = result["lost"]
    assert RULES[5] in result["text"]
    assert (
        check_fidelity("Wait 31 s.", "Wait.").numbers == ("31",),
        "Helena" in lost["names"],
        RULES[10] in lost["rules"],
    ) == (True, True, True)
    assert check_fidelity("Do not retry. Wait 5 s.", "Retry. Wait 5 s.").negations == ("Do not retry.",)


@pytest.mark.parametrize(
    "pair",
    [
        ("Always retry on a time-out.", "Never retry on a time-out."),
        ("Retry.", "Don't retry."),
        ("Keep x < 5.", "Keep x > 5."),
        ("Keep x = 5.", "Keep x != 5."),
        ("Add 1.5 g.", "Add 15 g."),
        ("Set it to -3.", "Set it to 3."),
        ("Test before you deploy.", "Deploy before you test."),
        ("Use plan A.", "Use plan."),
        ("Run rm -r.", "Run rm -R."),
    ],
)
def test_different_rules_are_never_merged(pair):
    first, second = pair
    assert deduplicate([first, second, f"- Please  {first[0].lower()}{first[1:-1]}"]) == [first, second]


def test_an_opposite_is_not_taken_for_a_repeat():
    text = (
        "".join(f"Always retry the upload {word}.\n" for word in ("now", "today", "twice")) + "Never retry the upload."
    )
    assert "Never" in compress(text, 14)


def test_a_window_gives_its_room_by_priority_and_keeps_the_order():
    window = ContextWindow(12)
    for text, priority in (
        ("Rules come first.", 1),
        ("Idle talk about the weather.", 0.1),
        ("The actual question?", 0.8),
    ):
        window.add(text, priority)
    assert ([message["content"][:5] for message in window.messages()], window.tokens) == (["Rules", "The a"], 10)


def test_a_conversation_keeps_its_ends():
    turns = [{"role": role, "content": rule} for rule in RULES for role in ("user", "assistant")]
    messages = [{"role": "system", "content": "Be kind."}, *turns, {"role": "user", "content": "And Norway?"}]
    short = compact_conversation(messages, 120)
    assert (short[0], short[-3:], "Norway carry" in short[1]["content"]) == (messages[0], messages[-3:], True)
    assert sum(estimate_tokens(message["content"]) for message in short) <= 120


def test_the_ledger_is_a_chain_that_survives_a_torn_line(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.append("playbook", "x" * 403, "x", {})
    with (tmp_path / "compactions.jsonl").open("a") as file:
        file.write(json.dumps({"type": "other"}) + '\n{"type": "compa')
    (tmp_path / "compactions.latest").unlink()
    ledger.append("analysis", "y" * 9, "y", {})
    first, second = ledger.entries()
    assert (first["parentId"], first["tokensBefore"], second["parentId"]) == ("", 100, first["id"])
    assert (tmp_path / "compactions.latest").read_text() == second["id"] + "\n"


@pytest.mark.parametrize("budget", range(5, 45))
def test_an_item_is_never_kept_without_what_it_falls_under(budget):
    text = "# Ops\nNever do this:\n\n- Drop the database.\n  - Not even e.g. Mr. Ed's.\n\n"
    text += "Always do this:\n\n- Take backups.\n- Rotate keys.\n"
    short = compress(text, budget)
    for part, needed in (
        ("Drop", "Never"),
        ("Ed's", "Drop"),
        ("Not even", "Ed's"),
        ("backups", "Always"),
        ("keys", "Always"),
        ("this", "# Ops"),
    ):
        assert part not in short or needed in short


def test_tool_calls_and_parts_count_in_a_conversation():
    exchange = [
        {"role": "user", "content": [{"type": "text", "text": "Go."}]},
        {"role": "assistant", "content": None, "tool_calls": [{"arguments": "x" * 400}]},
    ]
    assert len(compact_conversation(exchange * 8, 200)) <= 3


@pytest.mark.parametrize("heading", ["{}\n======", "{}\n---", "**{}**"])
@pytest.mark.parametrize("budget", range(20, 44, 4))
def test_a_fact_stays_under_its_heading_however_that_is_written(heading, budget):
    text = f"{heading.format('EU')}\n\nRefunds take 14 days. Returns are free. Call the Dublin desk.\n\n"
    text += f"{heading.format('US')}\n\nRefunds take 30 days. A restocking fee of $25 applies to opened electronics."
    assert not {"30", "$25"} & set(compress(text, budget).partition("US")[0].split())


def test_a_row_is_kept_with_the_head_of_its_table():
    text = "Our plans are these. All are monthly.\n\n| Plan | Seats |\n|---|---|\n| Basic | 10 |\n| Pro | 50 |\n"
    assert "|---|---|\n| Basic" in compress(text, 16, "Basic")


def test_a_list_of_prohibitions_is_reported_when_it_is_lost(kit):
    kit.write(
        "r.md", "Refunds take 14 days. Orders over $500 need a manager.\n\nYou must not:\n\n- Share a password.\n"
    )
    assert (
        "You must not: - Share a password." in kit.run("compress", "--input", "r.md", "--budget", 12, "--json").stdout
    )


@pytest.mark.parametrize("rule", ["**Never share a password**", "Never share a password.\n---"])
def test_a_rule_that_looks_like_a_heading_is_reported_when_it_is_lost(kit, rule):
    kit.write("r.md", f"Refunds take 14 days.\n\n{rule}\n\nParcels ship from Dublin on weekdays.\n")
    done = kit.run("compress", "--input", "r.md", "--budget", 8, "--query", "refunds", "--json")
    assert "Never share" in str(json.loads(done.stdout)["lost"])


BANS = "Never run these:\n- drop the customer table\n- drop the customer index\n\n"
PRICES = "| Plan | Price |\n|---|---|\n| Basic | 10 |\n| Pro | 25 |\n\n"


@pytest.mark.parametrize("later", ["```sh\nmake healthcheck\n```", PRICES, "1. Back up.\n2. Restart."])
def test_a_lead_in_is_never_joined_to_a_block_that_it_did_not_introduce(later):
    for budget in range(8, 40):
        lines = compress(BANS + later, budget).split("\n")
        assert lines[0] != "Never run these:" or lines[1].startswith("- drop"), lines


def test_a_query_finds_rows_by_their_header_which_never_stands_alone():
    text = f"Refunds take five working days. Gift cards are final.\n\n{PRICES}```sh\nmake\n```"
    assert "| Pro | 25 |" in compress(text, 12, "price")
    assert not any("|---|\n\n" in compress(text, budget) for budget in range(8, 30))


def test_chinese_numbers_are_missed_and_a_comma_can_make_an_opposite():
    assert check_fidelity("退款需要5天。超过300元需要批准。", "退款需要5天。").numbers == ("300",)
    assert len(deduplicate(["No, retry", "No retry"])) == 2
