// Polls the daemon, and has each part of the page drawn from its answer.

import { followAction } from "./actions.js";
import { currentView, go } from "./address.js";
import { alarms } from "./alarms.js";
import { followBatches } from "./batches.js";
import { Refusal, ask, limits } from "./daemon.js";
import { byId, show } from "./dom.js";
import { followHistory } from "./history.js";
import { incidents } from "./incidents.js";
import { problems, service, summary, title } from "./service.js";
import { followTrend } from "./trend.js";
import { unitFacts, unitHead } from "./unit.js";
import { units } from "./units.js";
import { moment } from "./words.js";

const POLL_MS = 1000;

let heardAt, timer, shown;
let turn = 0;
// What is to be done once the page is next up to date.
let afterwards = [];

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const unit = currentView().units[0]?.name;
  const find = byId("find").value;
  const lengths = { units: limits.units, alarms: limits.alarms, incidents: limits.incidents };
  const answer = await ask("api/status", { find, unit, ...lengths }).catch((error) => error);
  if (mine !== turn) return;
  timer = setTimeout(refresh, POLL_MS);
  if (answer instanceof Error) return presentLoss(answer);
  try {
    present(answer, unit, find);
  } catch (error) {
    // A page that is half drawn must not pass for current.
    presentLoss(new Refusal("its answer could not be shown; reload the page"));
    throw error;
  }
}

function present(status, unit, find) {
  show("summary", summary(status));
  show("problems", problems(status));
  show("incidents", incidents(status));
  show("alarms", alarms(status, find));
  show("units", units(status));
  byId("unit").hidden = !status.unit && unit == null;
  show("unit-head", unitHead(status, unit));
  show("unit-facts", unitFacts(status));
  show("service", service(status));
  followBatches(status);
  followTrend(status);
  followHistory(status, unit);
  followAction(status);
  document.title = title(status);
  byId("lost").hidden = true;
  shown = status.unit?.name;
  heardAt = Date.now() / 1000;
  for (const step of afterwards.splice(0)) step(status);
}

function presentLoss(error) {
  const cause = error instanceof Refusal ? ` (${error.message})` : "";
  const since = heardAt ? ` since ${moment(heardAt)}` : "";
  show("lost", `No contact with the daemon${since}${cause}. What is shown here is out of date, and new alarms will not appear.`);
  byId("lost").hidden = false;
  document.title = "No contact · pcamon";
}

// The page is still short while the charts load, so room is made for the unit to reach the top.
function reveal() {
  if (!currentView().units.length) return;
  byId("unit").classList.add("revealed");
  byId("unit").scrollIntoView();
  byId("unit").focus({ preventScroll: true });
}

function refreshThen(step) {
  afterwards.push(step);
  refresh();
}

// Links scroll, even one to what is shown already. A zoom or a new tag changes the address too, and does not.
document.querySelector("main").addEventListener("click", (event) => {
  const anchor = event.target.closest("a[href^='#']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  location.hash = anchor.hash;
  refreshThen(reveal);
});
addEventListener("hashchange", ({ oldURL }) => {
  const before = new URLSearchParams(new URL(oldURL).hash.slice(1)).get("unit");
  const name = currentView().units[0]?.name;
  if (name === (before ?? shown)) refresh();
  else refreshThen(reveal);
});
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  refreshThen(({ units: [first] }) => {
    if (!first) return;
    go({ units: [{ name: first.name }] });
    refreshThen(reveal);
  });
});
byId("find").addEventListener("input", refresh);
document.addEventListener("visibilitychange", refresh);
addEventListener("ask-again", refresh);
refreshThen(reveal);
