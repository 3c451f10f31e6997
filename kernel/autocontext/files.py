"""Reads users' files within limits, and writes ours atomically."""

import json
import os
from functools import partial
from pathlib import Path

from autocontext.errors import InputError

MAX_FILE_BYTES = 200_000_000


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        # The size is asked first to refuse quickly; the bounded read is for pipes, which have none.
        if path.stat().st_size <= limit:
            with path.open("rb") as file:
                if len(content := file.read(limit + 1)) <= limit:
                    return content
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    raise InputError(f"{path} is over the limit of {limit / 1e6:g} MB. Use a smaller file.")


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def decode(content: bytes, path: Path) -> str:
    """UTF-8, -16 or -32, with any line endings. Older encodings cannot be told apart, so they are refused."""
    try:
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path}, line {line}: the encoding is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error


def write_atomically(path: Path, content: str, *, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "x", encoding="utf-8", newline="\n", opener=partial(os.open, mode=mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
