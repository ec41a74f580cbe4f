// One unit in full. Its charts are in trend.js.

import { act } from "./actions.js";
import { html } from "./dom.js";
import { button, facts, heading, mark } from "./parts.js";
import { SENSOR_FAULTS, ago, amount, count, moment, number, percent, some, tally, whole } from "./words.js";

export function unitHead({ unit, now }, asked) {
  if (!unit) {
    if (asked == null) return [];
    const back = html("a", { href: "#" }, "Show all units");
    return [heading("No such unit"), html("p", {}, `This daemon has no unit named “${asked}”. `, back)];
  }
  return [
    heading(unit.name, " ", mark(unit.condition)),
    unit.stale && html("p", { class: `card ${unit.condition === "waiting" ? "waiting" : "stale"}` }, html("b", {}, "These values are not current. "), lastSample(unit, now)),
    unit.stopped && unit.model.method !== "batch" && html("p", {}, "The unit is stopped, so its process alarm is suppressed by design."),
    unit.accepted && accepted(unit),
  ];
}

function lastSample({ last }, now) {
  const clock = last - now > 60 ? " Check the sender's clock." : "";
  return `The last sample is stamped ${moment(last)}, ${ago(now - last)}.${clock}`;
}

function accepted({ name, accepted }) {
  const levels = accepted.map(({ tag, value, expected, units }) =>
    expected == null ? `${tag} unsteady` : `${tag} at ${amount(value, units)} in place of ${amount(expected, units)}`,
  );
  return html(
    "div",
    { class: "bar card normal", id: "accepted" },
    html("p", {}, html("b", {}, "Accepted as normal: "), some(levels) || "the unit's unsteadiness", "."),
    button("Undo", () => act("unaccept", { unit: name, alarm: "drift" })),
  );
}

export function unitFacts({ unit, now }) {
  if (!unit) return [];
  const { latest, last, model } = unit;
  const drift = Object.entries(unit.drift).map(([tag, away]) => `${tag} ${away > 0 ? "+" : ""}${away.toFixed(1)} σ`);
  const stream = tally({ ...unit.lost, restarts: unit.restarts });
  const ofSample = (text) => text && (unit.stale ? html("span", { class: "old" }, `${text}, as of ${ago(now - last)}`) : text);
  return facts([
    ["Last sample", last == null ? "none yet" : `${moment(last)}, ${ago(now - last)}${latest ? `, quality ${latest.quality}` : ""}`],
    ["Mode", ofSample(latest?.mode)],
    ...Object.entries(unit.faulty_tags).map(([fault, tags]) => [SENSOR_FAULTS[fault], some(tags)]),
    ...(latest?.estimates ?? []).map((estimate) => [`Estimate of ${estimate[0]}`, ofSample(estimated(estimate))]),
    ["Alarm load", alarmLoad(unit.load)],
    ["Samples", `${whole(unit.samples)} scored${stream && `; ${stream}`}`],
    ["Long term", drift.length > 0 && `${percent(unit.exceedance_rate, 1)} over a limit; furthest from training: ${drift.join(", ")}`],
    ["Model", `${model.id}, ${model.method}, trained ${moment(model.trained)}`],
  ]);
}

function alarmLoad(load) {
  const judged = load.false + load.real;
  const verdicts = judged ? `${percent(load.false_share)} false, of ${whole(judged)} with a verdict` : "none has a verdict";
  return `${count(load.last_day, "alarm")} in the last day, ${whole(load.last_30_days)} in 30 days; ${verdicts}`;
}

function estimated([, value, low, high, outside, bias]) {
  if (value == null) return "none";
  const caveat = outside ? "; its inputs are outside the applicability domain" : "";
  const correction = bias ? `, with a correction of ${number(bias)} from lab results` : "";
  return `${number(value)} (95%: ${number(low)} to ${number(high)})${correction}${caveat}`;
}
