import { call } from "../api.js";
import { action, badge, banner, card, count, empty, facts, form, go, h, heading, link, refresh, table, when, whole } from "../ui.js";

const PAGE = 30;
const ingest = () => action("Ingest new", async () => `Added ${count((await call("ingest_traces")).added, "trace")}.`);
const thumb = (trace, thumbs, label) => action(label, async () => (await call("record_trace_feedback", { trace, thumbs }), "Recorded."));

export async function traces(page = "0", containing) {
  const number = Number(page);
  const found = (await call("list_traces", { limit: PAGE + 1, offset: number * PAGE, containing })).traces;
  const field = h("input", { name: "text", type: "search", value: containing, placeholder: "Search messages", "aria-label": "Search" });
  const search = form("row", ({ text }) => void go("traces", 0, text), field, h("button", "Search"));
  const title = heading("Traces", "What your application asked and was told. Corrections become cases to solve.", search, ingest());
  if (!found.length) {
    return [title, containing ? empty("Nothing matches", "Try other words.") : empty("No traces yet", "Have your application record its calls, then ingest them.", "autoctx instrument --dry-run")];
  }
  const listed = table(found.slice(0, PAGE), {
    "Input…": one => link(one.input || "(none)", "trace", one.trace_id),
    "Reply…": one => one.output,
    Outcome: one => badge(one.outcome),
    "Feedback…": one => h("span.dim", one.feedback.join(", ")),
    When: one => when(one.started_at),
  });
  const turn = (label, to) => link(label, "traces", to, containing ?? "");
  return [title, card("", listed), h("div.row", number > 0 && turn("Newer", number - 1), found[PAGE] && turn("Older", number + 1))];
}

export async function trace(id) {
  const found = (await call("get_trace", { trace: id })).trace;
  const calls = said => (said.toolCalls ?? []).map(one => h("pre", `${one.toolName}(${JSON.stringify(one.args)})`));
  const messages = found.messages.map(said => h(`div.message.${said.role}`, h("p", said.role), h("div.text", said.content), calls(said)));

  async function correct({ correction }, _, fields) {
    await call("record_trace_feedback", { trace: id, correction });
    fields.reset();
    refresh();
    return "Recorded. `autoctx traces dataset` will make a case of it.";
  }

  const opinion = given => (given.kind === "thumbs" ? `Thumbs ${given.score > 0 ? "up" : "down"}` : `${given.kind}: ${given.comment ?? given.score}`);
  const entry = form("stack", correct, h("label", "What it should have said", h("textarea", { name: "correction", rows: 3, required: true })), h("div.row", h("button.primary", "Save correction")));
  return [
    heading(["Trace ", badge(found.outcome?.label ?? "unknown")], h("span.mono", found.traceId), thumb(id, "up", "Thumbs up"), thumb(id, "down", "Thumbs down")),
    banner("failed", found.outcome?.error?.message),
    h("div.columns", card("Messages", h("div.stack", messages)), h(
      "div.stack",
      card("Feedback", h("div.stack", found.feedbackRefs.length > 0 && h("ul", found.feedbackRefs.map(given => h("li", opinion(given)))), entry)),
      card("", facts({
        When: when(found.timing.startedAt),
        Application: `${found.env.appId} (${found.env.environmentTag})`,
        Model: found.model,
        Latency: `${whole(found.timing.latencyMs)} ms`,
        Tokens: `${whole(found.usage.tokensIn)} in, ${whole(found.usage.tokensOut)} out`,
        Redacted: [...new Set(found.redactions.map(one => one.category ?? one.reason))].join(", "),
      })),
    )),
  ];
}
