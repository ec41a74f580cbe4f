// Process alarms of one area that belong together, with their units in order of onset.

import { acknowledgeMany } from "./actions.js";
import { link } from "./address.js";
import { lengthen } from "./daemon.js";
import { html } from "./dom.js";
import { button, buttons, heading, mark, more, quiet, row, table, unitLink } from "./parts.js";
import { viewOf } from "./span.js";
import { duration, moment, seconds, some } from "./words.js";

// Units whose trends are shown together. The first ones say where it began.
const MAX_CHARTED = 8;
const STATES = {
  unacknowledged: "not acknowledged",
  acknowledged: "acknowledged",
  "returned-unacknowledged": "over, not yet acknowledged",
};

export function incidents({ incidents, incidents_found }) {
  if (!incidents_found) return [];
  return [heading("Incidents"), incidents.map(card), more(incidents.length, incidents_found, lengthen("incidents"))];
}

function card({ incident, waiting }) {
  const { id, area, onset, units, message, state, active, priority } = incident;
  const condition = active ? "alarm" : "attention";
  const rows = units.map((each, at) => {
    const after = seconds(each.onset) - seconds(onset);
    return row(each.unit, [
      [`${at + 1}. `, unitLink(each.unit), !each.active && html("small", {}, " over")],
      after > 0 ? `${duration(after)} later` : at ? "same time" : "first",
      html("span", { class: "names" }, some(each.suspects.map(({ tag }) => tag))),
    ]);
  });
  return html(
    "article",
    { class: `card ${condition} ${state}`, "data-key": id },
    html(
      "div",
      {},
      html("h3", {}, area, " ", mark(condition, "incident")),
      html("p", { class: "headline" }, `${message[0].toUpperCase()}${message.slice(1)}.`),
      quiet(`Began ${moment(onset)}`),
      quiet(`${STATES[state]} · ${priority} priority`),
    ),
    html("div", {}, table(["Unit", "Began", "Suspects"], rows)),
    buttons(
      html("a", { class: "button", href: link(viewOf(units.slice(0, MAX_CHARTED))) }, "Trend"),
      waiting.length > 0 && button("Acknowledge", () => acknowledgeMany(`incident in ${area}`, waiting)),
    ),
  );
}
