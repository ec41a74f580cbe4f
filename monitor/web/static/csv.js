// What the charts show, as a file: every sample of it, with times in UTC.

import { ask } from "./daemon.js";
import { html } from "./dom.js";

const PATIENCE_MS = 20_000;

export async function download(panels, from, to) {
  const [head, rows] = [["time"], new Map()];
  for (const { name, tags } of panels) {
    const first = head.length;
    for await (const data of pieces(name, tags, from, to)) {
      const lines = linesAt(data.time, rows);
      for (const [column, values] of columnsOf(data)) {
        const title = panels.length > 1 ? `${name} ${column}` : column;
        if (!head.includes(title, first)) head.push(title);
        const at = head.indexOf(title, first);
        lines.forEach((cells, row) => (cells[at] = values[row]));
      }
    }
  }
  const lines = [...rows].sort(([a], [b]) => a - b).flatMap(([, same]) => same).map((cells) => head.map((_, at) => cells[at] ?? ""));
  // The byte order mark tells a spreadsheet that this is UTF-8.
  const text = `\ufeff${[head.map(quoted), ...lines].map((cells) => `${cells.join(",")}\r\n`).join("")}`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  html("a", { href, download: `${panels[0]?.name ?? "trend"}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Units share a line where their times agree. Samples of one unit never do, even under a coarse clock.
function linesAt(times, rows) {
  let repeats = 0;
  return times.map((time, at) => {
    repeats = time === times[at - 1] ? repeats + 1 : 0;
    if (!rows.has(time)) rows.set(time, []);
    return (rows.get(time)[repeats] ??= [new Date(Math.round(1000 * time)).toISOString()]);
  });
}

// The daemon thins a long span, so that is asked for in halves.
async function* pieces(unit, tag, from, to) {
  const data = await ask("api/trend", { unit, from, to, tag }, PATIENCE_MS);
  if (data.samples === data.time.length || to - from < 1e-3) return yield data;
  yield* pieces(unit, tag, from, (from + to) / 2);
  yield* pieces(unit, tag, (from + to) / 2, to);
}

const columnsOf = ({ tags, statistics }) => [
  ...Object.entries(tags).flatMap(([tag, { value, expected }]) => [[tag, value], [`${tag} expected`, expected]]),
  ...Object.entries(statistics).flatMap(([name, { value, limit }]) => [[name, value], [`${name} limit`, limit]]),
];

// A spreadsheet would run a name that starts like a formula.
const quoted = (name) => `"${name.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
