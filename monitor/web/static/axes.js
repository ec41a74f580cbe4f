// Scales, and where their ticks go. A scale maps a value to a share of its axis, from 0 to 1.

import { moment, number } from "./words.js";

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n, n * MINUTE]),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14].map((n) => n * DAY),
].sort((a, b) => a - b);
const LOWEST_RATIO = 0.01;

function extent(values) {
  const known = values.filter(Number.isFinite);
  return [known.reduce((a, b) => Math.min(a, b), Infinity), known.reduce((a, b) => Math.max(a, b), -Infinity)];
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

export function linearScale(values) {
  let [low, high] = extent(values);
  if (low > high) return { at: () => 0.5, ticks: [] };
  const margin = Math.max(0.08 * (high - low), 1e-9 * Math.abs(high)) * (high > low) || 0.01 * Math.abs(high) || 1;
  [low, high] = [low - margin, high + margin];
  const least = (high - low) / 5;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((size) => size >= least);
  const label = (value) => (Math.abs(value) >= 1e7 ? Number(number(value, 12)).toExponential() : number(value, 12));
  return {
    at: (value) => (value - low) / (high - low),
    ticks: multiples(step, low, high).map((value) => ({ value, label: label(value) })),
  };
}

// For multiples of a limit, on a log scale that always holds the limit.
export function ratioScale(ratios) {
  const power = (ratio) => Math.log10(Math.max(ratio, LOWEST_RATIO));
  const [least, most] = extent([0.3, 3, ...ratios]).map(power);
  const [low, high] = [least - 0.05 * (most - least), most + 0.08 * (most - least)];
  const label = (n) => (n === 0 ? "limit" : n > 3 ? `1e${n}×` : `${number(10 ** n)}×`);
  return {
    at: (ratio) => (power(ratio) - low) / (high - low),
    ticks: multiples(Math.ceil((most - least) / 4), low, high).map((n) => ({ value: 10 ** n, label: label(n), limit: !n })),
  };
}

// On round times of the browser's zone. The first tick of each day has its date.
export function timeTicks(from, to, most) {
  const least = (to - from) / most;
  const step = TIME_STEPS.find((size) => size >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = (time) => -60 * new Date(1000 * time).getTimezoneOffset();
  const times = multiples(step, from + offset(from), to + offset(from)).map((local) =>
    local - offset(step > HOUR ? local - offset(from) : from),
  );
  return times.map((time, at) => {
    const [date, clock] = moment(time).split(" ");
    const newDay = !at || !moment(times[at - 1]).startsWith(date);
    return { time, date: newDay && date, clock: step < DAY && clock.slice(0, step < MINUTE ? 8 : 5) };
  });
}
