import { call, start } from "../api.js";
import { action, badge, banner, card, count, dollars, empty, facts, figure, h, heading, link, table, tile, tiles } from "../ui.js";

export async function missions(id) {
  if (id) return mission(id);
  const found = (await call("list_missions")).missions;
  const title = heading("Missions", "An agent works on a branch until your checks pass.");
  if (!found.length) return [title, empty("No missions yet", "Set a goal, and the command that decides it.", 'autoctx mission create --goal "Fix the login" --test-command pytest')];
  return [title, card("", table(found, {
    "Mission…": one => link(one.name, "missions", one.id),
    Status: state,
    Steps: one => `${one.kept} of ${one.steps} kept`,
    Minutes: one => figure(one.minutes),
    Cost: one => dollars(one.cost_usd),
  }))];
}

const state = ({ status }) => badge(status === "active" ? "ready" : status);

async function mission(id) {
  const { mission: found, steps } = await call("mission_artifacts", { id });
  const run = action("Run", async () => void (await start("run_mission", { id })), { primary: true, ask: "An agent will work on it, within the mission's budget." });
  const cancel = action("Cancel", () => call("cancel_mission", { id }), { ask: "It cannot be resumed. Its branch stays." });
  const controls = !["completed", "canceled"].includes(found.status) && [found.status === "running" ? action("Pause", () => call("pause_mission", { id })) : run, cancel];
  return [
    heading([found.name, " ", state(found)], found.goal === found.name ? found.id : found.goal.slice(0, 300), controls),
    banner(found.status, found.reason),
    tiles(
      tile("Steps", found.steps, `${found.kept} kept`),
      found.best_metric != null && tile("Measure", figure(found.best_metric), `From ${figure(found.first_metric)}`),
      tile("Minutes", figure(found.minutes)),
      tile("Spent", dollars(found.cost_usd), count(found.calls, "call")),
    ),
    steps.length > 0 && card("Steps", table(steps.toReversed(), {
      "#": step => step.number,
      Result: step => badge(!step.number ? "start" : step.verdict.keep ? "kept" : "undone"),
      "The agent said…": step => step.summary.slice(0, 500),
      "The verifier said…": step => h("span.mono", step.verdict.said.slice(-500)),
    })),
    found.kept > 0 && card("", facts({ Review: h("code", `git diff HEAD...${found.branch}`), In: found.repo_path })),
  ];
}
