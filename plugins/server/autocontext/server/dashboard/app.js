// Draws the view that the address names, and draws it again when something happens.

import { follow, signIn } from "./api.js";
import { empty, form, h, place, present } from "./ui.js";
import { candidates } from "./views/candidates.js";
import { experiment } from "./views/experiment.js";
import { missions } from "./views/missions.js";
import { run } from "./views/run.js";
import { runs } from "./views/runs.js";
import { sessions } from "./views/sessions.js";
import { simulations } from "./views/simulations.js";
import { solve } from "./views/solve.js";
import { trace, traces } from "./views/traces.js";

const VIEWS = { runs, run, solve, candidates, traces, trace, sessions, missions, experiment, simulations };
const MENU = {
  Improve: { runs: "Runs", solve: "New solve", candidates: "Candidates" },
  Observe: { traces: "Traces", sessions: "Sessions" },
  Explore: { missions: "Missions", experiment: "Experiment", simulations: "Simulations" },
};
const SECTIONS = Object.assign({}, ...Object.values(MENU));
const SECTION_OF = { run: "runs", trace: "traces" };
const BUSY_MS = 1500;
const main = document.querySelector("main");
let latest = 0;
let timer;

async function draw(navigated) {
  const [name = "runs", ...path] = location.hash.slice(2).split("/").filter(Boolean);
  const turn = ++latest;
  let content;
  clearTimeout(timer);
  timer = null;
  try {
    const view = Object.hasOwn(VIEWS, name) ? VIEWS[name] : () => empty("There is no such page", "Choose one from the menu.");
    content = await view(...path.map(decodeURIComponent));
  } catch (error) {
    if (!navigated && !error.status) return;
    content = error.status === 401 ? askForToken() : empty("This cannot be shown", error.message);
  }
  if (turn !== latest) return;
  // Drawing again must not take away what the user is typing or selecting, nor their place on the keyboard.
  const controls = () => [...main.querySelectorAll("a, button, input, textarea, select")];
  const focused = controls().indexOf(document.activeElement);
  const occupied = controls().some(control => control.matches("input, textarea") && control.value !== control.defaultValue);
  if (navigated || !(occupied || document.querySelector("dialog") || !getSelection().isCollapsed)) {
    main.replaceChildren(...present([content]));
    (navigated ? main : controls()[focused])?.focus({ preventScroll: true });
  }
  if (navigated) markPlace(SECTION_OF[name] ?? name);
  // Spending moves between events, and a process that is killed sends none.
  if (main.querySelector(".badge.busy")) soon(BUSY_MS);
}

function soon(delay) {
  timer ??= setTimeout(draw, delay);
}

function markPlace(section) {
  scrollTo(0, 0);
  document.title = `${main.querySelector("h1")?.textContent ?? "Dashboard"} · autoctx`;
  for (const item of document.querySelectorAll("nav a")) item.ariaCurrent = item.hash === place(section) ? "page" : null;
}

function askForToken() {
  const field = h("input", { name: "token", type: "password", required: true, placeholder: "Token", "aria-label": "Token" });
  const entry = form("row", ({ token }) => (signIn(token), location.reload()), field, h("button.primary", "Open"));
  return empty("This server needs its token", "Open the link that it printed when it started, or paste the token here.", "", entry);
}

function showConnection(live) {
  Object.assign(document.querySelector("#connection"), { textContent: live ? "Live" : "Offline", className: live ? "good" : "warn" });
  if (live) soon(100);
}

function switchTheme() {
  const dark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

const item = name => h("a", { href: place(name) }, SECTIONS[name], h("kbd", { "aria-hidden": true }, Object.keys(SECTIONS).indexOf(name) + 1));
document.querySelector("nav").append(...Object.entries(MENU).flatMap(([group, names]) => [h("p", group), ...Object.keys(names).map(item)]));
document.documentElement.dataset.theme = localStorage.theme ?? "";
document.querySelector("#theme").onclick = switchTheme;
addEventListener("keydown", event => {
  const section = Object.keys(SECTIONS)[event.key - 1];
  const typing = event.target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey;
  if (section && !typing) location.hash = place(section);
});
addEventListener("hashchange", () => (location.hash.startsWith("#token=") ? location.reload() : draw(true)));
addEventListener("refresh", () => draw());
await draw(true);
follow(() => soon(300), showConnection);
