"""Reads users' files within limits, and writes ours atomically."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO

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


def read_yaml(path: Path, limit: int) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            """Left alone, YAML keeps the last of two keys."""
            seen = set()
            for key, _ in node.value:
                if (name := key.value if isinstance(key.value, str) else id(key)) in seen:
                    raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=key.start_mark)
                seen.add(name)
            return super().construct_mapping(node, deep)

    try:
        return yaml.load(read_text(path, limit), Loader)
    except yaml.MarkedYAMLError as error:
        # Its own message quotes the line, which may hold a key.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML ({error.problem}).") from None
    except yaml.YAMLError, RecursionError, ValueError:
        raise InputError(f"{path} is not valid YAML.") from None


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
    with writing_atomically(path, mode=mode) as file:
        file.write(content)


@contextmanager
def writing_atomically(path: Path, *, mode: int = 0o666) -> Iterator[TextIO]:
    """A file that it replaces stays as private as it was."""
    if path.is_file():
        mode &= path.stat().st_mode
    elif path.exists():
        raise InputError(f"{path} is not an ordinary file. Name another.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "x", encoding="utf-8", newline="\n", opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except PermissionError as error:
        raise PermissionError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def append_line(path: Path, line: str) -> None:
    """In one write, and on a line of its own even if the last writer died halfway through theirs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        torn = file.seek(0, os.SEEK_END) and file.seek(-1, os.SEEK_END) >= 0 and file.read(1) != b"\n"
        file.write(("\n" * bool(torn) + line + "\n").encode())


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    """The objects of a log, if it exists. Any other line is skipped."""
    for line in read_bytes(path).split(b"\n") if path.exists() else ():
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(line), dict):
                yield found
