"""Runs a Hugging Face chat model on mistral.rs."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from autocontext.errors import ProviderError, RejectedError
from autocontext.models import Endpoint, Provider, Reply, Request, Usage, plain
from autocontext.text import one_line

if TYPE_CHECKING:
    from mistralrs import ChatCompletionResponse, Runner, Which

_ENGINE = ThreadPoolExecutor(1, thread_name_prefix="local-model")
"""One call already keeps every core busy."""


class Local(Provider):
    max_tokens = 384
    concurrency = 1

    def __init__(self, endpoint: Endpoint) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        return await asyncio.get_running_loop().run_in_executor(_ENGINE, _generate, request)

    def cost(self, model: str, usage: Usage) -> float:
        return 0.0


def _generate(request: Request) -> Reply:
    runner = _load(request.model)
    from mistralrs import ChatCompletionRequest

    asked = ChatCompletionRequest(
        plain(request.messages),
        model="default",
        max_tokens=request.max_tokens,
        temperature=request.temperature,
        grammar_type="json_schema" if request.schema else None,
        grammar=json.dumps(request.schema) if request.schema else None,
    )
    try:
        response = cast("ChatCompletionResponse", runner.send_chat_completion_request(asked))
    except ValueError as error:
        raise RejectedError(f"{request.model}: {error}") from error
    [choice] = response.choices
    usage = Usage(response.usage.prompt_tokens, response.usage.completion_tokens)
    return Reply(choice.message.content or "", usage, "truncated" if choice.finish_reason == "length" else "complete")


@lru_cache(maxsize=2)
def _load(model: str) -> Runner:
    # Read once, on import. Left on, the engine logs to stdout, which belongs to results.
    os.environ.setdefault("RUST_LOG", "off")
    from mistralrs import ModelDType, Runner, Which

    try:
        # On a CPU, F32 is twice as fast as BF16 or 8-bit weights.
        which = Which.Plain(model_id=_folder(model), dtype=ModelDType.F32)
        return Runner(cast("Which", which), token_source="none")
    except Exception as error:
        raise ProviderError(
            f"Cannot load {model}: {one_line(str(error), 300)} "
            "Give the Hugging Face name or the folder of a chat model with safetensors weights."
        ) from error


def _folder(model: str) -> str:
    if (folder := Path(model).expanduser()).is_dir():
        return str(folder)
    from huggingface_hub import snapshot_download

    return str(snapshot_download(model, allow_patterns=["*.json", "*.safetensors", "*.jinja"], ignore_patterns="*/*"))
