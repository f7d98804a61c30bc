// The elements on a client that the test moves by hand. A server imports it too, for the view.

export const confirmed = (id, title = `Item ${id}`) => ({ state: "confirmed", value: { id, title, done: false } });
export const success = (data) => ({ state: "success", data, as_of: 0 });

export const viewOf = (html) => ({
  label: "Items",
  row: ({ title, done }) =>
    html`<input name="title" aria-label="Title" value="${title}"><label><input type="checkbox" name="done" ${done && "checked"}> Done</label><textarea name="notes" aria-label="Notes">${title}</textarea>`,
});

function store(value) {
  const listeners = new Set();
  return {
    listeners,
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener(value);
    },
    subscribe(listener) {
      listeners.add(listener);
      listener(value);
      return () => listeners.delete(listener);
    },
  };
}

/** Shows the page's elements. Returns the globals that a test works them with. */
export function stage(html, first) {
  const calls = [];
  const items = store(first);
  const [retry, dismiss] = ["retry", "dismiss"].map((name) => (id) => calls.push([name, id]));
  const writes = { ...store({ queued: [], stored: 0, failed: [], dead: [] }), retry, dismiss };
  const db = { status: store({ connection: "connecting", reload: false }), writes };
  function rename({ id }, title) {
    if (title === "bad") throw new TypeError("that will not do");
    calls.push(["rename", id, title]);
    items.set(success(items.get().data.map((entry) => (entry.value.id === id ? confirmed(id, title) : entry))));
  }
  const view = { ...viewOf(html), on: { title: rename, notes: rename, done: ({ id }) => calls.push(["done", id]) } };
  const list = document.querySelector("ship-list");
  const observer = new MutationObserver(() => {});
  /** The changes that `step` makes to the list's DOM. */
  function touches(step) {
    observer.observe(list, { subtree: true, childList: true, attributes: true, characterData: true });
    step();
    const records = observer.takeRecords();
    observer.disconnect();
    return records;
  }
  const attaching = touches(() => list.show(db, items, view)).length;
  for (const element of document.querySelectorAll("ship-status, ship-changes")) element.show(db);
  const keys = () => Array.from(list.querySelectorAll("li"), (row) => Number(row.dataset.key));
  return { calls, items, db, list, view, touches, attaching, keys, confirmed, success };
}
