// What the elements say, in the crew's words.

import { words } from "./sync/elements.js";

const { write: plainWrite } = words;
export const STATUS = { open: "Reopen", blocked: "Block", done: "Close" };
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
  move_item: ({ item_id }) => `Move ${item(item_id)}`,
  archive_items: ({ ids, at }) => `${at ? "Trash" : "Restore"} ${item(ids[0])}`,
  items_add_property: ({ name }) => `Add the field ${name}`,
  items_add_option: ({ label }) => `Add the choice ${label}`,
  items_set_value: ({ row_id }) => `Set a field of ${item(row_id)}`,
  items_choose: ({ row_id }) => `Set a field of ${item(row_id)}`,
  new_project_rows: () => "Start a project",
  "patch:public.items": ({ key, set }) => `${STATUS[set.status]} ${item(key.id)}`,
  "patch:public.items_properties": () => "Remove a field",
  "ship:text": ({ key }) => `Edit the notes of ${item(key)}`,
  "ship:undo": () => "Undo",
  "ship:redo": () => "Redo",
};

Object.assign(words, {
  // The footer says so, and once is enough.
  stale: () => "",
  write: (write) => WRITES[write.name]?.(write.args) ?? plainWrite(write),
  failed(failure, { value, base } = {}) {
    if (failure.constraint === "stock_on_hand_check") return "Not closed: someone else took the last one.";
    if (failure.constraint === "cycle") return "Not moved: someone else has put that item under this one.";
    if (failure.constraint === "projects_code_key") return "Not created: another project has that job code.";
    const what = base && value.title !== base.title ? `Not renamed to “${value.title}”` : "Not saved";
    return `${what}: ${failure.message}.`;
  },
});

export const nameOf = (user) => user[0].toUpperCase() + user.slice(1);
