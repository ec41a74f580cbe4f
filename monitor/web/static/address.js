// What is being looked at lives in the address, so it can be shared, and Back undoes a zoom.
//
// A view is `{units: [{name, tags}], onset, last, from, to}`, written `#unit=A&tag=x&tag=y&unit=B&tag=z&from=T&to=T`.
// Without `to` it follows the present. Without `from` it holds the `last` seconds, or starts before `onset`,
// or before the unit's alarms.

export function currentView() {
  const view = { units: [] };
  for (const [key, value] of new URLSearchParams(location.hash.slice(1))) {
    const unit = view.units.at(-1);
    if (key === "unit") view.units.push({ name: value });
    if (key === "tag" && unit) unit.tags = [...(unit.tags ?? []), value].filter(Boolean);
    if (["onset", "last", "from", "to"].includes(key) && value && !isNaN(new Date(1000 * value))) view[key] = Number(value);
  }
  if (view.to <= view.from) delete view.to;
  return view;
}

export function link({ units, onset, last, from, to }) {
  // An empty tag stands for a choice of none.
  const tagPairs = (tags) => (tags?.length === 0 ? [""] : (tags ?? [])).map((tag) => ["tag", tag]);
  const pairs = units.flatMap(({ name, tags }) => [["unit", name], ...tagPairs(tags)]);
  if (from != null) pairs.push(["from", Math.floor(from)]);
  else if (last != null) pairs.push(["last", last]);
  if (onset != null) pairs.push(["onset", onset]);
  if (to != null) pairs.push(["to", Math.ceil(to)]);
  return `#${new URLSearchParams(pairs)}`;
}

export function go(view) {
  location.hash = link(view);
}
