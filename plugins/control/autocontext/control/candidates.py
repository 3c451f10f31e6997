"""`candidate register`, `list` and `show`."""

import json
from pathlib import Path

import attrs

from autocontext.control.inputs import MOST_BYTES, InvalidError, UnreadableError
from autocontext.control.plane import Plane
from autocontext.errors import InputError
from autocontext.files import read_bytes
from autocontext.knowledge import BUNDLE_FILE, PROMPT_FILE, checked_name
from autocontext.operations import Call, Documented, param
from autocontext.promotion import PRODUCTION, PROMPT, Actuator, Author, Provenance, State
from autocontext.records import Json
from autocontext.text import aligned, count

MOST_FILES = 1000
MAIN_FILES: dict[Actuator, str] = {
    "prompt-patch": PROMPT_FILE,
    "tool-policy": "policy.json",
    "routing-rule": "rule.json",
    "model-routing": "models.json",
    "fine-tuned-model": "pointer.json",
}
_LITTER = {".git", ".DS_Store", "__pycache__"}


@attrs.frozen(kw_only=True)
class Register:
    scenario: str = param("What it is for.", metavar="NAME")
    actuator: Actuator = param("What kind of change it is.", PROMPT)
    payload: Path = param("Its folder, or its one file.", metavar="PATH")
    env: str = param("Its environment.", PRODUCTION, metavar="TAG")
    author: str = param("Who made it.", "", metavar="ID")
    author_type: Author = param("What they are.", "human")
    parents: tuple[str, ...] = param(
        "A candidate that it came from. Repeatable.", (), flags=("--parent",), metavar="ID"
    )


@attrs.frozen
class Which:
    id: str = param("The candidate.", positional=True)


@attrs.frozen
class Artifact(Documented):
    artifact: Json

    def render(self) -> str:
        found, identity = self.artifact, self.artifact["strategyIdentity"]
        made, twin, history = found["provenance"], identity.get("duplicateOf"), found["promotionHistory"]
        unproven = found["activationState"] == "active" and "evidence" not in history[-1]
        lines = [
            ("Candidate", f"{found['id']}, a {found['actuatorType']} for {found['scenario']}"),
            ("State", f"{found['activationState']} in {found['environmentTag']}{', unproven' * unproven}"),
            ("Made", f"{made['createdAt']} by {made['authorId']} ({made['authorType']})"),
            ("Files", ", ".join(component["name"] for component in identity["components"])),
            ("Fingerprint", identity["fingerprint"]),
            ("Duplicate", twin and f"{twin['kind']}, of {twin['artifactId']}"),
            (
                "Quarantine",
                ", ".join(f"like {id}" for id in found.get("strategyQuarantine", {}).get("sourceArtifactIds", ())),
            ),
            ("Measured", count(len(found["evalRuns"]), "time")),
        ]
        return aligned(line for line in lines if line[1])


async def register(params: Register, call: Call) -> Artifact:
    """A prompt is prompt.txt, or a bundle that `autoctx export` wrote. One that is like a disabled candidate is
    put in quarantine."""
    plane, payload = Plane(call.app), _payload(params.payload, MAIN_FILES[params.actuator])
    author = params.author or call.app.settings.environ.get("USER") or "someone"
    made = Provenance(params.author_type, author, tuple(plane.find(parent).id for parent in params.parents))
    try:
        scenario, environment = checked_name(params.scenario), checked_name(params.env, "An environment's tag")
        return Artifact(plane.registry.artifact(plane.register(scenario, environment, params.actuator, payload, made)))
    except InputError as error:
        raise InvalidError(str(error)) from error


async def show(params: Which, call: Call) -> Artifact:
    plane = Plane(call.app)
    return Artifact(plane.registry.artifact(plane.find(params.id)))


@attrs.frozen(kw_only=True)
class Filter:
    scenario: str = param("Only this scenario's.", "", metavar="NAME")
    env: str = param("Only this environment's.", "", metavar="TAG")
    actuator: Actuator | None = param("Only this kind.", None)
    state: State | None = param("Only those in this state.", None)
    limit: int = param("Only among the latest so many.", 10_000, minimum=1, maximum=10**7)


@attrs.frozen
class Listing(Documented):
    candidates: tuple[Json, ...]

    def render(self) -> str:
        names = "id", "scenario", "environmentTag", "actuatorType", "activationState"
        rows = [
            (
                *(found[name] for name in names),
                "quarantined" if "quarantineReason" in found else "duplicate" * ("duplicateKind" in found),
            )
            for found in self.candidates
        ]
        return aligned([("CANDIDATE", "SCENARIO", "ENV", "ACTUATOR", "STATE", ""), *rows]) if rows else "There is none."


async def list_all(params: Filter, call: Call) -> Listing:
    """Oldest first. The baselines and finalists of searches are among them."""
    rows = []
    for one in Plane(call.app).registry.all(params.scenario, params.limit):
        wishes = (params.env, one.environment), (params.actuator, one.actuator), (params.state, one.state)
        if all(wish in (None, "", fact) for wish, fact in wishes):
            twin = one.identity.duplicate_of
            row = {
                "id": one.id,
                "actuatorType": one.actuator,
                "scenario": one.scenario,
                "environmentTag": one.environment,
                "activationState": one.state,
                "strategyFingerprint": one.identity.fingerprint,
                "duplicateKind": twin and ("exact" if twin.exact else "near"),
                "quarantineReason": one.identity.tainted_by and "repeated-invalid-strategy",
            }
            rows.append({name: value for name, value in row.items() if value})
    return Listing(tuple(rows))


def _payload(place: Path, main: str) -> dict[str, str]:
    """Byte for byte, since its hash is taken."""
    if place.is_dir():
        inside = (path for path in place.rglob("*") if not _LITTER.intersection(path.relative_to(place).parts))
        files = {path.relative_to(place).as_posix(): path for path in inside if path.is_symlink() or not path.is_dir()}
    else:
        files = {BUNDLE_FILE if main == PROMPT_FILE and place.suffix == ".json" else main: place}
    if len(files) > MOST_FILES or sum(path.lstat().st_size for path in files.values() if path.exists()) > MOST_BYTES:
        raise InvalidError(f"A payload may have {MOST_FILES:,} files and {MOST_BYTES / 1e6:g} MB.")
    if main not in files and not (main == PROMPT_FILE and BUNDLE_FILE in files):
        raise InvalidError(f"{place} needs a file {main}.")
    payload = {}
    for name, path in files.items():
        if path.is_symlink() and path != place:
            raise InvalidError(f"{path} is a link. Put the file itself there.")
        try:
            payload[name] = read_bytes(path, MOST_BYTES).decode()
            if name == main and name.endswith(".json"):
                json.loads(payload[name].encode())
        except InputError as error:
            raise UnreadableError(str(error)) from error
        except (ValueError, RecursionError) as error:
            raise InvalidError(f"{path} must be {'JSON in ' * name.endswith('.json')}UTF-8: {error}.") from error
    return payload
