"""What a side of an A/B test may set."""

COMPARE = "ab-test", "grid_ctf", "--runs", 2, "--gens", 1, "--treatment"


def test_a_variable_that_no_run_reads_is_refused_before_any_call(kit):
    model = kit.model(lambda request: "{}")
    result = kit.run(*COMPARE, "AUTOCONTEXT_COACH_MODLE=big")
    assert (result.exit_code, "mean AUTOCONTEXT_COACH_MODEL" in result.stderr, model.requests) == (2, True, [])


def test_a_providers_variable_and_an_exported_one_are_taken(kit):
    kit.setenv(AUTOCONTEXT_MY_SWITCH="off")
    assert kit.run(*COMPARE, "AUTOCONTEXT_MY_SWITCH=on AUTOCONTEXT_CLAUDE_MODEL=opus", "--no-model").exit_code == 0
