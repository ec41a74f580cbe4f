// A unit of batches: the latest one's tags inside the band of the good ones, and all of them on the score plot.

import { linearScale } from "./axes.js";
import { ask } from "./daemon.js";
import { html, show, svg } from "./dom.js";
import { quiet } from "./parts.js";
import { count, moment } from "./words.js";

const EVERY_MS = 3000;
const [WIDTH, LEFT, RIGHT, TOP, BOTTOM] = [340, 52, 10, 6, 20];
const LISTED = 5;

let [askedFor, askedAt, busy] = [null, 0, false];

export async function followBatches({ unit }) {
  const name = unit?.model.method === "batch" ? unit.name : null;
  if (name !== askedFor) {
    [askedFor, askedAt] = [name, 0];
    show("batches");
  }
  if (name == null || busy || Date.now() - askedAt < EVERY_MS) return;
  [askedAt, busy] = [Date.now(), true];
  const answer = await ask("api/batches", { unit: name }).catch((error) => error);
  busy = false;
  if (name !== askedFor) return;
  show("batches", answer instanceof Error ? quiet(`The batches cannot be shown: ${answer.message}`) : batches(answer));
}

function batches({ latest, ended, trained }) {
  const state = latest?.running ? "is running" : "has ended; waiting for the next";
  const recent = ended.slice(-LISTED).reverse();
  return [
    html("h3", {}, latest ? `Batch ${latest.batch} ${state} (${count(latest.samples, "sample")})` : "No batch has begun"),
    latest?.problem && quiet(`Its tags cannot be drawn: ${latest.problem}.`),
    html("div", { class: "panels" }, latest?.tags.map((tag) => band(tag, latest)), scorePlot(trained, ended, latest)),
    quiet("The grey band holds the good batches. On the score plot, those from training are the small dots."),
    html("ul", {}, recent.map(({ batch, time, message }) => html("li", { "data-key": batch }, `${moment(time)}: ${message}`))),
  ];
}

// `draw` is given the functions that place an x and a y.
function panel(key, title, height, xs, ys, draw) {
  const [across, up] = [linearScale(xs), linearScale(ys)];
  const x = (value) => +(LEFT + across.at(value) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const y = (value) => +(height - BOTTOM - up.at(value) * (height - BOTTOM - TOP)).toFixed(1);
  return html(
    "figure",
    { "data-key": key },
    html("figcaption", {}, html("b", {}, title)),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": title },
      up.ticks.map(({ value, label }) => [
        svg("line", { class: "grid", x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
        svg("text", { x: LEFT - 4, y: y(value) + 4, "text-anchor": "end" }, label),
      ]),
      across.ticks.map(({ value, label }) => svg("text", { x: x(value), y: height - 5, "text-anchor": "middle" }, label)),
      draw(x, y),
    ),
  );
}

function band({ tag, units, value, low, high }, { sample, alarm, usual_samples: usual }) {
  const title = `${tag}${units ? ` (${units})` : ""}, by sample`;
  return panel(`tag ${tag}`, title, 170, [1, usual, ...sample], [...value, ...low, ...high], (x, y) => {
    const edge = (values) => values.map((each, at) => `${x(sample[at])},${y(each)}`);
    const line = (values) =>
      values.map((each, at) => (each == null ? "" : `${values[at - 1] == null ? "M" : "L"}${x(sample[at])},${y(each)}h0`)).join("");
    return [
      svg("polygon", { class: "band", points: [...edge(low), ...edge(high).reverse()].join(" ") }),
      svg("path", { d: line(value) }),
      alarm.includes(true) && svg("path", { class: "alarm", d: line(value.map((each, at) => (alarm[at] ? each : null))) }),
    ];
  });
}

function scorePlot(trained, ended, latest) {
  const isRunning = ({ batch }) => latest?.running && batch === latest.batch;
  const dots = [
    ...trained.map((each) => ({ ...each, kind: "trained" })),
    ...ended.filter((each) => each.scores && !isRunning(each)).map((each) => ({ ...each, kind: each.verdict })),
    ...(latest?.running ? [{ ...latest, kind: "running" }] : []),
  ];
  const [xs, ys] = [0, 1].map((axis) => [-3, 3, ...dots.map(({ scores }) => scores[axis])]);
  return panel("scores", "Batch scores", 220, xs, ys, (x, y) =>
    dots.map(({ batch, kind, scores }) => {
      const look = ["abnormal", "overlong"].includes(kind) ? "alarm" : kind;
      const place = { cx: x(scores[0]), cy: y(scores[1]), r: kind === "trained" ? 2 : 4 };
      return svg("circle", { class: look, ...place }, svg("title", {}, `${batch}: ${kind}`));
    }),
  );
}
