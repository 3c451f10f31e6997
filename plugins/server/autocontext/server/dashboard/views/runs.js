import { call } from "../api.js";
import { badge, card, dollars, empty, h, heading, link, percent, place, points, table, when, whole } from "../ui.js";

const PAGE = 30;
const begin = () => h("a.button.primary", { href: place("solve") }, "New solve");

export async function runs(before = "") {
  const found = (await call("list_runs", { limit: PAGE + 1, before })).runs;
  const title = heading("Runs", "Each searches for a better context, and promotes it only if it wins on unseen rows.", found.length > 0 && begin());
  if (!found.length) {
    const advice = "Give autoctx a prompt and a file of examples. Runs that you start in a terminal appear here too.";
    return [title, empty("No runs yet", advice, 'autoctx solve "Route each ticket" --data tickets.csv', begin())];
  }
  const listed = table(found.slice(0, PAGE), {
    "Scenario…": one => [link(one.scenario, "run", one.run_id), " ", h("span.dim.mono", one.run_id)],
    Outcome: one => [badge(one.verdict ?? one.status), " ", one.environment !== "production" && badge(one.environment)],
    Score: score,
    Generations: one => one.generations,
    Calls: one => whole(one.calls),
    Cost: one => dollars(one.cost_usd),
    Started: one => when(one.started_at),
  });
  return [title, card("", listed), h("div.row", before && link("Newest", "runs"), found[PAGE] && link("Older", "runs", found[PAGE - 1].run_id))];
}

function score({ baseline_score: before, best_score: after, verdict }) {
  if (before == null || after == null || before === after) return percent(after);
  return [h("span.dim", `${percent(before)} → `), `${percent(after)} `, h(verdict === "promoted" ? "span.good" : "span.dim", points(after - before))];
}
