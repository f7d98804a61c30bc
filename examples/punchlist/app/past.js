// Who did what to an item, and when.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { html, render } from "./sync/elements.js";
import { nameOf } from "./wording.js";

const DEEDS = {
  title: (before, after) => `renamed it from “${before}” to “${after}”`,
  status: (_, after) => ({ open: "reopened it", blocked: "blocked it", done: "closed it" })[after],
  archived_at: (_, after) => (after ? "trashed it" : "restored it"),
  sort_key: () => "moved it",
  parent_id: () => "moved it",
};
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
let latest;

export async function showPast(id) {
  if (latest?.id !== id) render(byId("past"), "Loading…");
  const asked = { id };
  latest = asked;
  const markup = await db.past.items.changes(id, { limit: 20 }).then(
    ({ changes }) => html`<ol aria-label="History">${changes.map(lineOf)}</ol>`,
    ({ failure }) => html`<p>Cannot load the history: ${failure.message}.</p>`,
  );
  if (latest === asked) render(byId("past"), markup);
}

function lineOf(change) {
  return html`<li><span>${sentenceOf(change)}</span> <time datetime="${change.at}">${TIME.format(new Date(change.at))}</time></li>`;
}

function sentenceOf({ action, user, fields }) {
  if (action === "expired") return "Nothing earlier is kept";
  if (action === "reset") return "The office changed all items at once";
  const who = user ? nameOf(user) : "The office";
  if (action !== "update") return `${who} ${action === "insert" ? "added" : "deleted"} it`;
  const deeds = Object.entries(fields).map(([name, { before, after }]) => DEEDS[name]?.(before.value, after.value));
  return `${who} ${[...new Set(deeds.filter(Boolean))].join(" and ") || "changed it"}`;
}
