"""Files for people to read, written through the `artifact_write` event."""

import json
from pathlib import Path

import attrs

from autocontext.errors import PluginError
from autocontext.extensions import Bus, HookEvents
from autocontext.files import write_atomically
from autocontext.redaction import without_secrets

_FORMATS = {".json": "json", ".md": "markdown", ".html": "html"}


@attrs.frozen
class Artifacts:
    root: Path
    bus: Bus

    def write(self, name: str, content: str) -> Path:
        """Write `root/name` and return where it went. A handler may move it, within the root."""
        asked = self.root / name
        kind = _FORMATS.get(asked.suffix, "text")
        try:
            body = {"payload": json.loads(content)} if kind == "json" else {"content": content}
        except ValueError:  # The user chose the name.
            kind, body = "text", {"content": content}
        event = self.bus.announce(
            HookEvents.ARTIFACT_WRITE, path=str(asked), format=kind, append=False, buffered=False, **body
        )
        if kind != "json":
            content = event["content"]
        elif event["payload"] != json.loads(content):
            content = json.dumps(event["payload"], indent=2, ensure_ascii=False) + "\n"
        path = (self.root / str(event["path"])).resolve()
        if not path.is_relative_to(self.root.resolve()):
            raise PluginError(f"Refused to write {path}: it is outside {self.root}.")
        write_atomically(path, without_secrets(content))
        return path
