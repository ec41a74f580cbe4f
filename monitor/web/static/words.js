// Numbers, times and names as operators read them.

const MAX_NAMED = 8;
const SPANS = [[365.25 * 86400, "years"], [30.44 * 86400, "months"], [86400, "days"], [3600, "h"], [60, "min"]];

export const number = (value, digits = 5) => (value == null ? "–" : String(Number(value.toPrecision(digits))));

export const amount = (value, units, digits) => (value == null ? "–" : `${number(value, digits)} ${units ?? ""}`.trim());

export const percent = (share, digits = 0) => (share == null ? "" : `${(100 * share).toFixed(digits)}%`);

export const whole = (value) => value.toLocaleString("en");

export const count = (many, noun) => `${whole(many)} ${noun}${many === 1 ? "" : "s"}`;

export const some = (names) =>
  names.slice(0, MAX_NAMED).join(", ") + (names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "");

export const tally = (counts) =>
  Object.entries(counts).filter(([, many]) => many).map(([name, many]) => `${whole(many)} ${name}`).join(", ");

// Takes epoch seconds or RFC 3339.
export const seconds = (time) => (typeof time === "number" ? time : Date.parse(time) / 1000);

// In the browser's zone, as 2026-03-13 22:09:00.
export const moment = (time) => new Date(1000 * seconds(time)).toLocaleString("sv");

export function duration(length) {
  const [size, name] = SPANS.find(([size]) => length >= 2 * size) ?? [1, "s"];
  return `${Math.round(length / size)} ${name}`;
}

// A sender's clock may be a little ahead, which is worth no words.
export const ago = (age) => (age < -60 ? `${duration(-age)} ahead` : `${duration(Math.max(age, 0))} ago`);

export const spaced = (name) => name.replaceAll("_", " ");

export const alarmName = (alarm) => alarm.replace(/^[^:]*/, spaced).replace(":", " ");

export const statisticName = (name) => ({ t2: "T²", q: "Q" })[name] ?? spaced(name);

// `verb` is "is" for what holds now, and "was" for what an event recorded.
export function deviation({ tag, value, expected, units }, verb) {
  if (value == null || expected == null || value === expected) return `${tag} ${verb} unsteady`;
  const side = value > expected ? "higher" : "lower";
  return `${tag} ${verb} ${amount(Math.abs(value - expected), units, 2)} ${side} than expected`;
}

export const CONDITIONS = {
  alarm: "in alarm",
  unwatched: "not watched",
  stale: "out of date",
  attention: "to check",
  shelved: "shelved",
  waiting: "waiting for data",
  stopped: "stopped",
  normal: "normal",
};

export const STATISTICS = {
  t2: "how far the unit is from its usual operating point",
  q: "how badly the tags disagree with each other",
  shift: "how far one tag has stood from what the others imply",
  step: "how far one tag has just moved from its own recent level",
  distance: "how far the batch as a whole is from the good ones",
  overrun: "how far the batch or its phase has run past its usual length",
};

// What an active alarm of each kind means.
export const ALARMS = {
  drift:
    "The unit has stayed at a new level, and the process alarm now watches for faults on top of that. " +
    "Repair the cause, or accept the level if it is meant.",
  data_loss: "Samples still arrive, but most cannot be scored, so a fault could be missed.",
  no_data: "No new samples arrive, so a fault would be missed.",
  bad_data: "Too many tags are missing to judge the samples, so a fault would be missed.",
  sensor: "Check these instruments. A fault in a dead or frozen tag cannot be seen.",
};

export const SENSOR_FAULTS = {
  missing: "Missing from the last sample",
  dead: "Dead tags",
  frozen: "Frozen tags",
  moved: "Constant tags that moved",
};

// It is never more than a likeness.
export const resemblance = ({ fault, fault_similarity }) =>
  fault_similarity == null ? "Fault: unknown." : `Resembles: ${fault} (similarity ${fault_similarity.toFixed(2)}).`;
