"""What a side of an A/B test may set."""

import re
from pathlib import Path

from autocontext.evolve.apps import APP
from autocontext.evolve.proposing.roles import INSTRUCTIONS
from autocontext.scenarios.ops.series import _PLACES, _READ_BY_A_RUN

ROOT = Path(__file__).parents[3]
IN_A_RUN = (
    "calls clis compaction datasets evolve judge knowledge local promotion providers retrieval scenarios transformers"
)
COMPARE = "ab-test", "grid_ctf", "--runs", 2, "--gens", 1, "--treatment"


def test_a_variable_that_no_run_reads_is_refused_before_any_call(kit):
    model = kit.model(lambda request: "{}")
    result = kit.run(*COMPARE, "AUTOCONTEXT_COACH_MODLE=big")
    assert (result.exit_code, "mean AUTOCONTEXT_COACH_MODEL" in result.stderr, model.requests) == (2, True, [])


def test_a_providers_variable_and_an_exported_one_are_taken(kit):
    kit.setenv(AUTOCONTEXT_MY_SWITCH="off")
    assert kit.run(*COMPARE, "AUTOCONTEXT_MY_SWITCH=on AUTOCONTEXT_CLAUDE_MODEL=opus", "--no-model").exit_code == 0


def test_the_variables_that_a_side_may_set_are_those_that_the_source_reads():
    folders = [ROOT / "kernel", *(ROOT / "plugins" / name for name in IN_A_RUN.split())]
    source = "".join(path.read_text() for folder in folders for path in folder.glob("autocontext/**/*.py"))
    read = set(re.findall(r'(?:settings\.(?:get|flag|whole_number|path)\(\s*|self\.path\()"([A-Z_]+)"', source))
    read |= set(re.findall(r'"AUTOCONTEXT_([A-Z_]+)"', source))
    roles = {role.upper() for role in ("competitor", "judge", APP, *INSTRUCTIONS)}
    read |= {f"{role}_{part}" for role in (*roles, "AGENT") for part in ("PROVIDER", "BASE_URL", "API_KEY")}
    read |= {f"{role}_MODEL" for role in roles}
    # The process's own; one that is set for a command; one that its provider declares.
    others = {"LOG_LEVEL", "MODEL", "ANTHROPIC_API_KEY"}
    assert read - others - set(_PLACES) == set(_READ_BY_A_RUN)
