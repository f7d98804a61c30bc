// What the elements say, in the crew's words. A write goes by the label of its batch, which names what it is about.

import { db } from "./db.js";
import { words } from "./sync/elements.js";

const GONE = "It has been deleted, or is no longer your crew's.";

/** By constraint, SQLSTATE or failure code. One that begins with the name of a write is only for that write. */
const REASONS = {
  "close_item_with_part P0002": "It was already closed or in the trash, so the part stays in the van.",
  "close_item_with_part stock_on_hand_check": "Someone else took the last one.",
  stock_on_hand_check: "The van has none left.",
  cycle: "Someone else has put that item under this one.",
  trashed: "The item that it would be under is in the trash.",
  projects_code_key: "Another project has that job code.",
  P0002: GONE,
  23503: GONE,
  42501: GONE,
  55000: "Too much has changed since.",
  offline: "That needs a connection.",
  network: "That needs a connection.",
  storage: "This device could not store it.",
  contract_changed: "Punchlist has been updated since, so enter it again.",
  writes_lost: "The office has gone back to a backup from before that.",
};

export function reasonFor({ constraint, sqlstate, code }, write) {
  const keys = [constraint, sqlstate, code].flatMap((cause) => [`${write?.name} ${cause}`, cause]);
  return REASONS[keys.find((key) => key in REASONS)] ?? "The server did not accept it.";
}

const { write: byLabel } = words;
let items;

/** Typing is in no batch, so its item's title comes from this query. */
export function nameNotesBy(query) {
  items = query;
}

function typing({ key, op }) {
  const title = items?.get().data?.find(({ value }) => value.id === key)?.value.title;
  const typed = op.flat().filter((step) => typeof step === "string");
  return `${typed.length ? `Write “${typed.join("")}” in` : "Edit"} the notes of ${title ? `“${title}”` : "an item"}`;
}

Object.assign(words, {
  // The footer says so, and once is enough.
  stale: () => "",
  write: (write) => (write.name === "ship:text" ? typing(write.args) : byLabel(write)),
  failed(failure, entry) {
    const { failed, dead } = db.writes.get();
    const write = [...failed, ...dead].find(({ id }) => id === failure.write);
    // <ship-changes> has named the write already, and a row has not.
    return `Not saved${entry && write ? `: ${words.write(write)}` : ""}. ${reasonFor(failure, write)}`;
  },
});

export const nameOf = (user) => user[0].toUpperCase() + user.slice(1);
