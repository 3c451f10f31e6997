"""Related rows, noisy scores, doubtful labels, and the ledger's upkeep."""

import json
from random import Random

from autocontext.errors import ProviderError
from tests.world import DEPOTS, cargo_in, jsonl, learns_from_examples, learns_from_lessons, parcels, role_of


def test_a_group_is_never_split_and_counts_once_in_the_proof(kit, solve):
    rows = [row | {"customer": f"c{number % 20}"} for number, row in enumerate(parcels(400))]
    kit.write("parcels.jsonl", jsonl(rows))
    kit.model(learns_from_examples)
    alone, grouped = (kit.json(*solve, "--dry-run", *more) for more in ((), ("--group-column", "customer")))
    assert grouped["sealed_rows"] % 20 == 0 != alone["sealed_rows"] % 20
    assert grouped["smallest_provable_gain"] > 3 * alone["smallest_provable_gain"]
    report = kit.json(*solve, "--group-column", "customer")
    low, high = report["interval"]
    assert (report["best_score"], high - low > 0.5) == (1, True)


def test_a_noisy_judge_is_asked_again_and_its_noise_is_measured(kit, solve):
    random = Random(0)

    def model(request):
        if request.schema and "score" in request.schema["properties"]:
            return json.dumps({"reasoning": "So.", "score": min(max(random.gauss(0.5, 0.1), 0), 1)})
        return learns_from_lessons(request)

    provider = kit.model(model)
    report = kit.json(*solve, "--rubric", "Right depot.", "--repeats", 3, "--iterations", 1)
    answers = [request for request in provider.requests if not request.schema]
    assert len(answers) == len({request.messages for request in answers})
    assert sum(bool(request.sample) for request in provider.requests) >= len(answers) / 2
    assert 0.07 < report["noise"] < 0.13


def test_without_a_judge_each_row_is_run_again(kit, solve):
    random = Random(0)
    provider = kit.model(lambda r: learns_from_examples(r) if random.random() < 0.8 else "lost")
    report = kit.json(*solve, "--repeats", 2, "--iterations", 1)
    assert (report["verdict"], report["noise"] > 0.2) == ("promoted", True)
    assert sum(bool(request.sample) for request in provider.requests) == len(provider.requests) / 2


def test_rows_whose_labels_look_wrong_are_listed(kit, solve):
    rows, wrong = parcels(120), set(range(3, 120, 13))
    for position in wrong:
        rows[position]["expected"] = "north" if rows[position]["expected"] != "north" else "south"
    kit.write("parcels.jsonl", jsonl(rows))
    kit.model(lambda r: learns_from_lessons(r) if role_of(r.messages) != "competitor" else right(r))
    suspects = kit.json(*solve)["suspects"]
    assert suspects
    assert {suspect["line"] - 1 for suspect in suspects} <= wrong
    assert all(suspect["likely"] == DEPOTS[cargo_in(suspect["input"])] for suspect in suspects)


def right(request):
    return DEPOTS[cargo_in(request.messages[-1].content)]


def test_pruning_the_ledger_keeps_bills_and_unfinished_runs(kit, solve):
    provider = kit.model(learns_from_examples)
    done = kit.json(*solve, "--iterations", 1)
    assert kit.json("ledger", "--prune-older-than", 1)["forgotten"] == 0

    def fails_later(request):
        if len(provider.requests) > done["calls"] + 20:
            raise ProviderError("No credit.")
        return learns_from_examples(request)

    provider.script = fails_later
    assert kit.run(*solve, "--name", "other", "--prompt-text", "Guess.").exit_code == 3
    pruned = kit.json("ledger", "--prune-older-than", 0)
    assert (pruned["forgotten"], pruned["replies"]) == (done["calls"], 20)
    assert kit.json("status", done["run_id"])["tokens_in"] == done["tokens_in"]
