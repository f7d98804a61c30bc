import { db } from "./db.js";
import { choosePart } from "./stock.js";
import { html } from "./sync/elements.js";
import { set } from "./sync/index.js";

export const itemView = {
  label: "Items",
  words: { empty: "Nothing to fix yet." },
  row: ({ title, status }) => html`
    <div class="item" data-status="${status}">
      <input type="checkbox" name="done" aria-label="Done: ${title}" ${status === "done" && "checked"}>
      <textarea name="title" rows="1" aria-label="Title" enterkeyhint="done">${title}</textarea>
      <span class="actions">
        <button type="button" name="block" class="block" aria-label="Blocked: ${title}" aria-pressed="${status === "blocked"}">
          ${status === "blocked" ? "Blocked" : "Block"}
        </button>
        <button type="button" name="use" class="use" aria-label="Use part: ${title}">Use part</button>
        <button type="button" name="trash" class="trash" aria-label="Trash: ${title}" title="Move to the trash">
          <svg viewBox="0 0 16 16" width="16" height="16" aria-hidden="true"><path d="M2 4h12M6 4V2h4v2M3.5 4l1 10h7l1-10"/></svg>
        </button>
      </span>
    </div>`,
  on: {
    title({ id }, text) {
      const title = text.replace(/\s+/g, " ").trim();
      if (title) db.mutate.rename_item({ id, title });
    },
    done: (item) => toggle(item, "done"),
    block: (item) => toggle(item, "blocked"),
    use: (item, _, button) => choosePart(item, () => button.closest(".item").querySelector("input").focus()),
    trash: ({ id }) => db.table.items.update(id, { archived_at: set(new Date()) }),
  },
};

function toggle(item, status) {
  db.table.items.update(item.id, { status: set(item.status === status ? "open" : status) });
}
