// One row of the list, and what its controls do.

import { db } from "./db.js";
import { openDetail } from "./detail.js";
import { checkName, tidy } from "./forms.js";
import { choosePart } from "./stock.js";
import { html } from "./sync/elements.js";
import { set } from "./sync/index.js";

const VERBS = { open: "Reopen", blocked: "Block", done: "Close" };

const icon = (name, label, path) => html`
  <button type="button" name="${name}" class="${name} icon" aria-label="${label}" title="${label}">
    <svg viewBox="0 0 16 16" width="16" height="16" aria-hidden="true"><path d="${path}"/></svg>
  </button>`;

export const itemView = (fields) => ({
  label: "Items",
  words: { empty: "Nothing to fix yet." },
  row({ id, title, status }, { depth }) {
    const block = status === "blocked" ? "Unblock" : "Block";
    return html`
      <div class="item" data-status="${status}" style="--depth: ${depth}">
        ${icon("grip", `Move: ${title}`, "M3 5h10M3 8h10M3 11h10")}
        <input type="checkbox" name="done" aria-label="Done: ${title}" ${status === "done" && "checked"}>
        <textarea name="title" rows="1" aria-label="Title" enterkeyhint="done">${title}</textarea>
        <span class="actions">
          <button type="button" name="block" class="block" aria-label="${block}: ${title}">${block}</button>
          <button type="button" name="use" class="use" aria-label="Use part: ${title}">Use part</button>
          ${icon("detail", `Fields and history: ${title}`, "M2 3h12v10H2zM10 3v10")}
          ${icon("trash", `Trash: ${title}`, "M2 4h12M6 4V2h4v2M3.5 4l1 10h7l1-10")}
        </span>
        ${status === "blocked" && html`<strong class="badge">Blocked</strong>`}
        ${fields.chipsOf(id)}
      </div>`;
  },
  on: {
    title(item, text) {
      const title = tidy(text);
      checkName("title", title);
      db.history.batch(`Rename “${item.title}” to “${title}”`, () => db.mutate.rename_item({ id: item.id, title }));
    },
    done: (item) => toggle(item, "done"),
    block: (item) => toggle(item, "blocked"),
    use: (item, _, button) => choosePart(item, () => button.closest(".item").querySelector("input").focus()),
    detail: ({ id }, _, button) => openDetail(id, button),
    trash: ({ id, title }) =>
      db.history.batch(`Trash “${title}”`, () => db.mutate.archive_item({ item_id: id, at: new Date() })),
  },
});

function toggle({ id, title, status: old }, wanted) {
  const status = old === wanted ? "open" : wanted;
  const verb = old === "blocked" && status === "open" ? "Unblock" : VERBS[status];
  db.history.batch(`${verb} “${title}”`, () => db.table.items.update(id, { status: set(status) }));
}
