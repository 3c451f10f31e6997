import importlib
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest

from autocontext.hooks import Hooks

ROOT = Path(__file__).parents[2]
GREETER = """
import attrs
from autocontext import Op, hookimpl
from autocontext.operations import Call, Result, param

@attrs.frozen
class Greet:
    who: str = param("Whom to greet.", positional=True)
    times: int = param("How often.", 1, minimum=1)
    also: tuple[str, ...] = param("Others.", ())

@attrs.frozen
class Greeting(Result):
    text: str
    def render(self): return self.text

async def greet(params: Greet, call: Call) -> Greeting:
    return Greeting(f"hello {' '.join((params.who, *params.also))}" + "!" * params.times)

@hookimpl
def operations():
    return [Op("greet", "Say hello.", f"{__name__}:greet")]
"""


def install(kit, name, source):
    """Lay out a distribution as pip would."""
    kit.write(f"site/{name}.py", source)
    kit.write(f"site/{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    kit.write(f"site/{name}-1.0.dist-info/entry_points.txt", f"[autocontext]\n{name} = {name}\n")
    sys.path.append(str(kit.folder / "site"))
    sys.modules.pop(name, None)
    importlib.invalidate_caches()


def test_an_operation_becomes_a_command(kit):
    install(kit, "greeter", GREETER)
    assert "Say hello." in kit.run("--help").stdout
    assert kit.run("greet", "Ada", "--times", 2, "--also", "Bo").stdout == "hello Ada Bo!!\n"
    assert kit.json("greet", "Ada") == {"text": "hello Ada!"}
    listed = {plugin["name"]: plugin for plugin in kit.json("plugins")["plugins"]}
    assert listed["greeter"]["offers"] == {"operations": ["greet"]}


def test_bad_arguments_are_named_on_stderr(kit):
    install(kit, "greeter", GREETER)
    result = kit.run("greet", "Ada", "--times", 0, "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr == '{"error": "Invalid arguments: times must be at least 1"}\n'


def test_results_cannot_drive_the_terminal(kit):
    install(kit, "greeter", GREETER)
    assert kit.run("greet", "\x1b]0;x\x07\r").stdout == "hello \\u001b]0;x\\u0007\\u000d!\n"


HOOK = "from autocontext import Op, hookimpl\n@hookimpl\n"


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("import no_such_module", "ModuleNotFoundError"),
        ("raise SystemExit(4)", "SystemExit"),
        (HOOK + "def operations(): raise KeyError('oops')", "oops"),
        (HOOK + "def operations(): return ['solve']", "expected Op"),
        (HOOK + "def operations(unknown): return []", "PluginValidationError"),
        (HOOK + "def operatoins(): return []", "no hook called"),
        (HOOK + "def operations(): return [Op('solve', 'Mine.', 'os:getcwd')]", "belongs to plugin"),
    ],
)
def test_a_broken_plugin_is_named_and_the_rest_work(kit, source, problem):
    install(kit, "aaa_broken", source)
    result = kit.run("list")
    assert result.exit_code == 0
    assert "aaa_broken" in result.stderr
    assert problem in kit.run("plugins").stdout
    assert "Mine." not in kit.run("--help").stdout


def test_an_operation_that_cannot_load_names_its_plugin(kit):
    install(kit, "lazy", HOOK + "def operations(): return [Op('later', 'Later.', 'nowhere:later')]")
    result = kit.run("later")
    assert result.exit_code == 3
    assert "plugin 'lazy' cannot load nowhere:later" in result.stderr


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import autocontext", {"click", "pluggy", "attrs"}),
        (
            "from autocontext.cli import Cli, Plugins; Cli(Plugins.installed())(['--help'], standalone_mode=False)",
            {"attrs", "asyncio", "httpx", "sqlite_utils", "structlog", "mcp"},
        ),
    ],
)
def test_start_up_imports_no_work(code, unwanted):
    script = f"{code}\nimport sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not unwanted & set(loaded.splitlines()[-1].split())


@pytest.mark.parametrize("api", sorted(ROOT.glob("plugins/*/autocontext/*/api.py")), ids=lambda path: path.parent.name)
def test_no_module_hides_a_public_name(api):
    package = importlib.import_module(f"autocontext.{api.parent.name}")
    public = importlib.import_module(f"{package.__name__}.api")
    assert all(getattr(package, name) is getattr(public, name) for name in public.__all__)


@pytest.mark.parametrize("folder", [ROOT / "kernel", *sorted(ROOT.glob("plugins/*"))], ids=lambda path: path.name)
def test_a_package_declares_the_libraries_that_it_imports(folder, makers):
    def declared(of):
        project = tomllib.loads((of / "pyproject.toml").read_text())["project"]
        wanted = [*project["dependencies"], *chain(*project.get("optional-dependencies", {}).values())]
        return {re.match(r"[\w-]+", one)[0].lower() for one in wanted}

    allowed = declared(folder) | (declared(ROOT / "kernel") if "autoctx-kernel" in declared(folder) else set())
    texts = (path.read_text() for path in folder.rglob("*.py") if path.name != "testing.py")
    imported = {
        name
        for text in texts
        for name in re.findall(r"^ *(?:from|import) (\w+)(?=[\w.]*(?: import | as |$))", text, re.MULTILINE)
    }
    libraries = imported - sys.stdlib_module_names - {"autocontext"}
    assert {name for name in libraries if name in makers and not allowed & makers[name]} == set()


@pytest.fixture(scope="module")
def makers():
    return {name: {one.lower().replace("_", "-") for one in found} for name, found in packages_distributions().items()}


def test_no_module_hides_a_hook():
    assert [path for path in ROOT.glob("plugins/*/autocontext/*/*") if path.stem in vars(Hooks)] == []


def test_alone_it_shows_a_few_commands_and_help_places_every_one(kit):
    brief, whole = kit.run().stdout, kit.run("--help").stdout
    assert ("solve" in brief, "mission" in brief, "mission" in whole, "More:" in whole) == (True, False, True, False)


def test_every_hook_is_documented():
    page = (ROOT / "docs/plugins.md").read_text()
    assert [name for name in vars(Hooks) if not name.startswith("_") and f"`{name}`" not in page] == []
