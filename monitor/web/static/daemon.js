// Requests to the daemon. Paths are relative, so a proxy may serve the page under any path.

const PATIENCE_MS = 5000;

// The daemon's own no, as against no answer or a proxy's error page.
export class Refusal extends Error {}

async function request(path, options) {
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Refusal(body.error), { status: response.status });
  return body;
}

// A list repeats its key, and null leaves it out.
export function address(path, query) {
  const pairs = Object.entries(query).flatMap(([key, value]) => [value ?? []].flat().map((each) => [key, each]));
  return `${path}?${new URLSearchParams(pairs)}`;
}

export const ask = (path, query = {}, patience = PATIENCE_MS) =>
  request(address(path, query), { signal: AbortSignal.timeout(patience) });

export function post(path, body, token) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  return request(path, { method: "POST", headers, body: JSON.stringify(body) });
}

// For a part of the page that has changed what is to be asked.
export const askAgain = () => dispatchEvent(new Event("ask-again"));

const MAX_SHOWN = 10000;
// How many of each list are asked for.
export const limits = { units: 25, alarms: 5, incidents: 3, events: 10 };

export const lengthen = (list) => () => {
  limits[list] = Math.min(4 * limits[list], MAX_SHOWN);
  askAgain();
};
