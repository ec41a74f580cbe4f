// The journal, the newest first, with the daemon's own starts and stops.

import { act } from "./actions.js";
import { link } from "./address.js";
import { Refusal, ask, askAgain, lengthen, limits } from "./daemon.js";
import { byId, html, show } from "./dom.js";
import { button, heading, quiet, row, table, unitLink } from "./parts.js";
import { onsetOf, viewOf } from "./span.js";
import { alarmName, moment, resemblance, seconds, spaced } from "./words.js";

const OTHER_KINDS = { operation: "unit's stops and starts", model: "changes of model", faults: "episodes of faults kept", daemon: "pcamon's stops and starts" };
const ACTED = ["acknowledged", "shelved", "unshelved", "accepted"];

// A slow search of a long journal is repeated only after this many times as long as it took.
const REST = 10;

const form = byId("filters");
let asked, restUntil, shownUnit;

export async function followHistory({ kinds }, unit) {
  const { kind, from, to } = form.elements;
  const options = [["", "all kinds"], ...kinds.map((name) => [name, spaced(name)]), ...Object.entries(OTHER_KINDS)];
  show("kinds", options.map(([value, text]) => html("option", { value, "data-key": value }, text)));
  // The filter follows the unit that is chosen, until the user types another.
  if (unit !== shownUnit) form.elements.unit.value = (shownUnit = unit) ?? "";

  const name = form.elements.unit.value || null;
  const [start, end] = [from, to].map(({ value }) => (value ? seconds(value) : null));
  const query = { newest: 1, limit: limits.events, unit: name, kind: kind.value || null, from: start, to: end, daemon: !kind.value };
  const key = JSON.stringify(query);
  const began = performance.now();
  if (asked === key && began < restUntil) return;
  [asked, restUntil] = [key, Infinity];
  const body = await ask("api/events", query).then(
    (events) => list(events, query),
    (error) => quiet(`The history cannot be shown: ${error instanceof Refusal ? error.message : "the daemon did not answer"}.`),
  );
  if (asked !== key) return;
  restUntil = began + REST * (performance.now() - began);
  show("history-head", heading(name ? `History of ${name}` : "History"));
  show("events", body);
}

function list(events, { limit, unit, kind, from, to }) {
  if (!events.length) return quiet(unit || kind || from || to ? "No event matches." : "No events.");
  const latest = new Map(events.map((event) => [JSON.stringify([event.unit, event.alarm]), event]));
  // Until it next rises, an alarm that is over can still be given a verdict.
  const open = new Set([...latest.values()].filter(({ state, since }) => state === "normal" && since && to == null));
  const rows = events.toReversed().map((event) =>
    row(`${event.id} ${event.time}`, [
      moment(event.time),
      event.unit && unitLink(event.unit),
      event.since ? html("a", { href: trendOf(event) }, what(event)) : what(event),
      [detail(event) !== what(event) && detail(event), open.has(event) && [" ", button("Verdict", () => act("verdict", event))]],
    ]),
  );
  return [table(["Time", "Unit", "Event", "Detail"], rows), events.length === limit && button("Show earlier", lengthen("events"), "more")];
}

// An alarm that has ended is shown up to a little after its end, so that it does not shrink to a speck.
function trendOf(event) {
  const end = seconds(event.time);
  const ended = event.event === "cleared" && end > onsetOf(event);
  return link({ ...viewOf([event]), to: ended ? end + (end - onsetOf(event)) / 3 : null });
}

function what({ alarm, event, state, active }) {
  if (state === "shelved" && event === "updated") return `${alarmName(alarm)} ${active ? "active" : "over"} while shelved`;
  if (alarm === "daemon") return `pcamon ${event}`;
  return `${alarm === "operation" ? "unit" : alarmName(alarm)} ${event}`;
}

function detail({ event, state, active, by, reason, until, verdict, message, fault, fault_similarity, named_fault }) {
  if (event === "updated" && fault) return `${message}. ${resemblance({ fault, fault_similarity })}`;
  if (!ACTED.includes(event)) return message + (by && state !== "shelved" ? `; acceptance undone by ${by}` : "");
  const parts = [
    by && `by ${by}`,
    event === "acknowledged" && verdict && `as a ${verdict} alarm`,
    event === "acknowledged" && named_fault && `named “${named_fault}”`,
    event === "shelved" && `until ${moment(until)}`,
  ];
  const outcome = event === "unshelved" && active ? "; the alarm is still active" : "";
  return [parts.filter(Boolean).join(" "), reason].filter(Boolean).join(": ") + outcome;
}

form.oninput = askAgain;
form.onsubmit = (event) => event.preventDefault();
// The fields are emptied only after this event.
form.onreset = () => setTimeout(askAgain);
