// One unit's charts, stacked on one axis of time: its tags, then its statistics.

import { linearScale, ratioScale } from "./axes.js";
import { chart } from "./chart.js";
import { html } from "./dom.js";
import { quiet } from "./parts.js";
import { STATISTICS, amount, moment, number, some, statisticName } from "./words.js";

const [TAG_HEIGHT, STATISTIC_HEIGHT] = [110, 56];

// `brief` gives only the worst statistic, for a view of several units. `drop` takes a tag out of the view.
export function figures(frame, { unit, data, tags, unknown }, brief, drop) {
  const times = data.time;
  const notes = [
    unknown.length > 0 && quiet(`${unit.name} has no tag named ${some(unknown)}.`),
    unit.new_levels.length > 0 && quiet(`These charts compare with the levels of training, not with the new level of ${some(unit.new_levels)}.`),
  ];
  if (!times.length) return [notes, quiet(`The history has no samples from ${moment(frame.from)} to ${moment(frame.to)}.`)];

  const at = frame.cursor == null ? times.length - 1 : nearest(times, frame.cursor);
  const statistics = Object.entries(data.statistics);
  const plots = [
    ...tags.map((tag) => tagPlot(tag, data.tags[tag], unit.tag_units[tag], at, drop)),
    ...(brief ? [worstPlot(statistics, times, at)] : statistics.map(([name, series]) => statisticPlot(name, series, at))),
  ];
  const shared = { ...frame, cursor: frame.cursor == null ? null : times[at] };
  const breaks = new Set(data.gaps.map(([, end]) => times.findIndex((time) => time >= end)));
  const stops = spells(times, data.stopped);
  const remarks = [
    `Readings of ${moment(times[at])}.`,
    data.samples > times.length && "Thinned, with peaks kept: zoom in for every sample.",
    stops.length > 0 && "Shaded: the unit was stopped.",
  ];
  return [
    notes,
    html("p", { class: "quiet read-at" }, remarks.filter(Boolean).join(" ")),
    plots.map(({ key, caption, reading, over, ...plot }, position) =>
      html(
        "figure",
        { "data-key": key, class: over && unit.condition === "alarm" && !unit.stale ? "alarm" : "" },
        html("figcaption", {}, caption, html("span", { class: "reading" }, reading)),
        chart(shared, { ...plot, times, breaks, stops, labelled: !position, axis: [tags.length, plots.length].includes(position + 1) }),
      ),
    ),
  ];
}

function tagPlot(tag, { value, expected }, units, at, drop) {
  const modelled = expected?.some((each) => each != null);
  const remove = html("button", { type: "button", "aria-label": `Remove ${tag}`, onclick: () => drop(tag) }, "×");
  return {
    key: `tag ${tag}`,
    label: `${tag} against its expected value`,
    caption: [html("b", {}, tag), html("small", {}, [units, modelled && "dashed: expected"].filter(Boolean).join(" · ")), remove],
    reading: amount(value[at], units) + (modelled ? `, expected ${amount(expected[at], units)}` : ""),
    height: TAG_HEIGHT,
    scale: linearScale([...value, ...(expected ?? [])]),
    lines: [...(modelled ? [{ values: expected, kind: "expected" }] : []), { values: value, kind: "value" }],
  };
}

const ratiosOf = ({ value, limit }) => value.map((each, at) => (each == null || !limit[at] ? null : each / limit[at]));

function ratioPlot(name, meaning, ratios, reading) {
  return {
    key: `statistic ${name}`,
    label: `${name} as a multiple of its limit`,
    caption: [html("b", {}, name), html("small", {}, meaning)],
    reading,
    over: ratios.at(-1) > 1,
    height: STATISTIC_HEIGHT,
    scale: ratioScale(ratios),
    lines: [{ values: ratios, kind: "value" }],
  };
}

function statisticPlot(name, series, at) {
  const reading = `${number(series.value[at], 3)}, limit ${number(series.limit[at], 3)}`;
  return ratioPlot(statisticName(name), STATISTICS[name], ratiosOf(series), reading);
}

function worstPlot(statistics, times, at) {
  const each = statistics.map(([, series]) => ratiosOf(series));
  const ratios = times.map((_, row) => Math.max(...each.map((it) => it[row] ?? -1))).map((it) => (it < 0 ? null : it));
  return ratioPlot("Worst statistic", "as a multiple of its limit", ratios, `${number(ratios[at], 3)}×`);
}

const nearest = (times, time) =>
  times.reduce((best, each, at) => (Math.abs(each - time) < Math.abs(times[best] - time) ? at : best), 0);

// The spans of time in which `flags` hold, each up to the next sample.
function spells(times, flags) {
  const starts = times.filter((_, at) => flags[at] && !flags[at - 1]);
  const ends = times.filter((_, at) => !flags[at] && flags[at - 1]);
  return starts.map((start, at) => [start, ends[at] ?? times.at(-1)]);
}
