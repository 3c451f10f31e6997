"""`investigate`."""

import asyncio
import json
import re
import secrets
from pathlib import Path
from tempfile import TemporaryDirectory

import attrs

from autocontext.browser import take_snapshot
from autocontext.calls import Ceiling, ModelOptions, RoleModel, Roles, Session
from autocontext.errors import BudgetError, CallError, InputError
from autocontext.investigate import gathering
from autocontext.investigate.desk import Desk
from autocontext.investigate.inquiry import examine, guess
from autocontext.investigate.records import SCHEMA, Conclusion, Report, save, weighed
from autocontext.investigate.sources import Source
from autocontext.operations import Call, param
from autocontext.records import unstructure
from autocontext.redaction import redact, without_secrets
from autocontext.text import count, normalise

ATTEMPTS_A_STEP = 3


@attrs.frozen(kw_only=True)
class Investigate(ModelOptions):
    description: str = param("The problem.", flags=("-d", "--description"))
    evidence: tuple[Path, ...] = param("A file or folder of logs, tables or text. Repeatable.", (), metavar="PATH")
    include: tuple[str, ...] = param("This project's git, traces or runs. Repeatable.", (), metavar="WHAT")
    browser_url: str = param("A page to take a snapshot of, if the browser is allowed.", "", metavar="URL")
    name: str = param("What to call it.", "", flags=("--save-as", "--name"), metavar="NAME")
    max_steps: int = param("Replies of the model.", 20, minimum=1, maximum=200)
    max_cost: float | None = param(
        "US dollars; 10 if not given and the price is known.", None, minimum=0, metavar="USD"
    )


@attrs.define
class _Work:
    params: Investigate
    call: Call
    id: str
    notes: list[str] = attrs.Factory(list)
    artifacts: dict[str, str] = attrs.Factory(dict)
    model: str = ""
    error: str | None = None
    cost_usd: float | None = 0.0

    async def sources(self, scratch: Path) -> list[Source]:
        params, app = self.params, self.call.app
        found = gathering.files(params.evidence, self.notes)
        names = dict.fromkeys(name.strip().lower() for given in params.include for name in given.split(","))
        found += [await gathering.included(app, name, scratch) for name in names]
        if params.browser_url:
            app.store.open(SCHEMA)
            page = await take_snapshot(app, params.browser_url, f"investigations/{self.id}/browser")
            self.artifacts["snapshot_path"] = str(Path(page.text_path).with_name("snapshot.json"))
            self.notes += [f"The page was shown without {', '.join(page.blocked_hosts[:5])}."] * bool(
                page.blocked_hosts
            )
            self.notes += [f"{page.url} answered with the status {page.status}."] * (page.status >= 400)
            found.append(Source(page.url, Path(page.text_path), "browser"))
        return found

    async def inquire(self, desk: Desk, model: RoleModel, *, with_evidence: bool) -> None:
        params, listener, stand_in = self.params, self.call.listener, model.route.backend.stand_in
        self.notes += ["A stand-in answered, not a model, so this is a placeholder."] * stand_in
        try:
            if with_evidence and not stand_in:
                await examine(
                    model,
                    params.description,
                    desk,
                    params.max_steps,
                    lambda step, tools: listener.progress(step, params.max_steps, tools),
                )
            else:
                desk.findings = await guess(model, params.description)
        except (BudgetError, CallError) as error:
            self.error = redact(str(error))
        if desk.findings.hypotheses:
            self.error = None
        else:
            self.error = self.error or "The model made no usable report. Raise --max-steps, or use a stronger one."


async def investigate(params: Investigate, call: Call) -> Report:
    """The model is shown what it looks up in your evidence, less anything shaped like a secret. Confidence is
    worked out from the citations that were found to be true, and is not the model's own."""
    if not params.description.strip():
        raise InputError("Say what the problem is, with -d.")
    work = _Work(params, call, f"inv_{secrets.token_hex(6)}")
    async with Session(call, work.id, fresh=True) as session:
        model = await session.model(
            "analyst", await Roles(call.app, params).route("analyst"), params.max_tokens, measured=False
        )
        session.budget.ceiling = Ceiling.of(ATTEMPTS_A_STEP * params.max_steps, params.max_cost, [model])
        with TemporaryDirectory(prefix="autoctx-") as scratch:
            sources = await work.sources(Path(scratch))
            desk = await asyncio.to_thread(Desk, sources, Path(scratch), work.notes)
            call.listener.say(
                f"{model.ref} looks into {count(len(sources), 'source')}. The ceiling is {session.budget.ceiling}."
            )
            await work.inquire(desk, model, with_evidence=bool(sources))
        work.model, work.cost_usd = str(model.ref), session.bill().cost_usd
    report = _report(work, sources, desk)
    save(call.app, report)
    call.app.artifacts.write(
        f"investigations/{work.id}/report.json", json.dumps({"version": 1, **unstructure(report)}, indent=2)
    )
    call.app.artifacts.write(f"investigations/{work.id}/report.md", report.markdown())
    return report


def _report(work: _Work, sources: list[Source], desk: Desk) -> Report:
    found, question = desk.findings, without_secrets(work.params.description.strip())
    hypotheses = weighed(found.hypotheses, found.evidence)
    ranked, refuted = (
        sorted(hypotheses, key=lambda one: -one.confidence),
        {h.id for h in hypotheses if h.status == "contradicted"},
    )
    best = (
        ranked[0]
        if len(ranked) > 1 and ranked[0].status == "supported" and ranked[0].confidence > ranked[1].confidence
        else None
    )
    limits = {
        "Quotations were checked. Whether each bears on its hypothesis is the model's judgement.": found.evidence,
        f"{count(len(desk.rejected), 'citation')} could not be verified, and counted for nothing.": desk.rejected,
        "Nothing was tested. Give --evidence, --include or --browser-url.": not sources,
    }
    folder = work.call.app.runs_folder / "investigations" / work.id
    files = {"report_path": folder / "report.json", "markdown_path": folder / "report.md", "investigation_dir": folder}
    return Report(
        id=work.id,
        name=work.params.name or "_".join(re.findall(r"[^\W_]+", normalise(question))[:5])[:48],
        status="failed" if work.error else "completed",
        description=question,
        question=question,
        sources=tuple(source.name for source in sources),
        hypotheses=hypotheses,
        evidence=tuple(
            attrs.evolve(one, is_red_herring=set() < set(one.supports) <= refuted and not one.contradicts)
            for one in found.evidence
        ),
        rejected_citations=tuple(desk.rejected),
        conclusion=Conclusion(
            best.statement if best else None,
            best.confidence if best else 0.0,
            (*(limit for limit, holds in limits.items() if holds), *work.notes),
        ),
        unknowns=found.unknowns,
        recommended_next_steps=found.next_steps,
        steps_executed=desk.steps,
        model=work.model,
        cost_usd=work.cost_usd,
        artifacts={name: str(path) for name, path in files.items()} | work.artifacts,
        error=work.error,
    )
