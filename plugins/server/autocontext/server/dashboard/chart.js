import { figure, h } from "./ui.js";

const LEFT = 52, RIGHT = 16, TOP = 10, BOTTOM = 40;

/** `line` and `dots` are of {x, y}. A point of the line may have `low` and `high`, and a dot `solid` and `title`. */
export function chart({ label, across, line = [], dots = [], range, showY = figure, showX = figure, marks, width = 520, height = 220 }) {
  const all = [...line, ...dots];
  const ends = values => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
  const [left, right] = ends(all.map(point => point.x));
  const levels = range ? [0, 0.25, 0.5, 0.75, 1] : ticks(...ends(all.flatMap(({ y, low, high }) => [low ?? y, high ?? y])));
  const [bottom, top] = [levels[0], levels.at(-1)];
  const x = value => LEFT + ((value - left) / (right - left || 1)) * (width - LEFT - RIGHT);
  const y = value => height - BOTTOM - ((value - bottom) / (top - bottom)) * (height - TOP - BOTTOM);
  const path = (points, field) => points.map(point => `${x(point.x)},${y(point[field] ?? point.y)}`).join(" ");
  const inside = marks ?? ticks(left, right, 1).filter(value => left <= value && value <= right);
  return h(
    "svg.chart",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    levels.map(level => [
      h("line", { x1: LEFT, x2: width - RIGHT, y1: y(level), y2: y(level) }),
      h("text", { x: LEFT - 8, y: y(level) + 4, "text-anchor": "end" }, showY(level)),
    ]),
    inside.map(value => h("text", { x: x(value), y: height - 22, "text-anchor": "middle" }, showX(value))),
    h("text", { x: (width + LEFT) / 2, y: height - 4, "text-anchor": "middle" }, across),
    h("polygon", { points: `${path(line, "high")} ${path(line.toReversed(), "low")}` }),
    h("polyline", { points: path(line, "y") }),
    dots.map(dot => h(dot.solid ? "circle.solid" : "circle", { cx: x(dot.x), cy: y(dot.y), r: dot.solid ? 5 : 3.5 }, h("title", dot.title))),
  );
}

/** Round numbers that cover the range. */
function ticks(low, high, finest = 0) {
  const rough = (high - low || Math.abs(high) || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(power * [1, 2, 5, 10].find(multiple => multiple * power >= rough), finest);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, index) => (first + index) * step);
}

/** The line that holds each value until the next. */
export const steps = (points, end) => points.flatMap((point, index) => [point, { x: points[index + 1]?.x ?? end, y: point.y }]);
