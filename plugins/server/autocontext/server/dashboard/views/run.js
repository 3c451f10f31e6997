import { call, start } from "../api.js";
import { chart, steps } from "../chart.js";
import * as ui from "../ui.js";
import { promote, rollBack } from "./candidates.js";
import { timeline } from "./sessions.js";

const { action, badge, card, count, empty, h, percent, table, tile, whole } = ui;
const LATEST_SHOWN = 200;

export async function run(id, tab = "overview", generation) {
  const details = await call("get_run_details", { run_id: id });
  const status = details.run;
  const parts = { overview, lineage, changes, cases, selection, session: () => timeline({ run_id: status.run_id }) };
  const labels = { overview: "Overview", lineage: "Lineage", changes: "Context diff", cases: "Cases", selection: "Context selection" };
  const state = status.verdict ?? status.status;
  return [
    ui.heading([status.scenario, " ", badge(state)], details.goal.slice(0, 300), controls(details)),
    status.environment === "stand-in" && ui.banner("paused", "A stand-in answered, not a model. These scores say nothing of any real one, and production is untouched."),
    ui.banner(state, status.error || verdictOf(details)),
    figures(details),
    ui.tabs(status.runtime_session ? { ...labels, session: "Session" } : labels, tab, "run", status.run_id),
    await (Object.hasOwn(parts, tab) ? parts[tab] : overview)(details, generation),
  ];
}

function verdictOf({ headline, report, finalist, finalist_state: state }) {
  return report?.verdict === "promoted" && finalist && state !== "active" ? `It won on sealed rows, and is no longer active: its state is ${state}.` : headline;
}

function controls({ run: { run_id, status, scenario, environment }, finalist, finalist_state: state, report }) {
  const resume = action("Resume", async () => void (await start("resume_run", { run_id })), { primary: true });
  const cancel = action("Cancel", () => call("cancel_run", { run_id }), { ask: "A cancelled run cannot be resumed." });
  if (status === "running") return [action("Pause", () => call("pause_run", { run_id })), cancel];
  if (status !== "completed") return status !== "canceled" && [resume, cancel];
  return finalist && (state === "active" ? rollBack(finalist, scenario, environment) : state === "candidate" && report.verdict === "promoted" && promote(finalist, scenario, environment));
}

function figures({ run: status, report, generations }) {
  const raced = generations.findLast(one => one.score != null);
  const spent = tile(status.status === "running" ? "Spent, with calls in flight at their most" : "Spent", status.cost_usd == null ? count(status.calls, "call") : ui.dollars(status.cost_usd), `${whole(status.calls)} of ${count(status.max_calls, "call")}`, h("progress", { value: status.calls, max: status.max_calls }));
  if (!report?.interval) {
    const best = report ? report.best_score : raced && (raced.decision === "adopted" ? raced.score : raced.parent_score);
    const tokens = tile("Tokens", whole(status.tokens_in + status.tokens_out), `${whole(status.tokens_out)} of them out`);
    const adopted = `${generations.filter(one => one.decision === "adopted").length} adopted`;
    return ui.tiles(tile("Score", percent(best), "On search rows, so only a guide"), tile("Generations", status.generations, adopted), tokens, spent);
  }
  const interval = `${ui.figure(100 * report.confidence)}% interval ${report.interval.map(ui.points).join(" to ")}`;
  return ui.tiles(
    tile("Before", percent(report.baseline_score), `On ${count(report.rows_measured, "sealed row")}`),
    tile("After", percent(report.best_score), `${whole(Math.round(report.expense_after.tokens_in))} tokens in a case, from ${whole(Math.round(report.expense_before.tokens_in))}`),
    tile("Gain", h(report.verdict === "promoted" ? "span.good" : "span", `${ui.points(report.best_score - report.baseline_score)} points`), interval),
    spent,
  );
}

function overview({ run: status, generations, report }) {
  const raced = generations.filter(one => one.score != null);
  const dots = raced.map(one => ({ x: one.calls, y: one.score, solid: one.decision === "adopted", title: `${one.number}. ${one.change}` }));
  const line = raced.length ? steps([{ x: 0, y: raced[0].parent_score }, ...dots.filter(dot => dot.solid)], status.calls) : [];
  const plot = { label: "Score against calls", across: "model calls", line, dots, range: true, showY: share => `${100 * share}%`, width: 1000, height: 230 };
  const listed = table(generations.slice(-LATEST_SHOWN).reverse(), {
    "#": one => ui.link(one.number, "run", status.run_id, "changes", one.number),
    Result: one => badge(one.decision),
    "Edit…": one => one.change || h("span.dim", "No usable edit"),
    By: one => h("span.dim", one.proposer),
    Race: one => one.score != null && [h("span.dim", `${percent(one.parent_score)} → `), percent(one.score), h("span.dim", ` on ${one.rows}`)],
  });
  return [
    raced.length > 0 && card("Score in each race, on search rows", chart(plot)),
    generations.length ? card("Generations", listed) : empty("No generation yet", "The starting context is scored first."),
    status.status === "running" && hint(status.scenario),
    report && ui.bullets("Notes", [`Measured on ${report.model}.`, ...report.notes]),
  ];
}

function hint(scenario) {
  async function add({ text }, _, fields) {
    await call("add_hint", { scenario, text });
    fields.reset();
    return "The next generation will read it.";
  }
  const field = h("input.grow", { name: "text", required: true, placeholder: "Advice for the next generation", "aria-label": "Hint" });
  return card("", ui.form("row", add, field, h("button", "Add hint")));
}

function lineage({ lineage: tree, run: status }) {
  const node = one =>
    h(
      one.depth ? "li.side" : "li",
      { style: { "--depth": Math.min(one.depth, 8) } },
      one.generation ? ui.link(`#${one.generation} `, "run", status.run_id, "changes", one.generation) : "",
      `${one.change.slice(0, 200)} `,
      badge(one.state),
      one.score != null && h("span.dim", ` ${percent(one.score)} on ${count(one.rows, "row")}`),
    );
  return card("Every context that was tried, under the one that it came from", h("ol.tree", tree.contexts.map(node)));
}

async function changes(details, number) {
  const one = number && (await call("get_generation_detail", { run_id: details.run.run_id, generation: Number(number) }));
  const lines = (one || details).diff;
  const title = one ? `What generation ${number} changed` : "From the starting context to the best";
  return [lines.length ? card(title, ui.diff(lines)) : empty("Nothing was changed", "No edit is part of this."), one && ui.bullets("Why", one.analysis)];
}

function cases({ changed_cases: changed, report }) {
  if (!changed.length) return empty("No case was fixed or broken", report?.interval ? "Both contexts scored alike on every sealed row." : "These come from the proof on sealed rows.");
  const group = (title, rows, was, now) =>
    rows.length > 0 && card(`${title}: ${rows.length}${rows.length < 200 ? "" : " or more"}`, table(rows, { "Input…": row => row.input, "Expected…": row => row.expected, "Before…": row => h(was, row.before), "After…": row => h(now, row.after) }));
  return [group("Broken", changed.filter(row => row.gain < 0), "span.good", "span.bad"), group("Fixed", changed.filter(row => row.gain > 0), "span.bad", "span.good")];
}

async function selection({ run: status }) {
  const found = await call("get_context_selection", { run_id: status.run_id }).catch(() => ({ prompts: [] }));
  if (!found.prompts.length) return empty("No prompt was put together", "These appear once a model is asked to write an edit.");
  const parts = found.prompts.flatMap(prompt => prompt.parts.map(part => ({ ...part, prompt })));
  const total = name => parts.reduce((sum, part) => sum + part[name], 0);
  return [
    ui.tiles(
      tile("Selected context", whole(total("tokens_after")), `Tokens, of ${whole(total("tokens_before"))} offered`),
      tile("Budget", `${parts.filter(part => part.tokens_after < part.tokens_before).length} cut`, `Of ${count(parts.length, "part")} in ${count(found.prompts.length, "prompt")}`),
      tile("Compaction cache", count(found.cache_hits, "hit"), count(found.compactions.length, "compaction")),
      tile("Diagnostics", `${total("dropped")} dropped`, `Sentences; and ${count(total("repeats"), "repeat")}`),
    ),
    card("", table(parts.slice(-LATEST_SHOWN), {
      Generation: part => part.prompt.generation,
      For: part => part.prompt.stage,
      "Part…": part => ui.words(part.name),
      Tokens: part => (part.tokens_after < part.tokens_before ? `${whole(part.tokens_before)} → ` : "") + whole(part.tokens_after),
      Cap: part => ui.figure(part.cap),
    })),
  ];
}
