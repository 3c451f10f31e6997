"""`playbook`, `hints`, `feedback` and `archive`."""

from difflib import unified_diff

import attrs

from autocontext.errors import InputError
from autocontext.knowledge.archive import Archive, Entry
from autocontext.knowledge.library import EDIT, HINTS, PLAYBOOK, Feedback, Library, Version
from autocontext.knowledge.playbooks import Playbook
from autocontext.knowledge.views import STRATEGY, changes_beside_playbook
from autocontext.operations import Call, Result, param
from autocontext.text import aligned, one_line

LONGEST_FEEDBACK = 200_000


@attrs.frozen(kw_only=True)
class Which:
    scenario: str = param("The scenario.", positional=True)
    sandbox: str = param("One of its trial copies.", "", metavar="ID")


@attrs.frozen(kw_only=True)
class AtVersion(Which):
    version: int | None = param("A version. To roll back, the one before if not given.", None, minimum=1)


@attrs.frozen(kw_only=True)
class Between(Which):
    old: int | None = param("If not given, the latest that differs.", None, flags=("--from",), minimum=1)
    new: int | None = param("If not given, the file as it is.", None, flags=("--to",), minimum=1)


@attrs.frozen(kw_only=True)
class Hint(Which):
    text: str = param("The advice.", positional=True)


@attrs.frozen(kw_only=True)
class Give:
    scenario: str = param("The scenario.", positional=True)
    output: str = param("The output that it is about.", "", flags=("-o", "--output"))
    score: float | None = param("Your score for it, which sets the judge's scale.", None, minimum=0, maximum=1)
    notes: str = param("What is good or bad, for the next generation.", "")


@attrs.frozen(kw_only=True)
class Latest:
    scenario: str = param("The scenario.", positional=True)
    limit: int = param("How many to show.", 20, minimum=1, maximum=100_000)


@attrs.frozen(kw_only=True)
class Query:
    query: str = param('Words, and terms such as "task:NAME fitness:>0.8 proven:true".', "")
    everything: bool = param("List the fittest of all, as with no query.", False, flags=("--list",))
    limit: int = param("How many to show.", 20, minimum=1, maximum=1_000_000)


@attrs.frozen
class Text(Result):
    text: str

    def render(self) -> str:
        return self.text.rstrip("\n")


@attrs.frozen
class Tools(Result):
    tools: dict[str, str]


@attrs.frozen
class Versions(Result):
    versions: tuple[Version, ...]

    def render(self) -> str:
        return aligned((str(one.number), one.at[:19].replace("T", " "), one.reason) for one in self.versions)


@attrs.frozen
class Feedbacks(Result):
    feedback: tuple[Feedback, ...]

    def render(self) -> str:
        rows = (
            (f.at[:10], "" if f.score is None else f"{f.score:g}", one_line(f.output, 40), one_line(f.notes, 70))
            for f in self.feedback
        )
        return aligned(rows) or "There is none."


@attrs.frozen
class Entries(Result):
    entries: tuple[Entry, ...]

    def render(self) -> str:
        def row(e: Entry) -> tuple[str, ...]:
            basis = "stand-in" if e.stand_in else "proven" if e.proven else "raced"
            return e.gen_id, e.task, e.run, f"{e.fitness:.3f}", basis, one_line(e.change, 70)

        heading = "ID", "TASK", "RUN", "FITNESS", "", "CHANGE"
        return aligned([heading, *map(row, self.entries)]) if self.entries else "Nothing in the archive matches."


async def show(params: AtVersion, call: Call) -> Text:
    library = _existing(params, call)
    if params.version:
        return Text(_version(library, params.version).text)
    active = library.active()
    text = library.read(PLAYBOOK) or (Playbook.of(library.scenario, active.context).text if active else "")
    if active and not call.local and (active.schema or active.context.of("example", retrieved=True)):
        text += "\nAlone, this is not what was measured: that also picks examples or constrains the reply.\n"
    return Text(text)


async def tools(params: Which, call: Call) -> Tools:
    """A scenario that improves no agent of ours has none."""
    active = _existing(params, call).active()
    named = active.context.instructions.items() if active else ()
    return Tools({name.removeprefix("tool-"): item.text for name, item in named if name.startswith("tool-")})


async def versions(params: Which, call: Call) -> Versions:
    return Versions(tuple(_existing(params, call).versions()))


async def diff(params: Between, call: Call) -> Text:
    library = _existing(params, call)
    version = _version(library, params.new) if params.new else None
    text, context = version.text if version else library.read(PLAYBOOK), library.context_at(version)
    name = f"version {params.new}" if params.new else PLAYBOOK
    for old in [_version(library, params.old)] if params.old else reversed(library.versions()[: params.new]):
        names = f"version {old.number}", name
        lines = list(unified_diff(old.text.splitlines(), text.splitlines(), *names, lineterm=""))
        if others := changes_beside_playbook(library.context_at(old), context):
            lines += [f"Beside the playbook, from version {old.number}:", *others]
        if lines:
            return Text("\n".join(lines))
    return Text("")


async def adopt(params: Which, call: Call) -> Text:
    library = _existing(params, call)
    if not (active := library.active()) or not ((edit := library.user_edit(active.context)).put or edit.remove):
        raise InputError(
            f"The playbook of {params.scenario} has no edit to adopt. A scenario's first run starts from it."
        )
    for strategy in (item.text for item in edit.put if item.id == STRATEGY):
        checked = await call.app.operation("scenario validate").perform(
            {"name": params.scenario, "strategy": strategy}, call
        )
        if checked.exit_code:
            raise InputError(checked.render())
    library.restore(None)
    return Text(f"Your playbook is active, and unproven. A run must now beat it: autoctx run {params.scenario}")


async def rollback(params: AtVersion, call: Call) -> Text:
    """The version's context becomes active, and is recorded as unproven. The file as it was is kept as a version."""
    library = _existing(params, call)
    ours = [version for version in library.versions() if version.reason != EDIT]
    edited = bool(ours) and ours[-1].text != library.read(PLAYBOOK)
    earlier = (one for one in reversed(ours) if edited or one.candidate != ours[-1].candidate)
    if not (version := _version(library, params.version) if params.version else next(earlier, None)):
        raise InputError(f"{params.scenario} has no earlier version.")
    library.restore(version)
    return Text(f"Version {version.number} is active again, and is recorded as unproven.")


async def hints(params: Which, call: Call) -> Text:
    return Text(_own(params, call).read(HINTS))


async def add_hint(params: Hint, call: Call) -> Text:
    """A run that is under way has it from its next generation. It is for whoever writes edits."""
    await _require_scenario(params.scenario, call)
    library = _own(params, call)
    return Text(f"Added to {library.write(HINTS, f'{library.read(HINTS).rstrip()}{_bullet(params.text)}'.lstrip())}.")


async def add_feedback(params: Give, call: Call) -> Text:
    """Notes reach the next generation. A scored output calibrates the judge from the next run on."""
    if not params.notes.strip() and (params.score is None or not params.output):
        raise InputError("Give --notes, or an --output with its --score.")
    if len(params.output) + len(params.notes) > LONGEST_FEEDBACK:
        raise InputError(f"Feedback may have {LONGEST_FEEDBACK:,} characters at most.")
    await _require_scenario(params.scenario, call)
    Library(call.app, params.scenario).add_feedback(Feedback(params.output, params.score, params.notes))
    return Text("Recorded.")


async def list_feedback(params: Latest, call: Call) -> Feedbacks:
    return Feedbacks(tuple(Library(call.app, params.scenario).feedback(params.limit)))


async def archive(params: Query, call: Call) -> Entries:
    return Entries(tuple(Archive(call.app.store).query(params.query, params.limit)))


async def _require_scenario(name: str, call: Call) -> None:
    """Scenarios are a floor above, so they are reached as any door reaches them."""
    await call.app.operation("scenario show").perform({"name": name}, call)


def _bullet(text: str) -> str:
    return f"\n- {' '.join(text.split())}\n"


def _own(params: Which, call: Call) -> Library:
    return _existing(params, call) if params.sandbox else Library(call.app, params.scenario)


def _existing(params: Which, call: Call) -> Library:
    library = Library.find(call.app, params.scenario, params.sandbox)
    if not (library.folder.is_dir() or library.active()):
        raise InputError(
            f"{params.scenario} has no playbook{params.sandbox and ' in that sandbox'} yet. A run makes one."
        )
    return library


def _version(library: Library, number: int) -> Version:
    if number > len(known := library.versions()):
        raise InputError(f"{library.scenario} has no version {number}. The latest is {len(known)}.")
    return known[number - 1]
