// The pieces that sections are made of.

import { link } from "./address.js";
import { html } from "./dom.js";
import { CONDITIONS, whole } from "./words.js";

export const heading = (...text) => html("h2", {}, text);

export const quiet = (...text) => html("p", { class: "quiet" }, text);

export const mark = (condition, text = CONDITIONS[condition]) => html("span", { class: `mark ${condition}` }, text);

export const button = (text, onclick, key = text) => html("button", { type: "button", "data-key": key, onclick }, text);

export const buttons = (...each) => html("div", { class: "buttons" }, each);

export const unitLink = (name) => html("a", { href: link({ units: [{ name }] }), "data-key": name }, name);

export const row = (key, cells) => html("tr", { "data-key": key }, cells.map((cell) => html("td", {}, cell)));

export const table = (head, rows) =>
  html(
    "table",
    {},
    html("thead", {}, html("tr", {}, head.map((cell) => html("th", {}, cell)))),
    html("tbody", {}, rows),
  );

export const facts = (pairs) =>
  html("dl", {}, pairs.filter(([, text]) => text).map(([term, text]) => [html("dt", {}, term), html("dd", {}, text)]));

export const more = (shown, found, onclick) =>
  shown < found && button(`Show more (${whole(shown)} of ${whole(found)})`, onclick, "more");
