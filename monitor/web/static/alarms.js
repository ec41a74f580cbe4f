// A card for each alarm that is not normal. Those that nobody has acknowledged come first.

import { acknowledgeAll, act } from "./actions.js";
import { link } from "./address.js";
import { lengthen } from "./daemon.js";
import { html } from "./dom.js";
import { button, buttons, heading, mark, more, quiet, row, table, unitLink } from "./parts.js";
import { viewOf } from "./span.js";
import { ALARMS, ago, alarmName, amount, deviation, moment, number, percent, resemblance, some, statisticName, tally, whole } from "./words.js";

const MAX_SUSPECTS = 8;

export function alarms(status, find) {
  const { unacknowledged = 0, acknowledged = 0, shelved = 0 } = status.alarms_found;
  const found = unacknowledged + acknowledged + shelved;
  if (!found) return [heading("Alarms"), quiet(find ? "None in the units found." : "None.")];
  return [
    html(
      "div",
      { class: "bar" },
      heading("Alarms ", html("small", {}, tally({ "not acknowledged": unacknowledged, acknowledged, shelved }))),
      unacknowledged > 1 && button(`Acknowledge all ${whole(unacknowledged)}`, () => acknowledgeAll(find), "all"),
    ),
    status.alarms.map((each) => card(each, status.now)),
    more(status.alarms.length, found, lengthen("alarms")),
  ];
}

function card({ event, condition, unit, suspects_now }, now) {
  const times = [
    event.onset && event.onset !== event.since && `Began ${moment(event.onset)}`,
    event.since && `Raised ${moment(event.since)}`,
  ];
  const notes = [stateOf(event), `${event.priority} priority`, event.active && !unit.stale && event.severity];
  return html(
    "article",
    { class: `card ${condition} ${event.state}`, "data-key": JSON.stringify([event.unit, event.alarm]) },
    html(
      "div",
      {},
      html("h3", {}, unitLink(event.unit), " ", mark(condition, alarmName(event.alarm))),
      html("p", { class: "headline" }, headline(event)),
      event.fault && html("p", { class: "fault" }, resemblance(event)),
      event.fault_note && html("p", { class: "fault-note" }, `Note on that fault: ${event.fault_note}`),
      event.active && ALARMS[event.alarm] && html("p", {}, ALARMS[event.alarm]),
      unit.stale && html("p", { class: "chosen" }, `Last sample: ${ago(now - unit.last)}. The present state is not known.`),
      quiet(times.filter(Boolean).map((text, at) => [at > 0 && " · ", html("span", { class: "whole" }, text)])),
      quiet(notes.filter(Boolean).join(" · ")),
    ),
    html("div", {}, suspects(event, suspects_now)),
    buttons(
      html("a", { class: "button", href: link(viewOf([event])) }, "Trend"),
      event.state.endsWith("unacknowledged") && button("Acknowledge", () => act("ack", event)),
      event.state === "acknowledged" && button("Verdict", () => act("verdict", event)),
      event.alarm === "drift" && event.active && button("Accept", () => act("accept", event)),
      event.state === "shelved" ? button("Unshelve", () => act("unshelve", event)) : button("Shelve", () => act("shelve", event)),
    ),
  );
}

// An event tells of the moment when it was made, so never in the present tense.
function headline({ alarm, active, message, suspects, statistics }) {
  if (!active) return `Ended: ${message}.`;
  if (!suspects.length || !["process", "drift"].includes(alarm)) return `At the alarm: ${message}.`;
  const named = alarm === "drift" ? suspects.slice(0, 3) : suspects.slice(0, 1);
  const ratios = Object.entries(statistics).map(([name, { value, limit }]) => [name, value / limit]);
  const [worst, ratio] = ratios.sort((a, b) => b[1] - a[1])[0] ?? [];
  const evidence = worst ? `, and ${statisticName(worst)} was ${number(ratio, 3)} times its limit` : "";
  return `${some(named.map((suspect) => deviation(suspect, "was")))}${evidence}.`;
}

function stateOf({ state, by, reason, until, verdict, named_fault }) {
  const why = reason ? ` (${reason})` : "";
  return {
    unacknowledged: "not acknowledged",
    acknowledged: `acknowledged by ${by}${verdict ? ` as ${verdict}` : ""}${named_fault ? `, named “${named_fault}”` : ""}${why}`,
    shelved: `shelved by ${by} until ${until && moment(until)}${why}`,
    "returned-unacknowledged": "over, not yet acknowledged",
  }[state];
}

// `present` is there only while the last sample speaks for the present.
function suspects(event, present) {
  if (present?.length === 0) return quiet("The last sample has no suspect. The alarm clears once that has lasted.");
  const list = (present?.toSorted((a, b) => b.share - a.share) ?? event.suspects).slice(0, MAX_SUSPECTS);
  if (!list.length) return null;
  const shares = list.some(({ share }) => share != null);
  const rows = list.map(({ tag, value, expected, units, share }) =>
    row(tag, [tag, value == null ? "no reading" : amount(value, units), amount(expected, units), ...(shares ? [percent(share)] : [])]),
  );
  return [
    table([present ? "Suspect now" : "At the alarm", "Value", "Expected", ...(shares ? ["Share"] : [])], rows),
    shares && html("small", {}, "Share: how much of the trouble this tag explains."),
  ];
}
