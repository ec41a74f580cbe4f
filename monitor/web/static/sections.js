// Each part of the page, from the daemon's answer.

import { chart } from "./chart.js";
import { html } from "./dom.js";
import { CONDITIONS, alarmName, count, moment, number, percent } from "./words.js";

const MAX_NAMED = 8;
// Seconds of lag that are worth a warning.
const BEHIND = 10;

const heading = (...text) => html("h2", {}, text);
const quiet = (text) => html("p", { class: "quiet" }, text);
const cells = (tag, row) => html("tr", {}, row.map((cell) => html(tag, {}, cell)));
const table = (head, rows) =>
  html("table", {}, html("thead", {}, cells("th", head)), html("tbody", {}, rows.map((row) => cells("td", row))));
const facts = (pairs) =>
  html("dl", {}, pairs.filter(([, text]) => text).map(([term, text]) => [html("dt", {}, term), html("dd", {}, text)]));
const mark = (condition, text = CONDITIONS[condition]) => html("span", { class: `mark ${condition}` }, text);
const unitLink = (name) => html("a", { href: `#${new URLSearchParams({ unit: name })}` }, name);
const some = (names) =>
  names.slice(0, MAX_NAMED).join(", ") + (names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "");
const tally = (counts) =>
  Object.entries(counts).filter(([, amount]) => amount).map(([name, amount]) => `${amount} ${name}`).join(", ");
const more = (list, shown, found) =>
  shown < found && html("button", { "data-more": list }, `Show more (${shown} of ${found.toLocaleString("en")})`);

export function summary({ conditions }) {
  const total = Object.values(conditions).reduce((sum, amount) => sum + amount, 0);
  if (conditions.normal === total) return `${count(total, "unit")}, all normal`;
  const present = Object.keys(CONDITIONS).filter((name) => conditions[name]);
  return present.map((name) => mark(name, `${conditions[name].toLocaleString("en")} ${CONDITIONS[name]}`));
}

export function problems({ service }) {
  return [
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

export function alarms(status, filtered) {
  if (!status.alarms_found) return [heading("Alarms"), quiet(filtered ? "None in the units found." : "None.")];
  return [heading("Alarms"), status.alarms.map(card), more("alarms", status.alarms.length, status.alarms_found)];
}

function card({ event, condition, suspects }) {
  const button = (action, text) =>
    html("button", { "data-action": action, "data-unit": event.unit, "data-alarm": event.alarm }, text);
  const state = {
    acknowledged: `acknowledged by ${event.by}`,
    shelved: `shelved by ${event.by} until ${event.until && moment(event.until)}`,
    "returned-unacknowledged": "over, not yet acknowledged",
  }[event.state];
  const notes = [
    state ? state + (event.reason ? ` (${event.reason})` : "") : event.state,
    `${event.priority} priority`,
    event.active && event.severity,
  ];
  return html(
    "article",
    { class: `card ${condition} ${event.state}` },
    html(
      "div",
      {},
      html("h3", {}, unitLink(event.unit), " ", mark(condition, alarmName(event.alarm))),
      html("p", {}, event.message),
      event.since && quiet(`Raised ${moment(event.since)}`),
      quiet(notes.filter(Boolean).join(" · ")),
    ),
    html("div", {}, suspects.length > 0 && suspectTable(suspects, event.active && event.alarm === "process")),
    html(
      "div",
      { class: "buttons" },
      event.state.endsWith("unacknowledged") && button("ack", "Acknowledge"),
      event.state === "shelved" ? button("unshelve", "Unshelve") : button("shelve", "Shelve"),
    ),
  );
}

function suspectTable(suspects, live) {
  const amount = (value, units) => (value == null ? "" : `${number(value)} ${units ?? ""}`.trim());
  return table(
    [live ? "Suspect now" : "Suspect", "Value", "Expected", "Share"],
    suspects.slice(0, MAX_NAMED).map((s) => [s.tag, amount(s.value, s.units), amount(s.expected, s.units), percent(s.share)]),
  );
}

export function units(status) {
  if (!status.units_found) return [heading("Units"), quiet("No unit has that in its name.")];
  const rows = status.units.map(({ name, condition, ratio }) => [
    name === status.unit?.name ? html("b", {}, unitLink(name)) : unitLink(name),
    mark(condition),
    ratio == null || condition === "unwatched" ? "" : `${number(ratio, 2)}×`,
  ]);
  return [heading("Units"), table(["Unit", "State", "Of limit"], rows), more("units", rows.length, status.units_found)];
}

export function unit({ unit, now }) {
  if (!unit) return [];
  const { latest, model, trend } = unit;
  const charts = Object.entries(trend.ratios).map(([name, ratios]) =>
    chart(name, trend.times, ratios, latest?.statistics[name], now, unit.condition === "alarm"),
  );
  const drift = Object.entries(unit.drift).map(([tag, away]) => `${tag} ${away > 0 ? "+" : ""}${away.toFixed(1)} σ`);
  const stream = tally({ ...unit.lost, restarts: unit.restarts });
  return [
    heading(unit.name, " ", mark(unit.condition)),
    unit.stopped && html("p", {}, "The unit is stopped, so its process alarm is suppressed by design."),
    html("div", { class: "charts" }, charts),
    facts([
      ["Charts", "the highest value in each second, as a multiple of the limit"],
      ["Last sample", latest ? `${moment(latest.time)}, quality ${latest.quality}` : "none yet"],
      ["Mode", latest?.mode],
      ...Object.entries(unit.faulty_tags).map(([fault, tags]) => [`Tags ${fault}`, some(tags)]),
      ...(latest?.estimates ?? []).map((estimate) => [`Estimate of ${estimate[0]}`, estimated(estimate)]),
      ["Samples", `${unit.samples.toLocaleString("en")} scored${stream && `; ${stream}`}`],
      ["Long term", drift.length > 0 && `${percent(unit.exceedance_rate, 1)} over a limit; drift ${drift.join(", ")}`],
      ["Model", `${model.id}, ${model.method}, trained ${moment(model.trained)}`],
    ]),
  ];
}

function estimated([, value, low, high, outside, bias]) {
  if (value == null) return "none";
  const caveat = outside ? "; its inputs are outside the applicability domain" : "";
  const correction = bias ? `, with a correction of ${number(bias)} from lab results` : "";
  return `${number(value)} (95%: ${number(low)} to ${number(high)})${correction}${caveat}`;
}

export function history(events, unitName, full) {
  const rows = events.toReversed().map((event) => {
    const acted = ["acknowledged", "shelved", "unshelved"].includes(event.event);
    const detail = acted ? [event.by, event.reason].filter(Boolean).join(": ") : event.message;
    return [moment(event.time), unitLink(event.unit), `${alarmName(event.alarm)} ${event.event}`, detail];
  });
  return [
    unitName ? heading(`History of ${unitName} `, html("a", { href: "#" }, "all units")) : heading("History"),
    rows.length ? table(["Time", "Unit", "Event", "Detail"], rows) : quiet("No events."),
    full && html("button", { "data-more": "events" }, "Show earlier"),
  ];
}

export function service({ service }) {
  return [
    heading("Service"),
    facts([
      ...Object.entries(service.inputs).map(([name, up]) => [
        "Input",
        `${name}, ${service.input_problems[name] ?? (up ? "connected" : "no peer")}`,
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
