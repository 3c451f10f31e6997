"""Listens in on a client. Every method of both SDKs, helpers included, goes through the client's `request`."""

import inspect
import logging
import os
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from functools import partial, wraps
from typing import Any

from autocontext.integrations.exchange import Exchange
from autocontext.integrations.recording import Recorder, Recording, harmless
from autocontext.production_traces import FileSink, TraceSink

_MARK = "_autocontext_recorder"


def instrument[Client](
    provider: str,
    protocols: dict[str, type[Exchange]],
    client: Client,
    *,
    sink: TraceSink | None = None,
    app_id: str | None = None,
    environment_tag: str | None = None,
) -> Client:
    """A copy of the client that records its calls. The client that was given stays as it was."""
    if _MARK in getattr(client, "__dict__", ()):
        raise ValueError("This client is instrumented already.")
    env = {
        "appId": app_id or os.environ.get("AUTOCONTEXT_APP_ID") or "app",
        "environmentTag": environment_tag or os.environ.get("AUTOCONTEXT_ENVIRONMENT_TAG") or "production",
    }
    recorder = Recorder(provider, protocols, FileSink() if sink is None else sink, env)
    original: Any = client
    if not any(kind.__module__.partition(".")[0] == provider for kind in type(client).__mro__):
        logging.getLogger("autocontext").warning("%s is no %s client, so it is not traced.", type(client), provider)
        return client  # It may be a mock in the application's own tests.
    copy: Client = _tapped(original.copy(), recorder)
    return copy


def _tapped(client: Any, recorder: Recorder) -> Any:
    request, copy = client.request, client.copy

    def traced(cast_to: Any, options: Any, **how: Any) -> Any:
        recording = recorder.begin(options)
        return (_observed(request, recording) if recording else request)(cast_to, options, **how)

    @wraps(copy)
    def traced_copy(**changes: Any) -> Any:
        return _tapped(copy(**changes), recorder)

    vars(client).update({"request": traced, "copy": traced_copy, "with_options": traced_copy, _MARK: recorder})
    return client


def _observed(work: Callable[..., Any], recording: Recording) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = work(*args, **kwargs)
        except BaseException as error:
            recording.finish(error)
            raise
        _follow(result, recording)
        return result

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        try:
            result = await work(*args, **kwargs)
        except BaseException as error:
            recording.finish(error)
            raise
        _follow(result, recording)
        return result

    return call_async if inspect.iscoroutinefunction(work) else call


@harmless
def _follow(result: Any, recording: Recording) -> None:
    kind = type(result)
    if hasattr(kind, "__next__") or hasattr(kind, "__anext__"):
        if not hasattr(result, _MARK):
            _follow_stream(result, recording)
        return
    if hasattr(kind, "parse") and (raw := getattr(result, "http_response", None)):
        if not raw.is_stream_consumed:
            # Reading it here would take it from the application.
            result.parse = _observed(result.parse, recording)
            result.close = partial(_close_unparsed, result.close, raw, recording)
            weakref.finalize(result, recording.finish, abandoned=True)
            return
        result = raw.json()
    recording.take_reply(result)
    recording.finish()


def _close_unparsed(close: Callable[[], Any], raw: Any, recording: Recording) -> Any:
    """The application may have read the body itself: whole, which leaves it there for us, or piece by piece."""
    try:
        recording.take_reply(raw.json())
    except RuntimeError, ValueError:
        recording.unseen = raw.is_stream_consumed
    recording.finish(abandoned=True)
    return close()


def _follow_stream(stream: Any, recording: Recording) -> None:
    """It stays the SDK's own object. It ends when it is read out, closed or dropped, or else at exit."""
    relay, closer = (_relay, "close") if hasattr(stream, "__next__") else (_relay_async, "aclose")
    vars(stream).update({"_iterator": relay(stream._iterator, recording), _MARK: True})
    setattr(stream.response, closer, partial(_close, getattr(stream.response, closer), recording))
    weakref.finalize(stream, recording.finish, abandoned=True)


def _close(close: Callable[[], Any], recording: Recording) -> Any:
    # The SDK also closes it on the way to an error, which is the ending to record.
    if not recording.reading:
        recording.finish(abandoned=True)
    return close()


def _relay(events: Generator[Any], recording: Recording) -> Generator[Any]:
    with closing(events), _Reading(recording):
        for event in events:
            recording.take_event(event)
            recording.reading = False
            yield event
            recording.reading = True


async def _relay_async(events: AsyncGenerator[Any], recording: Recording) -> AsyncGenerator[Any]:
    async with aclosing(events):
        with _Reading(recording):
            async for event in events:
                recording.take_event(event)
                recording.reading = False
                yield event
                recording.reading = True


class _Reading:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def __enter__(self) -> None:
        self._recording.reading = True

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        self._recording.finish(error, abandoned=isinstance(error, GeneratorExit))
