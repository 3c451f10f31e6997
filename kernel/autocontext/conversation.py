"""A conversation as one cell of text. An assistant message with no content is a turn left for the model to take."""

import ast
import json
from collections.abc import Sequence
from io import StringIO
from itertools import pairwise
from tokenize import TokenError, generate_tokens
from typing import get_args

from autocontext.models import Speaker, Turn, plain
from autocontext.records import Json, structure

GAP = Turn("assistant", "")
_ROLES = {role: role for role in get_args(Speaker)} | {"developer": "system", "human": "user", "ai": "assistant"}


def spell(turns: Sequence[Turn]) -> str:
    return json.dumps(plain(turns), ensure_ascii=False)


def parse(text: str, *, texts: bool = False) -> list[Turn]:
    """Chat messages, or a `ValueError` that says why they are not. With `texts`, a list of texts is a user's turns."""
    try:
        found = _decoded(text)
    except (ValueError, SyntaxError, TokenError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError("it is not JSON") from error
    if texts and isinstance(found, list) and found and all(isinstance(turn, str) for turn in found):
        return [turn for said in found for turn in (GAP, Turn("user", said))][1:]
    if not (isinstance(found, list) and found and all(isinstance(turn, dict) for turn in found)):
        raise ValueError('it is not a list like [{"role": "user", "content": "..."}]')
    return list(map(_turn, found))


def turns_of(text: str, *, texts: bool = False) -> list[Turn]:
    """The same, where other text is a conversation's first message."""
    try:
        return parse(text, texts=texts)
    except ValueError:
        return [Turn("user", text)]


def _decoded(text: str) -> object:
    """Data frames write a list as Python spells it, or as NumPy does, with no commas."""
    try:
        return json.loads(text)
    except ValueError:
        if not text.startswith(("['", '["', "[{'")):
            raise
    tokens = [token.string for token in generate_tokens(StringIO(text).readline) if token.string.strip()]
    apart = (left + "," * (left[-1] in "'\"}" and right[0] in "'\"{") for left, right in pairwise([*tokens, " "]))
    return ast.literal_eval(" ".join(apart))


def _turn(found: Json) -> Turn:
    said = {str(key).lower(): value for key, value in found.items()}
    role = str(said.get("role")).strip().lower()
    if role not in _ROLES or said.get("tool_calls"):
        raise ValueError(f"it may have only system, user and assistant messages of text, and one's role is {role!r}")
    return structure({"role": _ROLES[role], "content": _text(said.get("content"))}, Turn)


def _text(content: object) -> object:
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        return "\n".join(str(part["text"]) for part in content)
    return "" if content is None else content
