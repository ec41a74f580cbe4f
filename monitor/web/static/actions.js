// The operator's actions, each confirmed in a dialog. The daemon refuses one whose alarm has changed meanwhile.

import { Refusal, ask, askAgain, post } from "./daemon.js";
import { byId, html, show } from "./dom.js";
import { alarmName, count, some } from "./words.js";

// Alarms acknowledged by one request, so that each is small and is answered soon.
const [AT_ONCE, EVERY_ALARM] = [50, 1e6];

// `fields` are the dialog's optional ones, by `data-field`. Each is sent under its name, if it is filled in.
const ACTIONS = {
  ack: { title: "Acknowledge", fields: ["verdict"] },
  verdict: {
    title: "Give a verdict",
    path: "ack",
    fields: ["verdict"],
    required: "verdict",
    note: "Training again on the history learns the periods of false alarms as normal.",
  },
  shelve: { title: "Shelve", fields: ["for"], note: "While it is shelved, a new fault does not raise this alarm either." },
  unshelve: { title: "Unshelve" },
  accept: { title: "Accept the new levels", note: "They count as normal from now on. You can undo this on the unit." },
  unaccept: {
    title: "Undo the acceptance",
    path: "accept",
    body: { undo: true },
    note: "The drift alarm comes back, and stands until the tags return.",
  },
};

const dialog = document.querySelector("dialog");
const form = dialog.querySelector("form");
const { by, token, confirm, cancel } = form.elements;
let pending, needsToken;

const targetOf = ({ unit, alarm, id }) => ({ unit, alarm, event: id });
const nameOf = ({ unit, alarm }) => `${unit}, ${alarmName(alarm)}`;

export function followAction(status) {
  needsToken = status.needs_token;
}

export function act(verb, event) {
  const { path = verb, body, fields = [] } = ACTIONS[verb];
  // An alarm has `fault` only where its unit has a library to learn into.
  const naming = path === "ack" && event.fault ? ["fault", "fault_note"] : [];
  if (naming.length) offerFaults(event.unit);
  open({ ...ACTIONS[verb], fields: [...fields, ...naming] }, nameOf(event), (typed, secret) =>
    post(`api/alarms/${path}`, { ...targetOf(event), ...body, ...typed }, secret),
  );
}

// Without the list a name can still be typed.
async function offerFaults(unit) {
  show("known-faults");
  const known = await ask("api/faults", { unit }).catch(() => []);
  show("known-faults", known.map(({ name }) => html("option", { value: name })));
}

// Just these events: an alarm that rises while the dialog is open still asks for attention.
export function acknowledgeMany(subject, events) {
  const note = `${count(events.length, "alarm")} of ${some([...new Set(events.map(({ unit }) => unit))])}.`;
  const [left, refused] = [events.map(targetOf), []];
  open({ ...ACTIONS.ack, note }, subject, async (typed, secret) => {
    while (left.length) {
      refused.push(...(await post("api/alarms/ack", { alarms: left.slice(0, AT_ONCE), ...typed }, secret)).refused);
      left.splice(0, AT_ONCE);
    }
    if (!refused.length) return;
    const message = `${refused.length} of ${count(events.length, "alarm")}. ${refused[0].error}`;
    throw Object.assign(new Refusal(message), { status: 409 });
  });
}

export async function acknowledgeAll(find) {
  // If this fails, so does the next poll, which says so.
  const found = await ask("api/status", { find, units: 1, alarms: EVERY_ALARM }).catch(askAgain);
  const events = found.alarms?.map(({ event }) => event).filter(({ state }) => state.endsWith("unacknowledged"));
  if (events?.length && !dialog.open) acknowledgeMany(find ? `all in units named like “${find}”` : "all", events);
}

function open({ title, note, fields = [], required }, subject, send) {
  pending = { fields, send };
  // Only who is acting carries over from the last time.
  const kept = [by.value, token.value];
  form.reset();
  [by.value, token.value] = kept;
  for (const label of form.querySelectorAll("[data-field]")) {
    const { field } = label.dataset;
    label.hidden = !fields.includes(field);
    form.elements[field].required = field === required;
  }
  byId("token").hidden = !needsToken;
  token.required = needsToken;
  confirm.disabled = false;
  show("action", `${title}: ${subject}`);
  show("action-note", note);
  show("refusal");
  dialog.showModal();
}

function explain(error) {
  if (!(error instanceof Refusal)) return "The daemon did not confirm this. Look at the alarm before you try again.";
  return error.status === 401 ? "That token is wrong." : `Refused: ${error.message}.`;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if (confirm.disabled) return;
  const mine = pending;
  const typed = ["by", "reason", ...mine.fields].map((name) => [name, form.elements[name].value.trim()]);
  const secret = needsToken ? token.value.trim() : null;
  confirm.disabled = true;
  try {
    // A header cannot carry such letters, so no token has them.
    if (/[^\x20-\xff]/.test(secret ?? "")) throw Object.assign(new Refusal(), { status: 401 });
    await mine.send(Object.fromEntries(typed.filter(([, text]) => text)), secret);
    if (pending === mine) dialog.close();
  } catch (error) {
    if (pending === mine) {
      show("refusal", explain(error));
      // After a conflict, what the dialog was opened for is gone.
      confirm.disabled = error.status === 409;
      (error.status === 401 ? token : cancel).focus();
    }
  }
  askAgain();
};

// The second half of a double click on an alarm's button may land here, where the dialog has just opened.
confirm.onclick = (event) => event.detail < 2;
cancel.onclick = () => dialog.close();
