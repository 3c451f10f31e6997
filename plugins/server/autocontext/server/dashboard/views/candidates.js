import { call } from "../api.js";
import { action, badge, banner, card, empty, facts, h, heading, link, percent, table, when, whole } from "../ui.js";

const LATEST = 100;

export function promote(id, scenario, environment) {
  const work = async () => ((await call("apply_promotion", { id, to: "active", reason: "from the dashboard" })).proven ? "It is active, on evidence." : "It is active, unproven.");
  return action("Promote", work, { primary: true, ask: `Make this the context that ${scenario} serves in ${environment}?` });
}

export function rollBack(id, scenario, environment) {
  const work = async () => ((await call("rollback_candidate", { id, reason: "rolled back from the dashboard" })).active ? "What it replaced is active again." : "Nothing is active now.");
  return action("Roll back", work, { ask: `In ${environment}, ${scenario} will go back to what this replaced. If it replaced nothing, nothing will be active.` });
}

export async function candidates(id) {
  if (id) return candidate(id);
  const found = (await call("list_candidates", { limit: LATEST })).candidates.reverse();
  const title = heading("Candidates", "Everything that might go live, newest first.");
  if (!found.length) return [title, empty("No candidates yet", "Each run adds its baseline and its finalist. You can register your own too.", "autoctx candidate register --scenario NAME --payload prompt.txt")];
  return [title, card("", table(found, {
    Candidate: one => link(h("span.mono", one.id), "candidates", one.id),
    "Scenario…": one => one.scenario,
    Environment: one => one.environmentTag,
    Kind: one => one.actuatorType,
    State: one => [badge(one.activationState), " ", one.quarantineReason && badge("quarantined")],
  }))];
}

async function candidate(id) {
  const [{ artifact }, { eval_runs: evaluations }, decided] = await Promise.all([
    call("get_candidate", { id }),
    call("list_eval_runs", { id }),
    call("decide_promotion", { id }).catch(error => ({ error })),
  ]);
  const { scenario, activationState: state, provenance: made, promotionHistory: moves } = artifact;
  const { decision } = decided;
  const verdict = decision ? banner(decision.pass ? "success" : "failed", `${decision.pass ? "Passes" : "Fails"}. ${decision.reasoning}`) : banner("", decided.error.message);
  const control = state === "active" ? rollBack(id, scenario, artifact.environmentTag) : !["disabled", "deprecated"].includes(state) && promote(id, scenario, artifact.environmentTag);
  return [
    heading([scenario, " ", badge(state)], h("span.mono", id), control),
    verdict,
    card("", facts({
      Environment: artifact.environmentTag,
      Made: [when(made.createdAt), " by ", made.authorType === "autocontext-run" ? link(made.authorId, "run", made.authorId) : made.authorId],
      Files: artifact.strategyIdentity.components.map(file => file.name).join(", "),
      From: made.parentArtifactIds.length > 0 && made.parentArtifactIds.map(parent => link(h("span.mono", `${parent} `), "candidates", parent)),
    })),
    evaluations.length > 0 && card("Evaluations", table(evaluations, {
      "Run…": one => one.runId,
      Suite: one => one.suiteId,
      Track: one => one.track,
      Score: one => percent(one.metrics.quality.score),
      Samples: one => whole(one.metrics.quality.sampleSize),
      p95: one => `${whole(one.metrics.latency.p95Ms)} ms`,
    })),
    moves.length > 0 && card("History", table(moves.toReversed(), {
      When: move => when(move.timestamp),
      Became: move => [badge(move.to), " ", move.to === "active" && badge(move.evidence ? "proven" : "unproven")],
      "Why…": move => move.reason,
    })),
  ];
}
