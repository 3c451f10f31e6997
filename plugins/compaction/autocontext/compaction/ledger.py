"""A run's record of what was compacted, in the form that other tools read, and of what each prompt was made of."""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import attrs

from autocontext.compaction.selection import compress
from autocontext.files import append_line, json_lines, write_atomically
from autocontext.records import Json
from autocontext.redaction import without_secrets

SUMMARY_TOKENS = 650
SELECTIONS_VERSION = 1


@attrs.frozen
class Ledger:
    folder: Path = attrs.field(converter=Path)

    def entries(self, limit: int | None = 20) -> list[Json]:
        """The latest, oldest first."""
        found = [line for line in json_lines(self.folder / "compactions.jsonl") if line.get("type") == "compaction"]
        return found[-limit:] if limit else found

    def latest_id(self) -> str:
        with suppress(OSError, ValueError):
            if named := (self.folder / "compactions.latest").read_text().strip():
                return named
        return "".join(str(entry.get("id", "")) for entry in self.entries(1))

    def append(self, component: str, before: str, after: str, details: Json) -> None:
        tokens = len(before) // 4, len(after) // 4
        summary = (
            f"## Goal\nFit `{component}` into its share of the prompt.\n\n## Progress\n### Done\n"
            f"- Cut it from about {tokens[0]} tokens to {tokens[1]}.\n\n## Critical Context\n"
        )
        lengths = {"tokensAfter": tokens[1], "contentLengthBefore": len(before), "contentLengthAfter": len(after)}
        entry = {
            "type": "compaction",
            "id": os.urandom(4).hex(),
            "parentId": self.latest_id(),
            "timestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "summary": summary + without_secrets(compress(after, SUMMARY_TOKENS)),
            "firstKeptEntryId": f"component:{component}:kept",
            "tokensBefore": tokens[0],
            "details": {"component": component, "source": "prompt_components", **lengths, **details},
        }
        append_line(self.folder / "compactions.jsonl", json.dumps(entry, sort_keys=True))
        write_atomically(self.folder / "compactions.latest", f"{entry['id']}\n")

    def selections(self) -> list[Json]:
        return [line for line in json_lines(self._selections) if line.pop("v", None) == SELECTIONS_VERSION]

    def append_selection(self, selection: Json) -> None:
        append_line(self._selections, json.dumps({"v": SELECTIONS_VERSION, **selection}))

    @property
    def _selections(self) -> Path:
        return self.folder / "context_selection.jsonl"
