// Which tags and times are worth a look.

import { seconds } from "./words.js";

const MAX_TAGS = 4;
// Samples shown where no alarm says otherwise, and at least before an onset.
const [RECENT, LEAD] = [120, 30];

export const onsetOf = ({ onset, since, time }) => seconds(onset ?? since ?? time);

export const tagsOf = (suspects) => [...new Set(suspects.map(({ tag }) => tag))].slice(0, MAX_TAGS);

// The view of an alarm, or of an incident's units. Each has `unit`, `suspects` and an onset.
export const viewOf = (alarms) => ({
  units: alarms.map(({ unit, suspects }) => ({ name: unit, tags: suspects.length ? tagsOf(suspects) : undefined })),
  onset: Math.min(...alarms.map(onsetOf)),
});

// The view's times, with those that it leaves open filled in.
export function spanOf(view, unit, now) {
  const { period } = unit;
  const last = unit.last ?? now;
  const onset = view.onset ?? Math.min(...unit.alarms.map(onsetOf));
  // An alarm about silence is dated by the daemon's clock, which need not be the samples'.
  const start = Math.min(onset, view.to ?? last);
  const lead = onset === Infinity ? RECENT * period : Math.max(LEAD * period, ((view.to ?? last) - start) / 3);
  const from = view.from ?? Math.max(view.last > 0 ? (view.to ?? last) - view.last : start - lead, 0);
  // Silence shows as empty space, until it would squeeze the samples out of sight.
  const present = now > last && now - last < last - from ? now : last;
  return { from, to: view.to ?? Math.max(present, from) + period };
}
