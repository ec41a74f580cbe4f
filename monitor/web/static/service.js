// The plant at a glance, and the daemon's own health.

import { html } from "./dom.js";
import { facts, heading, mark } from "./parts.js";
import { CONDITIONS, count, tally, whole } from "./words.js";

// Seconds of lag that are worth a warning.
const BEHIND = 10;

const lostInputs = ({ inputs }) => Object.keys(inputs).filter((name) => !inputs[name]);
const inputTrouble = (service, name) => service.input_problems[name] ?? "no sender is connected";

export function summary({ conditions, unacknowledged, service }) {
  const total = Object.values(conditions).reduce((sum, many) => sum + many, 0);
  if (conditions.normal === total && !lostInputs(service).length) return `${count(total, "unit")}, all normal`;
  const present = Object.keys(CONDITIONS).filter((name) => conditions[name]);
  return [
    present.map((name) => mark(name, `${whole(conditions[name])} ${CONDITIONS[name]}`)),
    unacknowledged > 0 && html("b", {}, `${count(unacknowledged, "alarm")} not acknowledged`),
  ];
}

export function title({ conditions, service }) {
  const troubled = (conditions.alarm ?? 0) + (conditions.unwatched ?? 0) + (conditions.stale ?? 0);
  return `${troubled ? `(${troubled}) ` : ""}${service.blind ? "No input · " : ""}pcamon`;
}

export function problems({ service }) {
  const outcome = service.blind ? "No unit is getting samples." : "Units that it feeds get no samples.";
  return [
    ...lostInputs(service).map((name) => [html("b", {}, `Input ${name} is down: `), `${inputTrouble(service, name)}. ${outcome}`]),
    service.journal_problem && `Events may not be saved: ${service.journal_problem}`,
    service.journal_lost > 0 && `The journal has lost ${count(service.journal_lost, "event")}. The log says why.`,
    service.reload_problem && `The last reload failed, so the old config goes on: ${service.reload_problem}`,
    service.lag > BEHIND && `Scoring has been behind its input for ${Math.round(service.lag)} s.`,
    ...service.outputs.map(({ name, problem }) => problem && `Output ${name} cannot deliver: ${problem}.`),
    ...service.outputs.flatMap(({ name, lost }) =>
      Object.entries(lost).map(([why, n]) => n > 0 && `Output ${name} has lost ${count(n, "event")} (${why}).`),
    ),
  ].map((text) => text && html("p", { class: "card unwatched" }, text));
}

export function service({ service }) {
  return [
    heading("Service"),
    facts([
      ...Object.entries(service.inputs).map(([name, up]) => [
        "Input",
        `${name}, ${up ? "connected" : inputTrouble(service, name)}`,
      ]),
      ...service.outputs.map(({ name, problem, delivered }) => [
        "Output",
        `${name}, ${problem ? "failing" : "working"}, ${count(delivered, "event")} delivered`,
      ]),
      ["Messages rejected", tally(service.rejected)],
      ["Reloads", tally(service.reloads)],
      ["Journal", service.journal_problem ? "failing" : "healthy"],
    ]),
  ];
}
