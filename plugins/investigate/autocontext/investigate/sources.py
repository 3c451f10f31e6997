"""One piece of evidence as numbered lines. It is read a block at a time, whatever its size."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import attrs
import regex

from autocontext.errors import InputError
from autocontext.traces import Redactor

BLOCK = 1 << 18
LONGEST_LINE = 1 << 24
"""A longer one is counted as several."""
_KEY_MATERIAL = regex.compile(r"(?m)(?<=^[-+]?\s{0,20})(?![\da-f]+\s*$)[A-Za-z\d+/]{40,80}={0,2}(?=\s*$)")
"""A key's body is read a line at a time, without the line that says what it is."""
_secrets = Redactor(only="secret")


def hidden(text: str) -> str:
    """Addresses stay, since they are often the clue."""
    return _KEY_MATERIAL.sub("[secret]", _secrets.text(text))


class Block(NamedTuple):
    first: int
    """The number of its first line."""
    content: bytes


@attrs.frozen
class Source:
    name: str
    path: Path
    kind: str = "file"
    anchor: bytes = b""
    """For a file of our own making: the pattern of a record's id, which says more than a line's number."""

    def blocks(self) -> Iterator[Block]:
        """In UTF-8, each ending at a line's end."""
        try:
            with (gzip.open if self.path.suffix.lower() == ".gz" else open)(self.path, "rb") as raw:
                encoding, first = json.detect_encoding(raw.peek(4)[:4]), 1
                text = None if encoding == "utf-8" else io.TextIOWrapper(raw, encoding, "replace")
                while content := (
                    (text.read(BLOCK) + text.readline(LONGEST_LINE)).encode()
                    if text
                    else raw.read(BLOCK) + raw.readline(LONGEST_LINE)
                ):
                    yield Block(first, content if content.endswith(b"\n") else content + b"\n")
                    first += content.count(b"\n") + (not content.endswith(b"\n"))
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from error

    @property
    def is_text(self) -> bool:
        opening = next(self.blocks(), Block(1, b"")).content[:8000]
        return bool(opening.strip()) and b"\0" not in opening

    def lines(self, first: int, count: int) -> list[tuple[int, str]]:
        found: list[tuple[int, str]] = []
        for block in self.blocks():
            if block.first >= first + count:
                break
            if block.first + block.content.count(b"\n") > first:
                numbered = enumerate(block.content.split(b"\n")[:-1], block.first)
                found += ((number, decoded(line)) for number, line in numbered if first <= number < first + count)
        return found

    def place(self, line: int) -> str:
        if self.anchor:
            for _, text in reversed(self.lines(1, line)):
                if found := regex.match(self.anchor, text.encode()):
                    return str(found[1].decode())
        return f"line {line}"


def decoded(line: bytes) -> str:
    return line.decode(errors="replace").rstrip("\r")
