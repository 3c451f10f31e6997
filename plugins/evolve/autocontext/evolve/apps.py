"""An application that knows nothing of us, as the one who does the task. Only its model calls are changed."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import attrs

from autocontext import Offer
from autocontext.calls import RoleModel, total_cost
from autocontext.conversation import turns_of
from autocontext.errors import InputError, ProviderError
from autocontext.knowledge import Original
from autocontext.models import Reply, Usage
from autocontext.operations import Call
from autocontext.records import Json
from autocontext.scenario import input_text
from autocontext.text import abridge, column_key

APP = "app"
"""The role of the model that it calls."""
MOST_UNMATCHED = 8
_PLACE = re.compile(r"(--?[\w-]+=)?\{([\w -]+)\}")
Launch = Callable[[Sequence[str], str, Mapping[str, str]], Awaitable[str]]
"""From arguments, standard input and added variables to what it prints."""


@attrs.frozen
class Overheard:
    """One call, as the app wrote it."""

    system: str
    tools: dict[str, str]
    """Their descriptions, by name."""
    said: str
    """The user's latest message."""
    matched: bool
    reply: Reply


@attrs.frozen
class Interception:
    variables: Mapping[str, str]
    """They send a client library's calls our way."""
    calls: list[Overheard] = attrs.Factory(list)
    faults: list[ProviderError] = attrs.Factory(list)
    """Why the provider could not be used, which is no failing of the app."""


Interceptor = Callable[
    [Call, RoleModel, Sequence[Original], Mapping[str, str]], AbstractAsyncContextManager[Interception]
]
"""Serves one case with a model, putting each component's text in the place of its original."""


class Application:
    def __init__(self, call: Call, argv: Sequence[str], originals: Sequence[Original], launch: Launch) -> None:
        if not (offer := next(reversed(call.app.plugins.offers("interceptors", Offer).values()), None)):
            raise InputError("--app needs the plugin autoctx-gateway, which autoctx-suite installs.")
        self._intercept: Interceptor = call.app.plugins.load(offer)
        self._call, self._argv, self._originals, self._launch = call, argv, originals, launch
        self._unmatched: int | None = 0
        self.model: RoleModel
        self.overheard: list[list[Overheard]] = []
        """Case by case, while its originals are not known."""

    async def __call__(self, given: Json) -> Json:
        case = given["case"]
        case["input"] = case["messages"][-1]["content"] if "messages" in case else case["input"]
        argv, placed = _filled(self._argv, case)
        async with self._intercepted(given["context"]) as found:
            output = await self._launch(argv, "" if placed else case["input"] + "\n", found.variables)
        replies = [one.reply for one in found.calls]
        usage = sum((reply.usage for reply in replies), Usage())
        cost = total_cost([reply.cost_usd for reply in replies])
        spent = {"tokens_in": usage.tokens_in, "tokens_out": usage.tokens_out, "cost_usd": cost}
        return {"output": output, "trace": "\n".join(map(_told, found.calls)), "usage": spent}

    @asynccontextmanager
    async def _intercepted(self, texts: Mapping[str, str]) -> AsyncIterator[Interception]:
        async with self._intercept(self._call, self.model, self._originals, texts) as found:
            try:
                yield found
            finally:
                if not self._originals:
                    self.overheard.append(found.calls)
                # An app that prints its own error must not be scored on that.
                if found.faults:
                    raise found.faults[-1]
        if any(one.matched for one in found.calls):
            self._unmatched = None
        elif self._originals and self._unmatched is not None:
            self._unmatched += 1
            if self._unmatched >= MOST_UNMATCHED:
                raise ProviderError("The app no longer sends the prompt that it did. Solve it under another --name.")


def said_in(inputs: Mapping[str, str], conversation: str) -> str:
    """What the app is given as its input."""
    return turns_of(inputs[conversation])[-1].content if conversation else input_text(inputs)


def _filled(argv: Sequence[str], case: Json) -> tuple[list[str], bool]:
    """Only a whole argument is replaced, so that a case's text never becomes part of a script."""
    values = {"input": case["input"]} | {column_key(name): value for name, value in case["inputs"].items()}
    filled = []
    for word in argv[1:]:
        if (place := _PLACE.fullmatch(word)) and (name := column_key(place[2])) in values:
            filled.append((place[1] or "") + values[name].replace("\0", ""))
        elif place or any(f"{{{name}}}" in word for name in values):
            names = ", ".join(f"{{{name}}}" for name in values)
            raise InputError(f"In --app, {word!r} cannot be filled in. A whole argument may be one of: {names}.")
        else:
            filled.append(word)
    return [argv[0], *filled], filled != list(argv[1:])


def _told(call: Overheard) -> str:
    used = "".join(f" [called {one.name} {one.arguments}]" for one in call.reply.tool_calls)
    return f"Under {abridge(call.system, 80)!r}, asked: {abridge(call.said, 400)}\nReplied: {call.reply.text}{used}"
