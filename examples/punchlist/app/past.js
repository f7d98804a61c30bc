// Who did what to an item, and when.

import { db } from "./db.js";
import { sentenceOf } from "./deeds.js";
import { byId } from "./dom.js";
import { html, render } from "./sync/elements.js";

const LINES_AT_A_TIME = 15;
/** A change that took longer than this to reach the server was made offline. */
const OFFLINE_MS = 60_000;
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** The item, and how many of its lines to show. */
let latest;

export async function showPast(id, count = latest?.id === id ? latest.count : LINES_AT_A_TIME) {
  if (latest?.id !== id) render(byId("past"), "Loading…");
  const asked = { id, count };
  latest = asked;
  const markup = await load(id, count + 1).then(
    (changes) => html`
      <ol aria-label="History">${changes.slice(0, count).map(lineOf)}</ol>
      ${changes.length > count && html`<button type="button" value="${count + LINES_AT_A_TIME}">Show earlier</button>`}`,
    () => html`<p>The history needs a connection.</p><button type="button" value="${count}">Try again</button>`,
  );
  if (latest === asked) render(byId("past"), markup);
}

byId("past").onclick = ({ target }) => {
  if (target.matches("button")) showPast(latest.id, Number(target.value));
};

/** At least `count` changes, if there are so many. One user's run of edits to the notes is a single change. */
async function load(id, count) {
  const changes = [];
  for (let before; changes.length < count && before !== null; ) {
    const page = await db.past.items.changes(id, { before });
    for (const change of page.changes) {
      const later = changes.at(-1);
      if (later && isTyping(later) && isTyping(change) && later.user === change.user) {
        later.fields.notes.before = change.fields.notes.before;
      } else changes.push(change);
    }
    before = page.next;
  }
  return changes;
}

const isTyping = ({ fields, properties }) => Object.keys({ ...fields, ...properties }).join() === "notes";

function lineOf(change) {
  const { at, device_at } = change;
  const wasOffline = device_at && Date.parse(at) - Date.parse(device_at) > OFFLINE_MS;
  const when = wasOffline ? html`${timeOf(device_at)} by their device’s clock, sent ${timeOf(at)}` : timeOf(at);
  return html`<li><span>${sentenceOf(change)}</span> <small>${when}</small></li>`;
}

const timeOf = (at) => html`<time datetime="${at}">${TIME.format(new Date(at))}</time>`;
