import { call } from "../api.js";
import { chart } from "../chart.js";
import { badge, banner, bullets, card, empty, figure, h, heading, link, table, tile, tiles, when } from "../ui.js";

const MOST_CHARTS = 12;

export async function simulations(id) {
  if (id) return simulation(id);
  const found = (await call("list_simulations")).simulations;
  const title = heading("Simulations", "Questions whose answers were computed.");
  if (!found.length) return [title, empty("No simulations yet", "A model writes the spec, and autoctx runs it.", 'autoctx simulate -d "How many retries does a call need?"')];
  return [title, card("", table(found, {
    Simulation: one => link(one.name, "simulations", one.id),
    Status: one => badge(one.status),
    "About…": one => one.description.slice(0, 200),
    When: one => when(one.at),
  }))];
}

async function simulation(id) {
  const report = await call("get_simulation", { id });
  const { summary, sweep } = report;
  const title = heading([report.name, " ", badge(report.status)], report.description);
  if (!summary) return [title, banner("failed", report.error)];
  const interval = ({ low, high }) => low != null && `95% interval ${figure(low)} to ${figure(high)}`;
  const varied = sweep?.dimensions.filter(dimension => dimension.values.length > 1) ?? [];
  const wanted = Object.keys(summary.outcomes).flatMap(outcome => varied.map(dimension => [outcome, dimension]));
  return [
    title,
    report.warnings.map(warning => banner("partial", warning)),
    h("p.dim", summary.reasoning),
    tiles(Object.entries(summary.outcomes).slice(0, 8).map(([name, found]) => tile(name, figure(found.mean), interval(found)))),
    wanted.length > 0 && h("div.columns", wanted.slice(0, MOST_CHARTS).map(([outcome, dimension]) => card(outcome, swept(sweep.results, outcome, dimension)))),
    summary.sensitivity.length > 0 && card(`What moves ${Object.keys(summary.outcomes)[0]} most`, table(summary.sensitivity, {
      Variable: one => one.variable,
      Moved: one => `${one.low} → ${one.high}`,
      Change: one => figure(one.change.delta),
      "Noise…": one => h("span.dim", `${one.change.beyond_noise ? "Beyond" : "Within"} it. `, interval(one.change)),
    })),
    bullets("Assumptions", report.assumptions),
  ];
}

/** With one variable the band is the interval, and with several it is the range over the others. */
function swept(results, outcome, { name, values }) {
  const byLevel = Map.groupBy(results, result => result.variables[name]);
  const line = values.map((level, x) => {
    const found = byLevel.get(level).map(result => result.outcomes[outcome]);
    const means = found.map(one => one.mean);
    const [low, high] = found.length > 1 ? [Math.min(...means), Math.max(...means)] : [found[0].low, found[0].high];
    return { x, y: means.reduce((sum, mean) => sum + mean) / means.length, low, high };
  });
  const marks = [...values.keys()].filter(index => index % Math.ceil(values.length / 8) === 0);
  return chart({ label: `${outcome} by ${name}`, across: name, line, marks, showX: index => String(values[index]).slice(0, 10) });
}
