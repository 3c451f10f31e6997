"""LoRA with Hugging Face's Trainer, which keeps the checkpoints."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from autocontext.errors import AutoctxError, InputError
from autocontext.text import one_line
from autocontext.train.contract import Trained, Training

CHECKPOINT_SECONDS = 60
LONGEST_ROW = 8192
"""In tokens."""
UNLEARNED = -100


async def train(training: Training) -> Trained:
    training.require("torch", "transformers", "peft")
    loop, stopping = asyncio.get_running_loop(), threading.Event()

    def report(done: int, loss: float | None) -> None:
        loop.call_soon_threadsafe(training.progress, done, training.steps, loss)

    work = loop.run_in_executor(None, _train, training, report, stopping.is_set)
    try:
        await asyncio.shield(work)
    finally:
        stopping.set()
        await asyncio.wait([work])  # For its checkpoint.
    return Trained("transformers", str(training.folder))


def _train(training: Training, report: Callable[[int, float | None], None], is_stopping: Callable[[], bool]) -> None:
    import torch
    import transformers

    if (cuda := training.backend == "cuda") and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here. Use --backend cpu.")
    half = cuda and torch.cuda.is_bf16_supported()
    transformers.set_seed(training.seed)
    tokenizer, model = _load(training, torch.bfloat16 if half else torch.float32)
    most = min(getattr(model.config.get_text_config(), "max_position_embeddings", LONGEST_ROW), LONGEST_ROW)
    rows = [_encoded(tokenizer, said, most) for said in training.conversations]
    saved_at = time.monotonic()

    def on_step_end(_: object, state: Any, control: Any, **__: object) -> None:
        nonlocal saved_at
        report(state.global_step, next((entry["loss"] for entry in state.log_history[-1:] if "loss" in entry), None))
        control.should_training_stop |= is_stopping()
        if is_stopping() or time.monotonic() > saved_at + CHECKPOINT_SECONDS:
            control.should_save, saved_at = True, time.monotonic()

    watcher = transformers.TrainerCallback()
    watcher.on_step_end = on_step_end
    arguments = transformers.TrainingArguments(
        training.scratch,
        max_steps=training.steps,
        per_device_train_batch_size=training.batch_size,
        learning_rate=training.learning_rate,
        warmup_steps=training.steps // 20,
        seed=training.seed,
        use_cpu=not cuda,
        bf16=half,
        save_strategy="no",
        save_total_limit=2,
        logging_steps=1,
        disable_tqdm=True,
        report_to="none",
    )
    collator = transformers.DataCollatorForSeq2Seq(tokenizer)
    trainer = transformers.Trainer(model, arguments, collator, rows, callbacks=[watcher])
    trainer.remove_callback(transformers.PrinterCallback)
    try:
        trainer.train(resume_from_checkpoint=_latest(training.scratch))
    except torch.OutOfMemoryError as error:
        raise AutoctxError("The device ran out of memory. Lower --batch-size.") from error
    if not is_stopping():
        model.save_pretrained(training.folder)


def _load(training: Training, precision: object) -> tuple[Any, Any]:
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = training.base_model
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = AutoModelForCausalLM.from_pretrained(
            name, dtype=precision, use_safetensors=True, trust_remote_code=False
        )
    except Exception as error:
        raise InputError(f"Cannot load {name}: {one_line(str(error), 300)}") from error
    if not tokenizer.chat_template:
        raise InputError(f"{name} has no chat template. Give an instruction-tuned --base-model.")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    lora = LoraConfig(task_type="CAUSAL_LM", r=training.rank, lora_alpha=2 * training.rank, target_modules="all-linear")
    return tokenizer, get_peft_model(model, lora)


def _encoded(tokenizer: Any, said: Sequence[dict[str, str]], most: int) -> dict[str, list[int]]:
    """The prompt is tokenised by itself, as it will be in use, and only the reply is learned."""
    prompt = tokenizer.apply_chat_template(said[:-1], add_generation_prompt=True, tokenize=False)
    whole = tokenizer.apply_chat_template(said, tokenize=False)
    reply = whole[len(prompt) :].rstrip() if whole.startswith(prompt) else said[-1]["content"] + tokenizer.eos_token
    asked, answered = (tokenizer.encode(text, add_special_tokens=False) for text in (prompt, reply))
    if (length := len(asked) + len(answered)) > most:
        raise InputError(f"A row has {length:,} tokens, and {most:,} fit: {one_line(said[-2]['content'], 80)}")
    return {"input_ids": asked + answered, "labels": [UNLEARNED] * len(asked) + answered}


def _latest(scratch: Path) -> str | None:
    """The state is written last, so one that was cut short has none."""
    whole = (state.parent for state in scratch.glob("checkpoint-*/trainer_state.json") if state.stat().st_size)
    return max(map(str, whole), key=lambda name: int(name.rpartition("-")[2]), default=None)
