// The parts that views are made of. Text only ever becomes text nodes, and the page's policy forbids anything else.

const SVG = new Set(["svg", "line", "text", "polyline", "polygon", "circle", "title"]);
const TONES = {
  good: "promoted completed active adopted best kept keep success supported proven",
  bad: "failed failure worse vetoed disabled crash checks_failed contradicted quarantined",
  warn: "paused interrupted budget_exhausted partial unproven",
  busy: "running in_flight canary shadow",
};

/** `h("p.dim", {title: "…"}, "text", child)` */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach(rule => element.style.setProperty(...rule));
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const present = parts => parts.flat(Infinity).filter(part => part != null && part !== false && part !== "");
export const place = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const link = (text, ...parts) => h("a", { href: place(...parts) }, text);
export const go = (...parts) => (location.hash = place(...parts));
export const refresh = () => dispatchEvent(new Event("refresh"));

export const words = name => name.replaceAll("_", " ");
export const whole = number => number.toLocaleString("en");
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const figure = number => (number == null ? "–" : number.toLocaleString("en", { maximumSignificantDigits: 4 }));
export const percent = share => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const points = gain => `${gain < 0 ? "−" : "+"}${Math.abs(100 * gain).toFixed(1)}`;
export const dollars = usd => (usd == null ? "unknown" : `$${usd.toFixed(usd && usd < 1 ? 4 : 2)}`);
export const when = time => h("time.dim", { title: time }, new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));

export const tone = state => Object.keys(TONES).find(name => TONES[name].split(" ").includes(state)) ?? "dim";
export const badge = state => h(`span.badge.${tone(state)}`, words(state));
export const banner = (state, text) => text && h(`p.banner.text.${tone(state)}`, text);
export const heading = (title, about, ...actions) => h("header", h("div", h("h1", title), h("p.dim", about)), h("div.row", actions));
export const card = (title, ...content) => h("section.card", title && h("h2", title), content);
export const tile = (label, value, ...notes) => h("div.card.tile", h("p", label), h("strong", value), h("small", notes));
export const tiles = (...content) => h("div.tiles", content);
export const bullets = (title, items) => items.length > 0 && card(title, h("ul", items.map(item => h("li", item))));
export const facts = pairs => h("dl", Object.entries(pairs).map(([name, value]) => value && [h("dt", name), h("dd", value)]));
export const empty = (title, advice, command, action) => h("section.card.empty", h("h2", title), h("p", advice), command && h("code", command), action);

/** `columns` maps each heading to its cell. A heading that ends in "…" is of text that may wrap. */
export function table(rows, columns) {
  const headings = Object.keys(columns);
  const cells = row => headings.map(name => h(name.endsWith("…") ? "td.text" : "td", columns[name](row)));
  const head = h("tr", headings.map(name => h("th", { scope: "col" }, name.replace("…", ""))));
  return h("div.grid", h("table", h("thead", head), h("tbody", rows.map(row => h("tr", cells(row))))));
}

export function tabs(labels, current, ...path) {
  const tab = ([name, label]) => h("a", { href: place(...path, name), "aria-current": name === current && "page" }, label);
  return h("div.tabs", Object.entries(labels).map(tab));
}

export function diff(lines) {
  const kinds = { "+": "added", "-": "removed" };
  return h("pre.diff", lines.map(line => h(`div.${kinds[line[0]] ?? ""}`, `${line[0]} ${line.slice(1)}`)));
}

let fading;
export function toast(message, state) {
  const box = document.querySelector("#toast");
  Object.assign(box, { textContent: message, className: tone(state) });
  clearTimeout(fading);
  fading = setTimeout(() => box.replaceChildren(), 8000);
}

async function attempt(control, work) {
  control.disabled = true;
  try {
    const said = await work();
    if (typeof said === "string") toast(said, "success");
  } catch (error) {
    toast(error.message, "failed");
  }
  control.disabled = false;
}

/** `work` may return what to tell the user. With `ask`, they must agree first. */
export function action(label, work, { ask, primary } = {}) {
  const button = h(primary ? "button.primary" : "button", { type: "button" }, label);
  button.onclick = async () => {
    if (ask && !(await agreed(ask, label))) return;
    await attempt(button, work);
    refresh();
  };
  return button;
}

/** `work` is given the fields by name, and the name of the button that was pressed. */
export function form(selector, work, ...content) {
  const onsubmit = event => {
    event.preventDefault();
    attempt(event.submitter, () => work(Object.fromEntries(new FormData(event.target)), event.submitter.name, event.target));
  };
  return h(`form.${selector}`, { onsubmit }, content);
}

function agreed(question, label) {
  const buttons = h("div.row", h("button", { autofocus: true }, "Leave it"), h("button.primary", { value: "yes" }, label));
  const dialog = h("dialog", h("form.stack", { method: "dialog" }, h("p", question), buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise(resolve => (dialog.onclose = () => (dialog.remove(), resolve(dialog.returnValue === "yes"))));
}
