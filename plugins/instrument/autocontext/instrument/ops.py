"""`instrument`."""

import ast
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs
from libcst import ParserSyntaxError

from autocontext import Offer
from autocontext.app import App
from autocontext.errors import InputError
from autocontext.files import read_bytes
from autocontext.instrument import Detector
from autocontext.instrument.rewriting import Source
from autocontext.operations import Call, Result, param
from autocontext.settings import PROJECT_FILE
from autocontext.text import count
from autocontext.workspace import Git, matches_any

LARGEST_FILE = 2_000_000
NOT_PRODUCTION = ("tests", "test", "test_*.py", "*_test.py", "conftest.py", "site-packages")
_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"


@attrs.frozen(kw_only=True)
class Instrument:
    dry_run: bool = param("Show the diff, and change nothing. This is the default.", False)
    apply: bool = param("Change the files.", False)
    branch: str = param("With --apply: commit the change on this new branch.", "", metavar="NAME")
    exclude: tuple[str, ...] = param("A path to leave alone, beside tests. Repeatable.", (), metavar="PATTERN")


@attrs.frozen
class Instrumented(Result):
    clients: int
    files: tuple[str, ...]
    diff: str
    applied: bool
    branch: str
    notes: tuple[str, ...]

    def render(self) -> str:
        work = f"{count(self.clients, 'client')} in {count(len(self.files), 'file')}"
        if not self.files:
            return "\n".join([*self.notes, "No client is left to wrap."])
        if not self.applied:
            advice = f"That would wrap {work}. To do it: autoctx instrument --apply --branch autoctx/instrument"
            return "\n".join([self.diff.replace("\r\n", "\n"), *self.notes, advice])
        where = f", and committed that on {self.branch}" if self.branch else ""
        needs = "The application now needs autoctx-emit. From a clone of autoctx: pip install ./plugins/emit"
        return "\n".join([*self.notes, f"Wrapped {work}{where}.", needs])


async def instrument(params: Instrument, call: Call) -> Instrumented:
    """Looks at the Python files under this folder that git does not ignore. The calls are then written to
    .autocontext/, where `traces ingest` finds them."""
    if (params.apply and params.dry_run) or (params.branch and not params.apply):
        raise InputError("Give --dry-run, or --apply with or without --branch.")
    here, detectors = Git(call.app.settings.cwd), _detectors(call.app)
    top = await Git.around(here.folder)
    if params.apply and (dirty := await top.uncommitted()):
        raise InputError(f"There is uncommitted work, as in {dirty[0]}. Commit or stash it first.")
    excluded = matches_any((*NOT_PRODUCTION, *params.exclude))
    listed = await here.paths("ls-files", "--cached", "--others", "--exclude-standard")
    notes: list[str] = []
    paths = sorted({path for path in listed if path.endswith(".py") and not excluded(path)})
    sources = dict(_sources(here.folder, paths, detectors, notes))
    safe = set(detectors)
    for path, source in sources.items():
        notes += [f"{path}:{line} may lead to calls that are not traced. See to it by hand." for line in source.unseen]
        for name, line in source.wraps_others.items():
            safe.discard(name)
            notes.append(
                f"{path}:{line} wraps a client made elsewhere. Wrapping one twice is an error, so no {name} client "
                "was touched. --exclude the files that concern it."
            )
    clients = {path: sum(name in safe for name in source.bare.values()) for path, source in sources.items()}
    changed = {path: source.rewritten(safe) for path, source in sources.items() if clients[path]}
    diff = "".join(_diff(path, (here.folder / path).read_bytes(), content) for path, content in changed.items())
    if params.apply and changed:
        await _apply(here, changed, params.branch)
    return Instrumented(sum(clients.values()), tuple(changed), diff, params.apply, params.branch, tuple(notes))


def _detectors(app: App) -> dict[str, Detector]:
    """The project's own are data, since its file may be a stranger's."""
    found = {name: app.plugins.load(offer) for name, offer in app.plugins.offers("detectors", Offer).items()}
    own = app.settings.project.get("detectors") or {}
    for name, given in own.items() if isinstance(own, dict) else [("", None)]:
        match given:
            case {"constructors": [*made], "wrapper": str(wrapper)} if re.fullmatch(
                rf"{_DOTTED}:[^\W\d]\w*", wrapper
            ) and all(re.fullmatch(_DOTTED, str(one)) for one in made):
                found[name] = Detector(tuple(map(str, made)), wrapper)
            case _:
                shape = '{"NAME": {"constructors": ["module.Class"], "wrapper": "module:function"}}'
                raise InputError(f"detectors in {PROJECT_FILE} must be like {shape}.")
    return found


def _sources(
    folder: Path, paths: Sequence[str], detectors: Mapping[str, Detector], notes: list[str]
) -> Iterator[tuple[str, Source]]:
    """Parsing is slow, so a file must first name a package of interest."""
    packages = {name.partition(".")[0].encode() for detector in detectors.values() for name in detector.constructors}
    for path in paths:
        if (file := folder / path).is_symlink() or not file.is_file():
            continue
        try:
            content = read_bytes(file, LARGEST_FILE)
            if any(package in content for package in packages):
                _require_shallow(content)
                yield path, Source(content, detectors)
        except (InputError, SyntaxError, ParserSyntaxError, ValueError, RecursionError, MemoryError) as error:
            notes.append(f"{path} was left alone: {str(error).splitlines()[0] if str(error) else 'it is too complex'}")


def _require_shallow(content: bytes) -> None:
    """Python refuses nesting that would crash libcst. Syntax that is newer than this Python is libcst's to judge."""
    try:
        ast.parse(content)
    except SyntaxError as error:
        if "too many" in str(error):
            raise


def _diff(path: str, before: bytes, after: bytes) -> str:
    old, new = ([line.decode(errors="replace") for line in side.splitlines(True)] for side in (before, after))
    lines = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}")
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


async def _apply(git: Git, changed: Mapping[str, bytes], branch: str) -> None:
    """The tree was clean, so git can undo whatever a failure leaves."""
    if branch:
        await git("switch", "--quiet", f"--create={branch}")
    for path, content in changed.items():
        (git.folder / path).write_bytes(content)
    if branch:
        await (await git.signed()).on_paths(changed, "commit", "--quiet", "--message=Trace the calls to models")
