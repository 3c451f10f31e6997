import json
import re

import pytest

from autocontext import Offer, evolve, hookimpl
from autocontext.calls import Ceiling
from autocontext.context import Edit, Item
from autocontext.errors import ProviderError, RejectedError, TransientError
from autocontext.evolve import Proposal
from autocontext.evolve.runs import Runs
from autocontext.knowledge import load
from autocontext.models import Reply, plain
from autocontext.promotion import Registry
from tests.world import (
    DEPOTS,
    cargo_in,
    jsonl,
    learns_from_examples,
    learns_from_lessons,
    learns_nothing,
    parcels,
    reflect,
    role_of,
)


def sealed_inputs(kit):
    runs = Runs(kit.app().store)
    return {case.inputs["input"] for case in runs.job(runs.find("")).split.sealed}


def test_lessons_that_help_are_promoted(kit, solve):
    provider = kit.model(learns_from_lessons, usd_per_token=1e-6)
    report = kit.json(*solve)
    assert (report["verdict"], report["best_score"], report["calls"]) == ("promoted", 1, len(provider.requests))
    assert 0 < report["interval"][0] < report["best_score"] - report["baseline_score"] <= report["interval"][1]
    assert report["cost_usd"] == pytest.approx((report["tokens_in"] + report["tokens_out"]) * 1e-6)
    assert "Send bricks to south." in load("depots").messages("x")[0]["content"]


def test_the_html_report_shows_what_changed_and_keeps_text_as_text(kit, solve):
    kit.write("parcels.jsonl", jsonl(row | {"input": row["input"] + " <script>x</script>"} for row in parcels(180)))
    kit.model(learns_from_lessons)
    report = kit.json(*solve)
    page = (kit.folder / report["report_path"]).read_text()
    fixed = round((report["best_score"] - report["baseline_score"]) * report["rows_measured"])
    assert f"Fixed: {fixed} of {report['rows_measured']} sealed rows" in page
    assert '<div class="added">+- Send bricks to south.</div>' in page
    assert ("&lt;script&gt;" in page, "<script" in page, "<h2>Confusion" in page, "Broken" in page) == (
        True,
        False,
        True,
        False,
    )


def test_lessons_that_harm_are_thrown_out(kit, solve):
    def overcorrects(request):
        """It knows all but the southern depot. Its lesson mends that, and spoils the rest."""
        if role_of(request.messages) != "competitor":
            return reflect(request.messages, lesson="Always answer south.")
        if "Always answer south" in request.messages[0].content:
            return "south"
        return DEPOTS[cargo_in(request.messages[-1].content)].replace("south", "west")

    kit.model(overcorrects)
    assert kit.json(*solve)["verdict"] == "not_shown_better"
    assert any("(lessons): rejected" in line for line in kit.json("show")["generations"])
    assert "Always answer south" not in kit.run("show", "--best").stdout


def test_what_ships_is_what_was_measured(kit, solve):
    provider = kit.model(learns_from_examples)
    report = kit.json(*solve)
    kit.run("export", report["run_id"], "--output", "depots.json")
    last = provider.requests[-1].messages
    assert last[-1].content in sealed_inputs(kit)
    assert load("depots.json").messages(last[-1].content) == plain(last)
    assert (load("depots.json").proven, load("depots.json").model) == (True, "script")


def test_a_static_context_is_pasted_as_one_prompt(kit, solve):
    provider = kit.model(learns_from_lessons)
    kit.json(*solve, "--static")
    assert kit.run("export", "depots", "--format", "prompt").stdout == provider.requests[-1].messages[0].content + "\n"
    assert all(len(request.messages) == 2 and not request.schema for request in provider.requests[-8:])


def test_sealed_rows_are_seen_only_as_questions_at_the_end(kit, solve):
    provider = kit.model(learns_from_lessons)
    kit.json(*solve)
    sealed = sealed_inputs(kit)
    asked = [request.messages[-1].content in sealed for request in provider.requests]
    assert asked == sorted(asked)
    for request, is_question in zip(provider.requests, asked, strict=True):
        rest = " ".join(message.content for message in request.messages[: -1 if is_question else None])
        assert not sealed & set(re.findall(r"Parcel p\d+ holds [a-z]+", rest))


def test_candidates_and_their_evaluations_are_recorded(kit, solve):
    kit.model(learns_from_examples)
    report = kit.json(*solve)
    registry = Registry(kit.app().store)
    active = registry.active("depots", "production")
    proof, [parent] = registry.proof(active), map(registry.get, active.provenance.parents)
    assert re.fullmatch("[0-9A-Z]{26}", active.id)
    assert (active.provenance.author_id, parent.state) == (report["run_id"], "deprecated")
    assert (proof.track, proof.baseline, proof.score) == ("verified", parent.id, report["best_score"])
    [before] = registry.evaluations(parent)
    assert (before.slice_hash, before.score) == (proof.slice_hash, report["baseline_score"])


def test_nothing_found_spends_no_sealed_row(kit, solve):
    provider = kit.model(learns_nothing)
    report = kit.json(*solve)
    assert (report["verdict"], report["measured_on"]) == ("not_shown_better", "search")
    assert not sealed_inputs(kit) & {request.messages[-1].content for request in provider.requests}
    assert not load("depots").proven


def overfits(request):
    """Examples help on the rows to search on, and ruin the rows numbered from 1000."""
    if re.search(r"p1\d{3}", request.messages[-1].content):
        return "nowhere" if len(request.messages) > 2 else DEPOTS[cargo_in(request.messages[-1].content)]
    return learns_from_examples(request)


def test_a_finalist_that_loses_is_kept_as_unproven_and_trying_again_is_stricter(kit, solve):
    kit.model(overfits)
    kit.write("sealed.jsonl", jsonl(parcels(60, start=1000)))
    report = kit.json(*solve, "--sealed", "sealed.jsonl")
    assert report["verdict"] == "worse"
    assert len(load("depots").messages("x")) == 2
    exported = kit.run("export", report["run_id"])
    assert (json.loads(exported.stdout)["proven"], "Unproven" in exported.stderr) == (False, True)
    assert kit.run("show", "--best").stdout.startswith("Unproven")
    again = kit.json(*solve, "--sealed", "sealed.jsonl", "--name", "renamed", "--seed", 1)
    assert (again["confidence"], "use 2 of these sealed rows" in " ".join(again["notes"])) == (0.975, True)


def test_a_second_run_starts_from_the_first_and_reads_new_rows(kit, solve):
    kit.model(learns_from_lessons)
    first = kit.json(*solve, "--static", "--iterations", 2)
    kit.write("parcels.jsonl", jsonl(parcels(400)))
    assert kit.json("run", "depots", "--dry-run")["rows"] == 400
    second = kit.json("run", "depots")
    assert first["best_score"] < second["best_score"] == 1
    assert second["baseline_score"] > first["baseline_score"] + 0.2
    assert [run["run_id"] for run in kit.json("list")["runs"]] == [second["run_id"], first["run_id"]]


def test_a_new_prompt_must_beat_the_active_context(kit, solve):
    kit.model(learns_from_lessons)
    kit.json(*solve)
    proven = load("depots")
    assert kit.json(*solve, "--prompt-text", "Guess.", "--iterations", 1)["verdict"] == "worse"
    assert load("depots") == proven
    assert "starts from the active context" in kit.json("run", "depots", "--dry-run")["notes"][0]


def test_a_stand_in_spends_no_sealed_rows_and_displaces_nothing(kit, solve):
    rehearsal = kit.json(*solve, "--provider", "deterministic")
    assert (rehearsal["verdict"], rehearsal["stand_in"]) == ("promoted", True)
    kit.model(learns_from_lessons)
    assert kit.json(*solve)["confidence"] == 0.9
    kit.json(*solve, "--provider", "deterministic")
    assert load("depots").model == "script"


def test_a_dry_run_needs_no_model_and_leaves_nothing(kit, solve):
    plan = kit.json(*solve, "--dry-run")
    assert (plan["rows"], plan["input_columns"], plan["expected_column"]) == (180, ["input"], "expected")
    assert (plan["scorer"], plan["max_calls"]) == ("exact", 2000)
    provider = kit.model(learns_nothing, usd_per_token=1e-5)
    assert kit.json(*solve, "--dry-run")["estimated_cost_usd"] > 0
    assert (provider.requests, (kit.folder / "runs").exists()) == ([], False)


@pytest.mark.parametrize("calls", [4, 10, 60, 100, 150])
def test_the_call_ceiling_is_hard(kit, solve, calls):
    provider = kit.model(learns_from_examples)
    report = kit.json(*solve, "--max-calls", calls)
    assert len(provider.requests) == report["calls"] <= calls
    assert (report["verdict"] == "promoted") == (calls >= 60)


@pytest.mark.parametrize("usd", [0.02, 0.05, 0.3])
def test_the_cost_ceiling_is_hard(kit, solve, usd):
    kit.model(learns_from_examples, usd_per_token=1e-5)
    assert 0 < kit.json(*solve, "--max-cost", usd, "--max-tokens", 20)["cost_usd"] <= usd


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--max-cost", 1), "price of scripted/script is unknown"),
        (("--scorer", "number"), "line 1: the number scorer"),
        (("--scorer", "exakt"), "not among the installed scorers"),
        (("--run-id", "../x"), "A run id may have"),
        (("--prompt-text", "Sort {expected}"), "placeholder {expected}"),
        (("--sealed", "parcels.jsonl", "--dry-run"), "leave out --sealed"),
        (("--must-pass", "parcels.jsonl"), "and 0 sealed"),
        (("--provider", "openai"), "Set OPENAI_API_KEY"),
        (("--data", "absent.csv"), "Cannot read absent.csv"),
    ],
)
def test_mistakes_are_found_before_anything_is_spent(kit, solve, options, cause):
    provider = kit.model(learns_nothing)
    result = kit.run(*solve, *options)
    assert (result.exit_code, result.stdout, provider.requests) == (2, "", [])
    assert cause in result.stderr
    assert kit.json("list") == {"runs": []}


def test_a_ceiling_that_no_call_fits_under_is_refused_and_a_tight_one_is_used(kit, solve):
    kit.model(learns_from_examples, usd_per_token=1e-5)
    assert "One call could cost" in kit.run(*solve, "--max-cost", 0.04).stderr
    assert kit.json("list") == {"runs": []}
    assert kit.json(*solve, "--max-cost", 0.085)["verdict"] == "promoted"


@pytest.mark.parametrize(("answer", "cause"), [("same", "the same in every row"), ("", "'expected' is empty")])
def test_an_answer_column_that_cannot_be_one(kit, solve, answer, cause):
    kit.write("parcels.jsonl", jsonl(row | {"expected": answer} for row in parcels(30)))
    assert cause in kit.run(*solve, "--dry-run").stderr


def test_a_scorer_that_prints_leaves_the_result_alone(kit, solve):
    kit.model(learns_from_examples)
    kit.write("loud.py", "def score(output, expected):\n print('hm')\n return output == expected")
    assert kit.json(*solve, "--scorer", "loud.py:score")["verdict"] == "promoted"


def test_a_scorers_annotations_are_never_evaluated(kit, solve):
    kit.model(learns_from_examples)
    kit.write("typed.py", "def score(output: Reply, expected: Label): return output == expected")
    assert kit.json(*solve, "--scorer", "typed.py:score")["verdict"] == "promoted"


def test_transient_faults_change_no_score(kit, solve):
    attempts = []

    def flaky(request):
        attempts.append(request)
        if len(attempts) % 5 == 0:
            raise TransientError("busy", status=(429, 503)[len(attempts) % 2], wait=0.001)
        return learns_from_examples(request)

    kit.model(flaky)
    shaken = kit.json(*solve)
    kit.setenv(AUTOCONTEXT_RUNS_ROOT="calm")
    kit.model(learns_from_examples)
    calm = kit.json(*solve)
    assert all(shaken[key] == calm[key] for key in ("verdict", "baseline_score", "best_score", "calls"))


def test_malformed_reflection_costs_a_proposal_not_the_run(kit, solve):
    broken = iter(["not json", '{"lesson": 4}', Reply('{"diagnosis": "", "les', stop="truncated")] * 2)
    kit.model(lambda r: next(broken, None) or learns_from_lessons(r) if r.schema else learns_from_lessons(r))
    assert kit.json(*solve, "--static")["verdict"] == "promoted"


def test_a_rejected_row_is_left_out_not_scored(kit, solve):
    def script(request):
        if re.search(r"p\d*7 ", request.messages[-1].content):
            raise RejectedError("Too long.")
        return learns_from_examples(request)

    kit.model(script)
    report = kit.json(*solve)
    assert (report["verdict"], report["best_score"]) == ("promoted", 1)
    assert "could not be scored. Too long." in report["notes"][0]


def test_a_model_that_never_answers_fails_the_run(kit, solve):
    provider = kit.model(lambda request: Reply("", stop="truncated"))
    result = kit.run(*solve)
    assert (result.exit_code, len(provider.requests), kit.json("list")["runs"][0]["status"]) == (3, 8, "failed")
    assert "--max-tokens" in result.stderr


def test_a_format_is_stated_and_then_enforced(kit, solve):
    def wordy(request):
        if role_of(request.messages) != "competitor":
            return reflect(request.messages)
        depot = DEPOTS[cargo_in(request.messages[-1].content)]
        return json.dumps({"answer": depot}) if request.schema else f"It goes to the {depot} depot"

    kit.model(wordy)
    assert kit.json(*solve, "--static", "--name", "pasted")["verdict"] == "not_shown_better"
    assert kit.json(*solve)["changes"] == ["Constrain the reply to one of 4 labels, in JSON."]
    assert kit.run("apply", "depots", "--input", "cloth").stdout == "east\n"


def test_a_template_over_several_columns_with_a_judge(kit):
    def script(request):
        last = request.messages[-1].content
        if "impartial judge" not in request.messages[0].content:
            return learns_from_examples(request)
        wanted, given = re.findall(r"<(?:reference_answer|output)-\w+>\n(.*)", last)
        return json.dumps({"reasoning": "Compared.", "score": 0.9 if wanted == given else 0.2})

    provider = kit.model(script)
    kit.write(
        "rows.jsonl", jsonl({"What": row["input"], "sender": "Ada", "depot": row["expected"]} for row in parcels(120))
    )
    kit.write("prompt.txt", "Name the depot.\n\n{what}, from {sender}")
    report = kit.json("solve", "Depots", "--data", "rows.jsonl", "--prompt", "prompt.txt", "--rubric", "Right depot.")
    assert (report["verdict"], report["best_score"]) == ("promoted", pytest.approx(0.9))
    assert re.fullmatch(r"Name the depot.\n\nParcel p\d+ holds \w+, from Ada", provider.requests[0].messages[0].content)
    assert kit.run("apply", "depots", "--input", '{"what": "bricks", "sender": "Bo"}').stdout == "south\n"


def test_goals_that_begin_alike_are_different_scenarios(kit, solve):
    kit.model(learns_nothing)
    goals = ["Name the right depot now", "Name the right depot later", "Name the right depot now"]
    first, second, third = (kit.json("solve", goal, *solve[2:4], "--iterations", 1)["scenario"] for goal in goals)
    assert first == third == "name-the-right-depot" != second


async def propose_all_rules(brief):
    edit = Edit("All rules.", (Item("rules", "lesson", " ".join(f"Send {cargo} to." for cargo in DEPOTS)),))
    return [Proposal(edit)] if brief.is_new(edit) else None


def test_a_plugin_can_propose_edits(kit, solve):
    class Plugin:
        @hookimpl
        def proposers(self):
            return [Offer("rules", "Knows the rules.", f"{__name__}:propose_all_rules")]

    kit.add(Plugin())
    kit.model(lambda request: "unusable" if request.schema else learns_from_lessons(request))
    assert kit.json(*solve)["changes"] == ["All rules."]


def test_extensions_hear_a_run_and_their_context_ships(kit, solve):
    provider = kit.model(learns_from_lessons)
    source = """def register(api):
        api.on("*", lambda event: print(event.name, file=open("heard", "a"), flush=True))
        api.on("context", lambda event: {"roles": {**event.payload["roles"], "competitor": "Be sure."}})
        api.on("context_components", lambda event: {"components": {**event.payload["components"], "hint": "Cargo!"}})"""
    kit.setenv(AUTOCONTEXT_EXTENSIONS=str(kit.write("ext.py", source)))
    kit.json(*solve, "--iterations", 3)
    heard = list(dict.fromkeys((kit.folder / "heard").read_text().split()))
    assert (heard[:3], heard[-1]) == (["context", "artifact_write", "run_start"], "run_end")
    assert {"generation_start", "generation_end", "before_provider_request", "after_provider_response"} < set(heard)
    assert load("depots").messages("x")[0]["content"].startswith("Be sure.")
    assert any("# hint\nCargo!" in request.messages[1].content for request in provider.requests)


def test_a_budget_too_small_for_one_edit_is_called_that_before_and_after(kit, solve):
    kit.model(learns_from_lessons)
    assert "before one edit" in kit.run(*solve, "--max-calls", 20, "--dry-run").stdout
    assert kit.json(*solve, "--max-calls", 20)["next_command"] == "autoctx run depots --max-calls 40"


@pytest.mark.parametrize(("usual", "odd"), [("{}", "#N/A"), ("{},5", "7,5"), ('{{"n": {}}}', '{"n": 1,}')])
def test_a_mistyped_answer_is_named_and_changes_no_scorer(kit, usual, odd):
    kit.model(lambda request: "1")
    answers = [odd, *map(usual.format, range(1, 60))]
    kit.write("rows.jsonl", jsonl({"input": f"Row {n}", "expected": answer} for n, answer in enumerate(answers)))
    assert "line 1: the " in kit.run("solve", "Count.", "--data", "rows.jsonl").stderr


def test_a_rerun_keeps_its_groups_and_the_rows_sealed_in_python(kit):
    rows = [row | {"team": f"t{number // 2}"} for number, row in enumerate(parcels(60))]
    kit.write("rows.jsonl", jsonl(rows))
    evolve.solve(
        "Route", "rows.jsonl", name="r", sealed=parcels(30, 100), group_column="team", provider="deterministic"
    )
    assert kit.json("run", "r", "--dry-run")["sealed_rows"] == 30
    kit.write("rows.jsonl", jsonl(parcels(60)))
    assert "lost the column 'team'" in kit.run("run", "r").stderr


def test_resume_takes_a_new_ceiling(kit, solve):
    def refuse(request):
        raise ProviderError("Wrong key.")

    model = kit.model(refuse)
    assert kit.run(*solve, "--max-calls", 500).exit_code == 3
    model.script = lambda request: learns_from_lessons(request) if len(model.requests) < 30 else refuse(request)
    assert kit.run("resume", "depots").exit_code == 3
    model.script = learns_from_lessons
    assert "for the whole run" in kit.run("resume", "depots", "--max-calls", 5).stderr
    assert kit.json("resume", "depots", "--max-calls", 60)["calls"] <= 60


@pytest.mark.parametrize("affordable", [0, 20])
def test_a_proof_that_compares_no_row_is_no_use_of_them(kit, solve, monkeypatch, affordable):
    def run_dry(allowance, budget, usd_per_case):
        budget.ceiling = Ceiling(budget.calls + 3, None)
        return affordable

    kit.model(learns_from_examples)
    monkeypatch.setattr("autocontext.evolve.allowance.Allowance.release_for_proof", run_dry)
    assert kit.json(*solve, "--iterations", 1)["rows_measured"] == 0
    assert not any("use 2" in note for note in kit.json("run", "depots", "--dry-run")["notes"])
    assert "no room for the proof" in kit.run("show").stdout
