"""Runs GEPA, DSPy and the baselines, in an environment of their own: rivals.py TASK_FOLDER BASE_URL RESULTS_FOLDER"""

from functools import cache, partial

import dspy
import gepa
from dspy.predict.knn import KNN
from gepa.adapters.default_adapter.default_adapter import EvaluationResult
from meter import Meter
from sentence_transformers import SentenceTransformer
from trial import ANSWER_TOKENS, PATIENCE_SECONDS, SEARCH_CALLS, Answerer, Rows, Task, chat, is_right, main

from autocontext.retrieval import Index

VALIDATION_ROWS = 30
"""GEPA's best setting in the simulated benchmark. A few hundred calls cannot validate on many more."""
REFLECTION_TOKENS = 400
NEIGHBOURS = 4


def prompted(prompt: str, meter: Meter) -> Answerer:
    return lambda text: chat(meter, [{"role": "system", "content": prompt}, {"role": "user", "content": text}])


def with_gepa(task: Task, meter: Meter) -> Answerer:
    def evaluate(row: dict[str, str], reply: str) -> EvaluationResult:
        right = is_right(reply, row["answer"])
        return EvaluationResult(float(right), "Right." if right else f"The reply must be exactly: {row['answer']}")

    rows = [{"input": row["input"], "answer": row["expected"]} for row in [*task.val, *task.train]]
    found = gepa.optimize(
        {"prompt": task.prompt},
        trainset=rows[VALIDATION_ROWS:],
        valset=rows[:VALIDATION_ROWS],
        task_lm=partial(chat, meter),
        evaluator=evaluate,
        reflection_lm=lambda prompt: chat(
            meter, [{"role": "user", "content": prompt}], max_tokens=REFLECTION_TOKENS, temperature=0.7
        ),
        stop_callbacks=lambda state: meter.spent["calls"] >= SEARCH_CALLS,
        cache_evaluation=True,
    )
    return prompted(found.best_candidate["prompt"], meter)


def dspy_model(meter: Meter, max_tokens: int) -> dspy.LM:
    options = {"api_base": meter.url, "api_key": "none", "timeout": PATIENCE_SECONDS, "temperature": 0.0}
    return dspy.LM(f"openai/{meter.model}", model_type="chat", max_tokens=max_tokens, **options)


class Bare(dspy.Adapter):
    """The prompt and the examples with no framing. A small model copies the placeholder in DSPy's own format."""

    def format_system_message(self, signature: type[dspy.Signature]) -> str:
        return signature.instructions

    def format_user_message_content(self, signature: object, inputs: dict[str, str], **_: object) -> str:
        return inputs["message"]

    def format_assistant_message_content(self, signature: object, outputs: dict[str, str], **_: object) -> str:
        return outputs["answer"]

    def parse(self, signature: object, completion: str) -> dict[str, str]:
        return {"answer": completion.strip()}


class Program(dspy.Module):
    def __init__(self, prompt: str, adapter: dspy.Adapter | None) -> None:
        self.predict, self.adapter = dspy.Predict(dspy.Signature("message -> answer", prompt)), adapter

    def forward(self, message: str) -> dspy.Prediction:
        with dspy.context(adapter=self.adapter):
            return self.predict(message=message)


def dspy_program(task: Task, meter: Meter, adapter: dspy.Adapter | None) -> Program:
    dspy.configure_cache(enable_disk_cache=False)
    dspy.configure(lm=dspy_model(meter, ANSWER_TOKENS))
    return Program(task.prompt, adapter)


def examples(rows: Rows) -> list[dspy.Example]:
    return [dspy.Example(message=row["input"], answer=row["expected"]).with_inputs("message") for row in rows]


def answering(program: dspy.Module) -> Answerer:
    def answer(text: str) -> str:
        try:
            return program(message=text).answer or ""
        except dspy.AdapterParseError:
            return ""

    return answer


def with_mipro(task: Task, meter: Meter) -> Answerer:
    """Its `auto` modes overrun the budget."""
    program = dspy_program(task, meter, Bare())
    optimiser = dspy.MIPROv2(
        lambda example, reply, trace=None: is_right(reply.answer or "", example.answer),
        prompt_model=dspy_model(meter, REFLECTION_TOKENS),
        max_labeled_demos=16,
        auto=None,
        num_candidates=4,
        num_threads=1,
        max_errors=SEARCH_CALLS,
    )
    rows = examples([*task.val, *task.train])
    best = optimiser.compile(
        program, trainset=rows[VALIDATION_ROWS:], valset=rows[:VALIDATION_ROWS], num_trials=10, minibatch=False
    )
    return answering(best)


@cache
def embedder() -> dspy.Embedder:
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    return dspy.Embedder(partial(model.encode, show_progress_bar=False), caching=False)


def with_knn(task: Task, meter: Meter, adapter: dspy.Adapter | None = None) -> Answerer:
    """It validates nothing, so it gets every row. Labelled examples need no bootstrapping calls."""
    program, rows = dspy_program(task, meter, adapter), examples([*task.train, *task.val])
    return answering(dspy.KNNFewShot(NEIGHBOURS, rows, embedder(), max_bootstrapped_demos=0).compile(program))


def nearest_by_words(task: Task, meter: Meter) -> Answerer:
    rows = [*task.train, *task.val]
    index = Index(row["input"] for row in rows)
    return lambda text: next((rows[position]["expected"] for position in index.search(text, 1)), "")


def nearest_by_embedding(task: Task, meter: Meter) -> Answerer:
    nearest = KNN(1, examples([*task.train, *task.val]), embedder())
    return lambda text: nearest(message=text)[0].answer


if __name__ == "__main__":
    main(
        {
            "Nearest label, BM25": nearest_by_words,
            "Nearest label, MiniLM": nearest_by_embedding,
            "DSPy KNNFewShot": with_knn,
            "DSPy KNNFewShot, bare": partial(with_knn, adapter=Bare()),
            "Seed prompt": lambda task, meter: prompted(task.prompt, meter),
            "DSPy MIPROv2, bare": with_mipro,
            "GEPA": with_gepa,
        }
    )
