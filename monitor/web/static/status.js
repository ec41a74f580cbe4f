// Polls the daemon, and carries out the operator's actions.

import { show } from "./dom.js";
import * as sections from "./sections.js";
import { alarmName, moment } from "./words.js";

const [POLL_MS, PATIENCE_MS] = [1000, 5000];
const MAX_SHOWN = 10000;
const byId = (id) => document.getElementById(id);
const dialog = document.querySelector("dialog");
const form = dialog.querySelector("form");

const limits = { units: 25, alarms: 5, events: 10 };
let heardAt, timer, pending, needsToken;
let turn = 0;

async function ask(path, options) {
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { name: "Refusal" });
  return body;
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const unit = new URLSearchParams(location.hash.slice(1)).get("unit");
  const chosen = unit === null ? {} : { unit };
  const find = byId("find").value;
  try {
    const [status, events] = await Promise.all([
      ask(`api/status?${new URLSearchParams({ find, units: limits.units, alarms: limits.alarms, ...chosen })}`),
      ask(`api/events?${new URLSearchParams({ newest: 1, limit: limits.events, ...chosen })}`),
    ]);
    if (mine === turn) present(status, events, unit, find);
  } catch (error) {
    if (mine === turn) presentLoss(error);
  }
  if (mine === turn) timer = setTimeout(refresh, POLL_MS);
}

function present(status, events, unit, find) {
  for (const name of ["summary", "problems", "units", "unit", "service"]) show(name, sections[name](status));
  show("alarms", sections.alarms(status, find));
  show("history", sections.history(events, unit, events.length === limits.events));
  const troubled = (status.conditions.alarm ?? 0) + (status.conditions.unwatched ?? 0);
  document.title = troubled ? `(${troubled}) pcamon` : "pcamon";
  byId("lost").hidden = true;
  heardAt = Date.now() / 1000;
  needsToken = status.needs_token;
}

function presentLoss(error) {
  const cause = error.name === "Refusal" ? ` (${error.message})` : "";
  const since = heardAt ? ` since ${moment(heardAt)}` : "";
  show("lost", `No contact with the daemon${since}${cause}. What is shown here is out of date, and new alarms will not appear.`);
  byId("lost").hidden = false;
  document.title = "No contact · pcamon";
}

function openDialog(button) {
  pending = { ...button.dataset };
  show("action", `${button.textContent}: ${pending.unit}, ${alarmName(pending.alarm)}`);
  show("refusal");
  form.elements.reason.value = "";
  byId("duration").hidden = pending.action !== "shelve";
  byId("token").hidden = !needsToken;
  dialog.showModal();
}

async function act(event) {
  event.preventDefault();
  const typed = Object.fromEntries(new FormData(form));
  const body = { unit: pending.unit, alarm: pending.alarm, by: typed.by, reason: typed.reason || null };
  if (pending.action === "shelve") body.for = typed.for;
  const headers = { "Content-Type": "application/json" };
  if (needsToken) headers.Authorization = `Bearer ${typed.token.trim()}`;
  try {
    await ask(`api/alarms/${pending.action}`, { method: "POST", headers, body: JSON.stringify(body) });
    dialog.close();
  } catch (error) {
    show("refusal", error.name === "Refusal" ? `Refused: ${error.message}.` : "The daemon did not confirm this.");
  }
  refresh();
}

document.querySelector("main").addEventListener("click", ({ target }) => {
  if (target.dataset.action) openDialog(target);
  if (target.dataset.more) {
    limits[target.dataset.more] = Math.min(4 * limits[target.dataset.more], MAX_SHOWN);
    refresh();
  }
});
form.addEventListener("submit", act);
byId("cancel").addEventListener("click", () => dialog.close());
byId("find").addEventListener("input", refresh);
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", async () => {
  await refresh();
  byId("unit").scrollIntoView({ block: "nearest" });
});
refresh();
