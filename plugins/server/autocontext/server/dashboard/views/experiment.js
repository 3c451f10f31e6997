import { call } from "../api.js";
import { chart, steps } from "../chart.js";
import { badge, card, empty, figure, h, heading, table, tile, tiles } from "../ui.js";

export async function experiment() {
  const { config, runs, baseline, best, counts, branch, others } = await call("show_dashboard", { limit: 500 });
  if (!config) {
    const command = 'autoctx experiment init --name Faster --metric-name seconds --command "make"';
    return [heading("Experiment", "Change, measure, and keep only what is better."), empty("No experiment here", "Begin one in this repository.", command)];
  }
  const shown = value => (value == null ? "–" : `${figure(value)} ${config.metric_unit}`);
  const measured = one => one.metric != null && one.status !== "crash";
  const dots = runs.filter(measured).map(one => ({ x: one.run, y: one.metric, solid: one.status === "keep", title: one.description }));
  const plot = { label: "Each run's figure", across: "run", dots, line: steps(dots.filter(dot => dot.solid), runs.at(-1)?.run), width: 1000 };
  const about = [
    `${config.metric_name}: ${config.direction} is better.`,
    ...(branch ? [`These are the loop's runs, on ${branch}.`] : []),
    ...others.map(maker => `For the other runs: autoctx experiment dashboard --by ${maker}`),
  ];
  return [
    heading(config.name || "Experiment", about.join(" ")),
    tiles(
      tile("Baseline", shown(baseline)),
      tile("Best", shown(best), baseline > 0 && best != null && `${figure(100 * (best / baseline - 1))}%`),
      tile("Runs", Object.values(counts).reduce((sum, times) => sum + times, 0), `${counts.keep ?? 0} kept`),
    ),
    dots.length > 1 && card(config.metric_name, chart(plot)),
    runs.length > 0 && card("", table(runs.toReversed(), {
      "#": one => one.run,
      Result: one => badge(one.status),
      Figure: one => shown(measured(one) ? one.metric : null),
      "Tried…": one => one.description,
      Commit: one => h("span.mono.dim", one.commit),
    })),
  ];
}
