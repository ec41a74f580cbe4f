// Tags against their expected values, and the statistics, from the daemon's history.

import { currentView, go, link } from "./address.js";
import { LEFT, RIGHT } from "./chart.js";
import { download } from "./csv.js";
import { Refusal, ask } from "./daemon.js";
import { byId, html, show } from "./dom.js";
import { figures } from "./figures.js";
import { quiet } from "./parts.js";
import { onsetOf, spanOf, tagsOf } from "./span.js";
import { alarmName, moment, seconds } from "./words.js";

const PATIENCE_MS = 20_000;
// History is asked for again when the unit has news, or is this old, but never takes over a tenth of the time.
const [MAX_AGE_MS, REST] = [10_000, 10];
const [MIN_DRAG_PIXELS, MIN_SPAN, MAX_MARKS] = [8, 2, 200];
const MARKED = ["raised", "cleared", "acknowledged", "shelved", "unshelved", "accepted"];

const form = byId("range");
// `wanted` is the view with nothing left open; `loaded` is one with its data, which is what is drawn.
let wanted, loaded, loading, cursor, dragFrom;

export function followTrend({ unit, now }) {
  byId("trend").hidden = !unit;
  if (!unit) return void (wanted = loaded = null);
  const view = currentView();
  const [first, ...others] = view.units;
  const tags = first?.tags ?? tagsOf([...unit.alarms.flatMap(({ suspects }) => suspects), ...(unit.accepted ?? [])]);
  const units = [{ name: unit.name, tags }, ...others];
  const news = JSON.stringify([Math.min(unit.last, view.to ?? Infinity), unit.alarms.map(({ time, state }) => [time, state])]);
  wanted = { view, units, unit, ...spanOf(view, unit, now), news, key: link({ ...view, units }) };
  show("tags", unit.tags.map((tag) => html("option", { value: tag })));
  // Another unit's charts never stand under this one's name.
  if (loaded?.unit.name !== unit.name) loaded = null;
  draw();
  if (!document.hidden && isDue()) load(wanted);
}

function isDue() {
  if (loading) return loading.key !== wanted.key;
  if (loaded?.key !== wanted.key) return true;
  const following = wanted.view.to == null;
  const age = performance.now() - loaded.at;
  return age > REST * loaded.took && (loaded.news !== wanted.news || loaded.failed || (following && age > MAX_AGE_MS));
}

async function load(asked) {
  loading = asked;
  const began = performance.now();
  const panels = await Promise.all(asked.units.map((unit) => panelOf(unit, asked)));
  if (loading !== asked) return;
  loading = null;
  if (wanted?.key !== asked.key) return;
  const at = performance.now();
  loaded = { ...asked, panels, at, took: at - began, failed: panels.some(({ problem }) => problem) };
  for (const name of ["from", "to"]) {
    const field = form.elements[name];
    if (!field.dataset.edited && field !== document.activeElement) field.value = moment(asked[name]).replace(" ", "T");
  }
  draw();
}

async function panelOf({ name, tags }, { unit: shown, view, from, to }) {
  try {
    const unit = name === shown.name ? shown : (await ask("api/status", { unit: name, units: 1, alarms: 1 })).unit;
    if (!unit) throw new Refusal(`this daemon has no unit named “${name}”`);
    // A link may outlast a tag.
    const known = (tags ?? []).filter((tag) => unit.tags.includes(tag));
    const [data, events] = await Promise.all([
      ask("api/trend", { unit: name, from, to, tag: known }, PATIENCE_MS),
      ask("api/events", { unit: name, from, to: view.to, newest: 1, limit: MAX_MARKS }, PATIENCE_MS),
    ]);
    return { name, unit, data, tags: known, unknown: (tags ?? []).filter((tag) => !known.includes(tag)), events };
  } catch (error) {
    return { name, problem: error instanceof Refusal ? error.message : "the daemon did not answer" };
  }
}

// Operators act by the daemon's clock. Where the samples' is behind, as in a replay, their marks go at the end.
function marksOf({ events, unit }, onset, end) {
  const alarms = events.filter(({ event }) => MARKED.includes(event));
  const dated = [...alarms, ...unit.alarms].filter((event) => event.onset).map(onsetOf);
  const label = ({ alarm, event, by }) => (by && event !== "raised" ? `${event} by ${by}` : `${alarmName(alarm)} ${event}`);
  return [
    ...[...new Set([...dated, onset ?? []].flat())].map((time) => ({ time, label: "onset", kind: "onset" })),
    ...alarms.map((event) => ({
      time: event.by ? Math.min(seconds(event.time), end) : seconds(event.time),
      label: label(event) + (seconds(event.time) > end ? ", later" : ""),
      kind: event.event === "raised" && ["process", "drift"].includes(event.alarm) ? "alarm" : "",
    })),
  ];
}

function draw() {
  if (!wanted) return;
  form.elements.live.hidden = wanted.view.to == null;
  if (!loaded) return show("charts", quiet("Reading the history…"));
  const { from, to, panels, view } = loaded;
  const selection = dragFrom != null && cursor != null && [dragFrom, cursor].sort((a, b) => a - b);
  const frame = { from, to, width: byId("charts").clientWidth, cursor, selection };
  const several = panels.length > 1;
  show(
    "charts",
    panels.map((panel, at) => {
      const drop = (tag) => retag(at, (tags) => tags.filter((each) => each !== tag));
      // The shown unit's state is newer than its history.
      const unit = at ? panel.unit : wanted.unit;
      return html(
        "div",
        { "data-key": panel.name },
        several && html("h3", {}, `${at + 1}. ${panel.name}`),
        panel.problem
          ? quiet(`There is no trend: ${panel.problem}.`)
          : figures({ ...frame, marks: marksOf(panel, at ? null : view.onset, to) }, { ...panel, unit }, several, drop),
      );
    }),
  );
}

// From a change on, the tags stay as they are, whatever alarms come and go.
const change = (changes) => go({ ...wanted.view, units: wanted.units, ...changes });

const retag = (position, edit) =>
  change({ units: wanted.units.map((unit, at) => (at === position ? { ...unit, tags: edit(unit.tags ?? []) } : unit)) });

// By shares of the present span.
function stretch(before, after) {
  const { from, to } = wanted;
  const span = Math.max(to - from, 2 * MIN_SPAN);
  const following = wanted.view.to == null && !after;
  change({ from: Math.max(from + before * span, 0), to: following ? null : to + after * span });
}

function timeAt({ clientX }) {
  const { left, width } = byId("charts").getBoundingClientRect();
  const share = Math.min(Math.max((clientX - left - LEFT) / (width - LEFT - RIGHT), 0), 1);
  return loaded.from + share * (loaded.to - loaded.from);
}

function leave() {
  cursor = dragFrom = null;
  draw();
}

const onPlot = (event) => loaded && event.target.closest("svg");

Object.assign(byId("charts"), {
  onpointerdown(event) {
    if (!onPlot(event) || event.button) return;
    cursor = dragFrom = timeAt(event);
    byId("charts").setPointerCapture(event.pointerId);
    draw();
  },
  onpointermove(event) {
    if (!loaded || (dragFrom == null && !onPlot(event))) return;
    cursor = timeAt(event);
    draw();
  },
  onpointerup(event) {
    if (dragFrom == null || !loaded) return;
    const [from, to] = [dragFrom, timeAt(event)].sort((a, b) => a - b);
    const pixels = ((to - from) / (loaded.to - loaded.from)) * byId("charts").clientWidth;
    dragFrom = null;
    if (pixels >= MIN_DRAG_PIXELS) change({ from, to: Math.max(to, from + MIN_SPAN) });
    draw();
  },
  // A finger leaves as soon as it is lifted, and its reading should stay.
  onpointerleave: (event) => event.pointerType === "touch" || leave(),
  onpointercancel: leave,
});

const CONTROLS = {
  earlier: () => stretch(-0.5, -0.5),
  later: () => stretch(0.5, 0.5),
  closer: () => stretch(0.25, -0.25),
  wider: () => stretch(-0.5, wanted.view.to == null ? 0 : 0.5),
  live: () => change({ from: wanted.from, to: null }),
  csv: save,
  share,
};
for (const [name, onclick] of Object.entries(CONTROLS)) form.elements[name].onclick = onclick;

async function save() {
  form.elements.csv.disabled = true;
  try {
    await download(loaded.panels.filter(({ data }) => data), loaded.from, loaded.to);
    show("trend-note");
  } catch (error) {
    show("trend-note", `There is no file: ${error instanceof Refusal ? error.message : "the daemon did not answer"}.`);
  }
  form.elements.csv.disabled = false;
}

async function share() {
  const { view, units, from, to } = wanted;
  const url = new URL(link({ onset: view.onset, units, from, to }), location.href).href;
  // Only a page on HTTPS or loopback may write to the clipboard.
  const copied = await navigator.clipboard?.writeText(url).then(() => true, () => false);
  show("trend-note", copied ? "Copied: " : "Copy this link: ", html("a", { href: url }, url));
}

form.elements.last.onchange = ({ target }) => {
  change({ last: Number(target.value), from: null, to: null });
  target.value = "";
};

for (const name of ["from", "to"]) {
  form.elements[name].oninput = ({ target }) => {
    target.dataset.edited = "yes";
    form.elements.to.setCustomValidity("");
  };
}

form.onsubmit = (event) => {
  event.preventDefault();
  const fields = [form.elements.from, form.elements.to];
  const [from, to] = fields.map(({ value }) => seconds(value));
  form.elements.to.setCustomValidity(to > from ? "" : "This must be later than the start.");
  if (!form.reportValidity()) return;
  for (const field of fields) delete field.dataset.edited;
  change({ from, to });
};

byId("add-tag").onsubmit = (event) => {
  event.preventDefault();
  const field = event.target.elements.tag;
  const { tags, name } = wanted.unit;
  const typed = field.value.trim();
  const tag = tags.includes(field.value) ? field.value : tags.find((each) => each.toLowerCase() === typed.toLowerCase());
  show("trend-note", tag == null && `${name} has no tag named “${typed}”.`);
  if (tag == null) return;
  field.value = "";
  retag(0, (chosen) => [...new Set([...chosen, tag])]);
};

addEventListener("hashchange", () => show("trend-note"));
addEventListener("resize", draw);
