import { call } from "../api.js";
import { badge, card, count, empty, h, heading, link, table, tone, when, words } from "../ui.js";

const LATEST_SHOWN = 500;

export async function sessions(id) {
  if (id) return [heading("Session", h("span.mono", id)), await timeline({ session_id: id })];
  const found = (await call("list_runtime_sessions")).sessions;
  const title = heading("Sessions", "What agents were asked, and what they did.");
  if (!found.length) return [title, empty("No sessions yet", "An agent with storage keeps one, as does a run on an agent's command line.", "create_agent(storage=True)")];
  return [title, card("", table(found, {
    Session: one => link(h("span.mono", one.session_id), "sessions", one.session_id),
    "Events…": one => Object.entries(one.events).map(([kind, times]) => `${times} ${words(kind)}`).join(", "),
    Updated: one => when(one.updated_at),
  }))];
}

export async function timeline(which) {
  const { summary, items } = await call("get_runtime_session_timeline", which);
  const [first, last] = [summary.created_at, summary.updated_at].map(Date.parse);
  const share = (from, to) => `${(100 * (to - from)) / (last - first || 1)}%`;

  function span(step) {
    const [began, ended] = [step.started_at, step.ended_at || summary.updated_at].map(Date.parse);
    const style = { left: share(first, began), width: share(began, ended) };
    return h("div.span", { title: `${ended - began} ms` }, h(`div.${tone(step.status)}`, { style }));
  }

  return card(count(items.length, "step"), table(items.slice(-LATEST_SHOWN), {
    Step: step => (step.child_session_id ? link(words(step.kind), "sessions", step.child_session_id) : words(step.kind)),
    Status: step => badge(step.status),
    "Asked…": step => step.request.slice(0, 600),
    "Answered…": step => step.response.slice(0, 600),
    Time: span,
  }));
}
