// The list of units, the worst first.

import { lengthen } from "./daemon.js";
import { html } from "./dom.js";
import { heading, mark, more, quiet, row, table, unitLink } from "./parts.js";
import { ago, number, percent, whole } from "./words.js";

export function units(status) {
  if (!status.units_found) return [heading("Units"), quiet("No unit has that in its name.")];
  const rows = status.units.map(({ name, condition, ratio, last, stale, load }) =>
    row(name, [
      html("span", { class: name === status.unit?.name ? "chosen" : "" }, unitLink(name)),
      [mark(condition), last != null && html("small", { class: stale ? "age chosen" : "age" }, ago(status.now - last))],
      ratio == null ? "" : `${number(ratio, 2)}×`,
      [whole(load.last_day), load.false_share != null && html("small", {}, ` (${percent(load.false_share)} false)`)],
    ]),
  );
  return [
    heading("Units"),
    table(["Unit", "State, last sample", "Of limit", "Alarms"], rows),
    more(rows.length, status.units_found, lengthen("units")),
    html("small", { class: "legend" }, "Of limit: the worst statistic; over 1× is abnormal. Alarms: in the last day, and the share judged false."),
  ];
}
