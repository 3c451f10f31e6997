"""LoRA with mlx-lm's own commands. The adapter is merged into its base, which Transformers can then load."""

import asyncio
import json
import math
import os
import sys
from pathlib import Path

from autocontext.errors import AutoctxError
from autocontext.text import clip
from autocontext.train.contract import Trained, Training
from autocontext.workspace import Limits, run_process

CHECKPOINTS = 10
LONGEST_ROW = 8192


async def train(training: Training) -> Trained:
    training.require("mlx_lm", "transformers")
    scratch, (done, latest) = training.scratch, _latest(training.scratch)
    (scratch / "train.jsonl").write_text(
        "".join(json.dumps({"messages": said}) + "\n" for said in training.conversations)
    )
    if left := training.steps - done:
        rate = training.learning_rate * left / training.steps
        settings = {
            "model": training.base_model,
            "train": True,
            "data": str(scratch),
            "mask_prompt": True,
            "num_layers": -1,
            "lora_parameters": {"rank": training.rank, "scale": 2.0, "dropout": 0.0},
            "lr_schedule": {"name": "linear_schedule", "arguments": [rate, 0.0, left]},
            "batch_size": min(training.batch_size, len(training.conversations)),
            "max_seq_length": LONGEST_ROW,
            "iters": left,
            "seed": training.seed + done,
            "save_every": math.ceil(training.steps / CHECKPOINTS),
            "adapter_path": str(scratch / f"from-{done}"),
            "resume_adapter_file": latest and str(latest),
        }
        (scratch / "settings.yaml").write_text(json.dumps(settings))
        await _mlx(training, "lora", "--config", str(scratch / "settings.yaml"))
    adapter = scratch / f"from-{done}" if left or not latest else latest.parent
    await _mlx(
        training,
        "fuse",
        "--model",
        training.base_model,
        "--adapter-path",
        str(adapter),
        "--save-path",
        str(training.folder),
        "--dequantize",
    )
    return Trained("transformers", str(training.folder))


async def _mlx(training: Training, *arguments: str) -> None:
    argv, limits = [sys.executable, "-m", "mlx_lm", *arguments], Limits(math.inf, 10**9)
    work = asyncio.create_task(run_process(argv, "", cwd=Path(), environment=os.environ, limits=limits))
    try:
        while not (await asyncio.wait([work], timeout=1))[0]:
            training.progress(_latest(training.scratch)[0], training.steps, None)
    finally:
        work.cancel()
        await asyncio.wait([work])
    if (ended := work.result()).status:
        raise AutoctxError(f"mlx-lm failed: {clip(ended.stderr.strip().rpartition(chr(10))[2], 500)}")


def _latest(scratch: Path) -> tuple[int, Path | None]:
    """Each sitting numbers its steps from 1, in a folder named for where it began."""
    saved = scratch.glob("from-*/*_adapters.safetensors")
    return max(((int(file.parent.name[5:]) + int(file.name[:7]), file) for file in saved), default=(0, None))
