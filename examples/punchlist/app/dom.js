export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

/** Screen readers announce a live region whenever it is written, even with the same words. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** A row that is about to go would take the keyboard's place with it. */
export function focusBeside(row, fallback) {
  const neighbour = row.nextElementSibling ?? row.previousElementSibling;
  (neighbour?.querySelector("input, button") ?? fallback).focus();
}

/**
 * Returns a function that shows a list of records in `list`. `create` makes `{ element, draw }` for a new key.
 * Elements stay where they are unless the order changes, so focus and drafts survive other people's edits.
 */
export function keyedList(list, create, keyOf = (entry) => entry.value.id) {
  const rows = new Map();
  return (records) => {
    const keys = new Set(records.map(keyOf));
    for (const [key, { element }] of rows) {
      if (keys.has(key)) continue;
      rows.delete(key);
      element.remove();
    }
    let next = list.firstElementChild;
    for (const record of records) {
      const key = keyOf(record);
      if (!rows.has(key)) rows.set(key, create(key));
      const row = rows.get(key);
      if (row.record !== record) row.draw(record);
      row.record = record;
      if (row.element === next) next = next.nextElementSibling;
      else list.insertBefore(row.element, next);
    }
  };
}
