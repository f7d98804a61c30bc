// What the elements say, in the crew's words.

import { words } from "./sync/elements.js";

const { write: plainWrite } = words;
const STATUS = { open: "Reopen", blocked: "Block", done: "Close" };
const titles = new Map();

/** A write names an item by its id, and the user knows it by its title. */
export function rememberTitles({ data = [] }) {
  for (const { value } of data) titles.set(value.id, value.title);
}

const item = (id) => (titles.has(id) ? `“${titles.get(id)}”` : "an item");

const WRITES = {
  add_item: ({ title }) => `Add “${title}”`,
  rename_item: ({ title }) => `Rename to “${title}”`,
  close_item_with_part: ({ item_id }) => `Close ${item(item_id)} with a part`,
  "patch:public.items": ({ key, set }) =>
    `${STATUS[set.status] ?? (set.archived_at ? "Trash" : "Restore")} ${item(key.id)}`,
};

Object.assign(words, {
  // The footer says so, and once is enough.
  stale: () => "",
  write: (write) => WRITES[write.name]?.(write.args) ?? plainWrite(write),
  failed(failure, { value, base } = {}) {
    if (failure.constraint === "stock_on_hand_check") return "Not closed: someone else took the last one.";
    const what = base && value.title !== base.title ? `Not renamed to “${value.title}”` : "Not saved";
    return `${what}: ${failure.message}.`;
  },
});
