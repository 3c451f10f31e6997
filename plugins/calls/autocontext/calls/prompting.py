"""Makes a request of what a Python program passes."""

import base64
import mimetypes
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import attrs

from autocontext.errors import InputError
from autocontext.files import read_bytes
from autocontext.models import Message, Request, Tool
from autocontext.operations import parameters

Prompt = str | Sequence[Message | Mapping[str, object]]
MOST_IMAGE_BYTES = 20_000_000


def request_of(
    prompt: Prompt,
    *,
    system: str = "",
    images: Iterable[str | PathLike[str]] = (),
    tools: Iterable[Tool | Mapping[str, object]] = (),
    workspace: str | PathLike[str] = "",
    **options: Any,
) -> Request:
    """`images` go with the last message. `options` are the other fields of a `Request`."""
    if not isinstance(prompt, Sequence):
        raise InputError(f"A prompt is text or a list of messages, not {type(prompt).__name__}.")
    if not isinstance(options.get("schema") or {}, dict):
        raise InputError("A schema is a dict that holds a JSON Schema.")
    given = [Message("user", prompt)] if isinstance(prompt, str) else prompt
    messages = [message if isinstance(message, Message) else parameters(message, Message) for message in given]
    if not any(message.content.strip() or message.role == "tool" for message in messages):
        raise InputError("The prompt is empty.")
    if unknown := options.keys() - {"schema", "max_tokens", "temperature", "effort", "session"}:
        raise InputError(f"There is no option called {', '.join(sorted(unknown))}.")
    if workspace and not Path(workspace).is_dir():
        raise InputError(f"The workspace {workspace} is not a folder.")
    if urls := tuple(map(_url, [images] if isinstance(images, str | PathLike) else images)):
        messages[-1] = attrs.evolve(messages[-1], images=messages[-1].images + urls)
    return Request(
        (Message("system", system), *messages) if system else tuple(messages),
        tools=tuple(tool if isinstance(tool, Tool) else parameters(tool, Tool) for tool in tools),
        workspace=str(Path(workspace).resolve()) if workspace else "",
        **options,
    )


def _url(image: str | PathLike[str]) -> str:
    if not isinstance(image, str | PathLike):
        raise InputError("An image is a file's path or a URL, which may be a data: one.")
    if isinstance(image, str) and image.startswith(("data:", "https://", "http://")):
        return image
    media_type = mimetypes.guess_file_type(image)[0] or ""
    if not media_type.startswith("image/"):
        raise InputError(f"{image} is not named as an image is, such as .png or .jpg.")
    return f"data:{media_type};base64,{base64.b64encode(read_bytes(Path(image), MOST_IMAGE_BYTES)).decode()}"
