import { call, start, upload } from "../api.js";
import { banner, bullets, card, count, dollars, facts, form, go, h, heading, present, whole } from "../ui.js";

const NUMBERS = ["max_cost", "max_calls"];

export function solve() {
  const invitation = card("Plan", h("p.dim", "Preview shows how your rows will be split, what the run may cost, and how small a gain they can prove. It spends nothing."));
  const plan = h("div.stack", invitation);

  async function submit({ file, input_column: column, ...fields }, pressed) {
    const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value).map(([name, value]) => [name, NUMBERS.includes(name) ? Number(value) : value]));
    try {
      Object.assign(given, { data: await upload(file), input_columns: column ? [column] : [] });
      if (pressed === "start") go("run", await start("solve_scenario", given));
      else plan.replaceChildren(...present(planned(await call("solve_scenario", { ...given, dry_run: true }))));
    } catch (error) {
      plan.replaceChildren(banner("failed", error.message));
    }
  }

  const field = (label, name, attributes = {}, note = "") => h("label", h("span", label, " ", h("small", note)), h(attributes.rows ? "textarea" : "input", { name, ...attributes }));
  const pair = (...fields) => h("div.pair", fields);
  const entry = form(
    "stack",
    submit,
    field("Goal", "goal", { required: true, placeholder: "Route each support ticket" }),
    field("Examples", "file", { type: "file", required: true }, "CSV, Excel or JSON lines; 100 rows or more"),
    field("Prompt", "prompt_text", { rows: 5 }, "The one to beat. If empty, the goal."),
    pair(field("Input column", "input_column", { placeholder: "Found by its name" }), field("Answer column", "expected_column", { placeholder: "Found by its name" })),
    pair(field("Provider", "provider", { placeholder: "The configured one" }), field("Model", "model", { placeholder: "Its usual one" })),
    pair(field("Most dollars", "max_cost", { type: "number", min: 0, step: "any", placeholder: "10" }), field("Most calls", "max_calls", { type: "number", min: 1, placeholder: "2000" })),
    field("Name", "name", { placeholder: "The goal's first words" }),
    h("div.row", h("button", { name: "preview" }, "Preview"), h("button.primary", { name: "start" }, "Start")),
  );
  entry.addEventListener("input", () => plan.replaceChildren(invitation));
  return [heading("New solve", "Improve a prompt on your examples, with proof."), h("div.columns", card("", entry), plan)];
}

function planned(plan) {
  const gain = plan.smallest_provable_gain;
  const said = facts({
    Scenario: plan.scenario,
    Rows: `${whole(plan.search_rows)} to search on, ${whole(plan.sealed_rows)} sealed for the proof`,
    Columns: `${plan.input_columns.join(", ")} → ${plan.expected_column ?? "no answers"}`,
    Scorer: plan.scorer,
    Model: plan.models.competitor ?? "None is configured. Run: autoctx doctor",
    Estimate: `${count(plan.estimated_calls, "call")}, cost ${dollars(plan.estimated_cost_usd)}`,
    Ceiling: count(plan.max_calls, "call") + (plan.max_cost_usd == null ? "" : ` or ${dollars(plan.max_cost_usd)}`),
    "Can prove": gain == null ? "Nothing: that takes more rows" : `A gain of about ${Math.round(100 * gain)} points`,
  });
  return [card("Plan", said), bullets("Notes", plan.notes)];
}
