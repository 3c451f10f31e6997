"""Runs `solve`, and serves what it promotes as an application would: ours.py TASK_FOLDER BASE_URL RESULTS_FOLDER"""

import os
import tempfile
from contextlib import chdir
from functools import partial

from meter import Meter
from trial import ANSWER_TOKENS, PATIENCE_SECONDS, SEARCH_CALLS, Answerer, Task, chat, main

from autocontext.evolve import solve
from autocontext.knowledge import load


def with_autoctx(task: Task, meter: Meter, *, static: bool = False, embedding_model: str = "") -> Answerer:
    os.environ.update(AUTOCONTEXT_TIMEOUT=str(PATIENCE_SECONDS), AUTOCONTEXT_EMBEDDING_MODEL=embedding_model)
    model = {"base_url": meter.url, "model": meter.model, "max_tokens": ANSWER_TOKENS, "concurrency": 1}
    search = {"prompt_text": task.prompt, "sealed": task.val, "static": static, "max_calls": SEARCH_CALLS}
    with tempfile.TemporaryDirectory() as project, chdir(project):
        print(solve(task.prompt.splitlines()[0], task.train, name="task", **search, **model).render())
        bundle = load("task")
    schema = {"name": "reply", "schema": bundle.schema, "strict": True}
    constraint = {"response_format": {"type": "json_schema", "json_schema": schema}} if bundle.schema else {}
    return lambda text: bundle.answer(chat(meter, bundle.messages(text), **constraint))


if __name__ == "__main__":
    main(
        {
            "autoctx": with_autoctx,
            "autoctx --static": partial(with_autoctx, static=True),
            "autoctx, no embeddings extra": partial(with_autoctx, embedding_model="none"),
        }
    )
