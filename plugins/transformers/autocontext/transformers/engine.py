"""Runs a causal language model, or an adapter on its base, in this process."""

import asyncio
import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from autocontext.errors import ProviderError, RejectedError
from autocontext.models import Endpoint, OnText, Provider, Reply, Request, Usage, plain
from autocontext.text import one_line

_ENGINE = ThreadPoolExecutor(1, thread_name_prefix="transformers")
"""One call already keeps the device busy."""


class Transformers(Provider):
    max_tokens = 384
    stateful = True

    def __init__(self, endpoint: Endpoint) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        return await self.stream(request, lambda text: None)

    async def stream(self, request: Request, on_text: OnText) -> Reply:
        loop, abandoned = asyncio.get_running_loop(), threading.Event()

        def relay(text: str) -> None:
            if not abandoned.is_set():
                loop.call_soon_threadsafe(on_text, text)

        try:
            return await loop.run_in_executor(_ENGINE, _generate, request, relay, abandoned.is_set)
        finally:
            abandoned.set()

    def cost(self, model: str, usage: Usage) -> float:
        return 0.0


def _generate(request: Request, on_text: OnText, is_abandoned: Callable[[], bool]) -> Reply:
    tokenizer, model = _load(request.model)
    from transformers import TextStreamer

    prompt = _encoded(tokenizer, request).to(model.device)
    length = prompt["input_ids"].shape[1]
    window = getattr(model.config.get_text_config(), "max_position_embeddings", None) or length + request.max_tokens
    if length >= window:
        raise RejectedError(f"The prompt has {length:,} tokens, and {request.model} takes {window:,}.")
    pieces: list[str] = []

    def pass_on(text: str, stream_end: bool = False) -> None:
        pieces.append(text)
        on_text(text)

    streamer = TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
    streamer.on_finalized_text = pass_on
    room = min(request.max_tokens, window - length)
    sampling = {"do_sample": True, "temperature": request.temperature} if request.temperature else {"do_sample": False}
    stopping = [lambda *_, **__: is_abandoned()]
    made = model.generate(**prompt, **sampling, max_new_tokens=room, streamer=streamer, stopping_criteria=stopping)[0][
        length:
    ]
    cut_off = len(made) == room and int(made[-1]) not in tokenizer.all_special_ids
    return Reply("".join(pieces), Usage(length, len(made)), "truncated" if cut_off else "complete")


def _encoded(tokenizer: Any, request: Request) -> Any:
    messages = plain(request.messages)
    if request.schema:
        messages[-1]["content"] += f"\n\nReply with JSON and nothing else. Its schema: {json.dumps(request.schema)}"
    if not tokenizer.chat_template:
        transcript = "".join(f"{message['role'].title()}: {message['content']}\n\n" for message in messages)
        return tokenizer(f"{transcript}Assistant:", return_tensors="pt")
    try:
        return tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
    except Exception as error:
        raise RejectedError(f"The chat template of {request.model} refuses these messages: {error}") from error


@lru_cache(maxsize=2)
def _load(name: str) -> tuple[Any, Any]:
    """A model's name may come from a stranger's file, so neither its code nor a pickle is ever loaded."""
    from peft import PeftConfig

    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.utils import find_adapter_config_file

    try:
        base = PeftConfig.from_pretrained(name).base_model_name_or_path if find_adapter_config_file(name) else name
        model = AutoModelForCausalLM.from_pretrained(
            name, device_map="auto", use_safetensors=True, trust_remote_code=False
        )
        return AutoTokenizer.from_pretrained(base, trust_remote_code=False), model
    except Exception as error:
        raise ProviderError(
            f"Cannot load {name}: {one_line(str(error), 300)} "
            "Give the Hugging Face name or the folder of a causal model or adapter with safetensors weights."
        ) from error
