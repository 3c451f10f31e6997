"""The logins that a user has saved, in a file that only they can read."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs
from filelock import FileLock

from autocontext.errors import InputError
from autocontext.files import read_text, write_atomically
from autocontext.records import Json
from autocontext.redaction import protect
from autocontext.settings import Settings
from autocontext.store import now

VERSION = 1
COMMAND_SECONDS = 10
_FIELDS = {"api_key": "apiKey", "model": "model", "base_url": "baseUrl", "saved_at": "savedAt"}


@attrs.frozen
class Login:
    api_key: str = attrs.field(default="", repr=False)
    """Or, after `!`, a shell command that prints it."""
    model: str = ""
    base_url: str = ""
    saved_at: str = attrs.Factory(now)

    async def key(self, settings: Settings) -> str:
        if not self.api_key.startswith("!"):
            return self.api_key
        from autocontext.workspace import Limits, run_process

        # Not in the project, where a relative name in the command could be a stranger's file.
        folder, limits = Path.home(), Limits(COMMAND_SECONDS, 100_000)
        ended = await run_process(
            ["sh", "-c", self.api_key[1:]], "", cwd=folder, environment=settings.environ, limits=limits
        )
        if ended.exceeded or ended.status or not ended.stdout.strip():
            why = f"took over {COMMAND_SECONDS} s" if ended.exceeded == "time" else f"gave none (status {ended.status})"
            raise InputError(f"The command saved to fetch a key {why}. Mend it with `autoctx login`.")
        return ended.stdout.strip()


@attrs.frozen
class Credentials:
    path: Path

    @classmethod
    def of(cls, settings: Settings) -> Credentials:
        return cls(settings.config_folder / "credentials.json")

    def logins(self) -> dict[str, Login]:
        logins = {
            name.lower(): Login(**{ours: str(entry.get(theirs) or "").strip() for ours, theirs in _FIELDS.items()})
            for name, entry in self._read()["providers"].items()
        }
        for login in logins.values():
            protect(login.api_key)
        return logins

    def save(self, provider: str, login: Login) -> None:
        with self._editing() as providers:
            providers[provider] = {theirs: value for ours, theirs in _FIELDS.items() if (value := getattr(login, ours))}

    def remove(self, provider: str = "") -> list[str]:
        """That provider's login, or all."""
        if not self.path.exists():
            return []
        with self._editing() as providers:
            removed = [name for name in providers if provider in ("", name.lower())]
            for name in removed:
                del providers[name]
        return removed

    @contextmanager
    def _editing(self) -> Iterator[Json]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{self.path}.lock"):
            found = self._read()
            yield found["providers"]
            write_atomically(self.path, json.dumps(found | {"version": VERSION}, indent=2) + "\n", mode=0o600)

    def _read(self) -> Json:
        try:
            found: Json = json.loads(read_text(self.path, 1_000_000)) if self.path.exists() else {}
            if found.get("version", VERSION) != VERSION:
                raise InputError(f"{self.path} was written by a newer autoctx. Upgrade to read it.")
            if "providers" not in found:
                # The form with a single login, at the top.
                name = found.pop("provider", "")
                found = {"providers": {name: found} if name else {}}
            if not all(isinstance(entry, dict) for entry in found["providers"].values()):
                raise TypeError
        except ValueError, TypeError, AttributeError, RecursionError:
            raise InputError(f"{self.path} is damaged. Mend it, or delete it and log in again.") from None
        return found
