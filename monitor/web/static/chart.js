// Lines against sample time. Drawn at its real size in pixels, so its text is as large on a phone.

import { timeTicks } from "./axes.js";
import { svg } from "./dom.js";

export const [LEFT, RIGHT] = [56, 8];
const [LINE, TICK_SPACE, LETTER] = [13, 80, 6.5];
const MAX_LABEL_ROWS = 3;

// `frame` is what stacked charts share: `{from, to, width, marks}`, and each mark is `{time, label, kind}`.
// A line is `{values, kind}`. It breaks at a null, and before each position in `breaks`. `stops` are shaded.
export function chart(frame, { label, height, scale, times, breaks, stops, lines, labelled, axis }) {
  const { from, to, width } = frame;
  const x = (time) => LEFT + ((width - LEFT - RIGHT) * (time - from)) / (to - from);
  const marks = frame.marks.filter(({ time }) => time >= from && time <= to);
  const labels = labelled ? placeLabels(marks, x, width) : [];
  const top = 5 + LINE * Math.max(0, ...labels.map(({ row }) => row + 1));
  const bottom = top + height;
  const y = (value) => bottom - height * scale.at(value);
  const upright = (kind, time, y1 = top) => svg("line", { class: kind, x1: x(time), x2: x(time), y1, y2: bottom });
  const band = (kind, [start, end]) => svg("rect", { class: kind, x: x(start), width: x(end) - x(start), y: top, height });
  const ticks = timeTicks(from, to, (width - LEFT) / TICK_SPACE);

  return svg(
    "svg",
    { width, height: bottom + (axis ? 2 * LINE + 6 : 5), role: "img", "aria-label": label },
    band("plot", [from, to]),
    stops.map((span) => band("stop", span)),
    ticks.map(({ time }) => upright("grid", time)),
    scale.ticks.map((tick) => [
      svg("line", { class: tick.limit ? "limit" : "grid", x1: LEFT, x2: width - RIGHT, y1: y(tick.value), y2: y(tick.value) }),
      svg("text", { x: Math.max(LEFT - 5, LETTER * tick.label.length), y: y(tick.value) + 4, "text-anchor": "end" }, tick.label),
    ]),
    marks.map(({ time, kind }) => upright(`event ${kind}`, time)),
    labels.map(({ mark, row, left, flipped }) => [
      upright(`event ${mark.kind}`, mark.time, top - LINE * (row + 1)),
      svg("text", { class: "label", x: flipped ? x(mark.time) - 3 : left, y: top - LINE * row - 3, "text-anchor": flipped ? "end" : "start" }, mark.label),
    ]),
    lines.map(({ values, kind }) => svg("path", { class: kind, d: path(times, values, breaks, x, y) })),
    axis && ticks.map(({ time, date, clock }) =>
      [clock, date].filter(Boolean).map((text, row) => {
        const centre = Math.min(x(time), width - (LETTER * text.length) / 2);
        return svg("text", { class: "time", x: centre, y: bottom + LINE * (row + 1) + 1, "text-anchor": "middle" }, text);
      }),
    ),
    frame.selection && band("selection", frame.selection),
    frame.cursor != null && upright("cursor", frame.cursor),
  );
}

function path(times, values, breaks, x, y) {
  const steps = values.map((value, at) => {
    if (value == null) return "";
    const point = `${x(times[at]).toFixed(1)} ${y(value).toFixed(1)}`;
    // A lone point is a dot.
    return values[at - 1] != null && !breaks.has(at) ? `L${point}` : `M${point}h0`;
  });
  return steps.join("");
}

// Each goes in the lowest row with room for it. One that finds none keeps its line, and the history has its words.
function placeLabels(marks, x, width) {
  const placed = [];
  for (const mark of marks) {
    const length = LETTER * mark.label.length;
    const flipped = mark.kind === "onset" ? x(mark.time) > length + 3 : x(mark.time) + 3 + length > width;
    const left = flipped ? x(mark.time) - 3 - length : x(mark.time) + 3;
    const clashes = (row) => placed.some((it) => it.row === row && left < it.left + it.length + 4 && it.left < left + length + 4);
    const row = [...Array(MAX_LABEL_ROWS).keys()].find((row) => !clashes(row));
    if (row != null && left >= 0 && left + length <= width) placed.push({ mark, row, left, length, flipped });
  }
  return placed;
}
