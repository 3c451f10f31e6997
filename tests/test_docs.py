import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from autocontext import Op
from autocontext.cli import Cli
from autocontext.evolve import solve
from autocontext.plugins import Plugins

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_python_examples_run(kit, code):
    if "tickets.bundle.json" in code:
        solve("Route.", ROOT / "contrib/examples/tickets/tickets.csv", name="tickets", provider="deterministic")
        kit.run("export", "tickets", "--output", "tickets.bundle.json")
    exec(code, names := {"__name__": "example"})
    for name, value in names.items():
        if name.startswith("test_"):
            value(kit)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w/.-]+\.md)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / file).read_text(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
        ]


def test_every_tool_is_listed(kit):
    page = (ROOT / "docs/serving.md").read_text()
    assert [
        op.name
        for op in kit.app().plugins.offers("operations", Op).values()
        if not op.local_only and f"`{op.tool or op.name}`" not in page
    ] == []


def test_the_reference_is_current(kit):
    written = subprocess.run(
        [sys.executable, ROOT / "scripts/reference.py"], capture_output=True, text=True, check=True
    )
    assert written.stdout == (ROOT / "docs/commands.md").read_text(), "Run: scripts/reference.py > docs/commands.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_shell_examples_name_real_commands_and_options(kit, page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", "")
    for line in re.findall(r"^autoctx (.*)", blocks.replace(" && ", "\n"), re.MULTILINE):
        words, command = shlex.split(line, comments=True), Cli(Plugins.installed())
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        command.make_parser(click.Context(command, **command.context_settings)).parse_args(words)


def test_the_world_in_the_docs_can_be_played(kit):
    [spec] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/scenarios.md").read_text(), re.DOTALL)
    kit.write("knowledge/_custom_scenarios/door/spec.yaml", spec)
    kit.model(lambda request: '{"action": "push", "arguments": [1]}')
    assert 0 < kit.json("run", "door", "--iterations", 1)["best_score"] < 1


def test_the_simulation_in_the_docs_runs(kit):
    [spec] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/simulating.md").read_text(), re.DOTALL)
    assert kit.json("simulate", "--spec", kit.write("spec.yaml", spec))["summary"]["score"] == pytest.approx(
        0.992, abs=0.01
    )


def test_what_loads_a_bundle_is_listed_with_all_that_it_needs():
    sentence = re.search(r"(?s)only loads bundles needs (.*?) installed", (ROOT / "docs/deploying.md").read_text())
    projects = [(ROOT / folder / "pyproject.toml").read_text() for folder in re.findall(r"`\./(.*?)`", sentence[1])]
    assert len(set(re.findall(r'"(autoctx-\w+)', "".join(projects)))) == len(projects)
