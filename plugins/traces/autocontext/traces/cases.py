"""`traces dataset`: what people corrected or approved becomes cases."""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import attrs

from autocontext.datasets import NEVER_QUOTE, USER_SESSION
from autocontext.errors import InputError
from autocontext.files import writing_atomically
from autocontext.operations import Call, Result, param
from autocontext.production_traces import Trace
from autocontext.records import Json
from autocontext.scenario import input_key
from autocontext.text import count
from autocontext.traces.ingestion import for_users
from autocontext.traces.patterns import MARK
from autocontext.traces.redacting import Redactor
from autocontext.traces.store import BEST_RATING, CORRECTING, OUR_REF, Traces
from autocontext.traces.viewing import ToFile

APPROVING = 0.8
"""Of the top rating."""
_OUT_OF_TOKENS = ("length", "max_tokens", "max_output_tokens")
_NO_ANSWER = "with neither a correction nor an approval"


@attrs.frozen(kw_only=True)
class MakeDataset(ToFile):
    allow_examples: bool = param("Let a search quote these rows in a prompt, which other customers will get.", False)
    drop_system: bool = param("Leave out system messages, as when they vary from call to call.", False)
    top_rating: float | None = param("The best rating on your application's own scale.", None, minimum=1)


@attrs.frozen
class Made(Result):
    path: str
    rows: int
    corrected: int
    groups: int
    left_out: dict[str, int]
    notes: tuple[str, ...]

    def render(self) -> str:
        return "\n".join(
            [
                f"Wrote {count(self.rows, 'case')} to {self.path}: {self.corrected:,} corrected and "
                f"{self.rows - self.corrected:,} approved, in {count(self.groups, 'group')}.",
                *_omissions(self.left_out),
                *self.notes,
                f'Next: autoctx solve "GOAL" --data {shlex.quote(self.path)}',
            ]
        )


@attrs.frozen
class Verdict:
    kind: Literal["corrected", "approved", "disliked"]
    at: datetime
    text: str


class UnusableError(Exception):
    """Says why, to follow "left out 3 traces"."""


async def dataset(params: MakeDataset, call: Call) -> Made:
    """A correction is the expected answer; so is a reply that got a thumbs-up or a rating of 4 in 5. Of traces with
    the same input, the latest correction stands, or else the latest approval."""
    traces, redactor = Traces(call.app.store), Redactor.of(call.app.settings)
    selection = attrs.evolve(for_users(call.app, params), with_feedback=True)
    top = params.top_rating or _top_rating(traces.oldest_first(selection))
    verdicts: defaultdict[str, list[tuple[Verdict, Json]]] = defaultdict(list)
    left_out: Counter[str] = Counter()
    for stored in traces.oldest_first(selection):
        trace = stored if params.no_redact else redactor.trace(stored)
        try:
            verdict, messages = _verdict(trace, top), _asked(trace, params.drop_system)
        except UnusableError as reason:
            left_out[str(reason)] += 1
            continue
        marks = {USER_SESSION: _group(trace), NEVER_QUOTE: not params.allow_examples, "trace_id": trace["traceId"]}
        key = input_key({str(place): said["content"] for place, said in enumerate(messages)})
        verdicts[key].append((verdict, {"messages": messages, "expected": verdict.text, **marks}))
    rows = [row for rivals in verdicts.values() if (row := _standing(rivals, left_out))]
    if not rows:
        advice = "No trace makes a case. Record corrections or approvals with `autoctx traces feedback`."
        raise InputError(" ".join([advice, *_omissions(left_out)]))
    with writing_atomically(params.output, mode=0o600) as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for _, row in rows)
    traces.note_copy(params.output)
    corrected, groups = sum(verdict.kind == "corrected" for verdict, _ in rows), {row[USER_SESSION] for _, row in rows}
    notes = _notes([row["messages"][0] for _, row in rows], params)
    return Made(str(params.output), len(rows), corrected, len(groups), dict(left_out), notes)


def _top_rating(traces: Iterable[Trace]) -> float:
    """The format names no scale, so it is taken to be the smallest usual one that holds every rating."""
    ratings = (given for trace in traces for given in trace["feedbackRefs"] if given["kind"] == "rating")
    scores = {given["score"] for given in ratings if "score" in given and not given["ref"].startswith(OUR_REF)}
    if scores == {1} or max(scores, default=0) > 100:
        raise InputError("The scale of the traces' ratings is not clear. Give --top-rating.")
    return next(top for top in (1, 5, 10, 100) if max(scores, default=0) <= top)


def _verdict(trace: Trace, top: float) -> Verdict:
    """The latest word, except that a correction stands until the reply is approved after all."""
    found, last = None, trace["messages"][-1]
    for given in trace["feedbackRefs"]:
        at, score = datetime.fromisoformat(given["submittedAt"].upper()), given.get("score")
        if given["kind"] in CORRECTING and given.get("comment", "").strip():
            found = Verdict("corrected", at, given["comment"].strip())
        elif given["kind"] in ("thumbs", "rating") and score is not None:
            best = BEST_RATING if given["ref"].startswith(OUR_REF) else top
            approves = score > 0 if given["kind"] == "thumbs" else score >= APPROVING * best
            if not (found and found.kind == "corrected") or (approves and at > found.at):
                found = Verdict("approved" if approves else "disliked", at, last["content"].strip())
    if not found:
        raise UnusableError(_NO_ANSWER)
    whole = last["role"] == "assistant" and trace.get("outcome", {}).get("label") not in ("failure", "partial")
    whole = whole and trace.get("metadata", {}).get("finishReason") not in _OUT_OF_TOKENS
    if found.kind == "approved" and not (whole and found.text and not last.get("toolCalls")):
        raise UnusableError("whose approved reply is missing, cut short or a tool call")
    if found.kind != "disliked" and MARK.search(found.text):
        raise UnusableError("whose answer had something redacted, which a search would learn to write as a mark")
    return found


def _standing(rivals: list[tuple[Verdict, Json]], left_out: Counter[str]) -> tuple[Verdict, Json] | None:
    """Of traces with one input: the latest correction, or else the latest approval that nobody has since disliked."""
    in_order = sorted(rivals, key=lambda rival: rival[0].at)
    last_word = {verdict.text: verdict.kind for verdict, _ in in_order}
    usable = [rival for rival in in_order if "disliked" not in (rival[0].kind, last_word[rival[0].text])]
    left_out += Counter({_NO_ANSWER: len(rivals) - len(usable), "that repeated another's input": len(usable[1:])})
    return max(reversed(usable), key=lambda rival: rival[0].kind == "corrected", default=None)


def _asked(trace: Trace, drop_system: bool) -> list[Json]:
    messages = [said for said in trace["messages"] if not (drop_system and said["role"] == "system")]
    if messages and messages[-1]["role"] == "assistant":
        messages.pop()
    if any(said["role"] == "tool" or said.get("toolCalls") for said in messages):
        raise UnusableError("whose reply rests on tools' results")
    if trace.get("metadata", {}).get("continues") or any("attachments" in m.get("metadata", ()) for m in messages):
        raise UnusableError("with images, files or earlier turns that were not recorded")
    if not (messages and messages[-1]["role"] == "user" and all(said["content"].strip() for said in messages)):
        raise UnusableError("with no user's message to answer")
    return [{"role": said["role"], "content": said["content"]} for said in messages]


def _group(trace: Trace) -> str:
    """One user's sessions resemble each other too, so the user is the group where there is one."""
    session = trace.get("session", {})
    return str(session.get("userIdHash", session.get("sessionIdHash", trace["traceId"])))


def _notes(openings: list[Json], params: MakeDataset) -> tuple[str, ...]:
    systems = {said["content"] if said["role"] == "system" else "" for said in openings}
    varied = (
        f"They begin with {len(systems):,} different system messages, which stay in the rows. To improve one prompt, "
        "select its traces with --containing, or add --drop-system and give `solve` a --prompt."
    )
    private = "No row will be quoted in a prompt. --allow-examples permits that, which often gains more."
    return (
        "It holds your customers' words: keep it out of git.",
        *[varied] * (len(systems) > 1),
        *[private] * (not params.allow_examples),
    )


def _omissions(left_out: dict[str, int]) -> list[str]:
    return [f"Left out {count(number, 'trace')} {reason}." for reason, number in left_out.items()]
