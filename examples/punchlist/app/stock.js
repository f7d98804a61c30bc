// The parts in the crew's van, and the dialog that closes an item with one.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { plain } from "./outline.js";
import { html } from "./sync/elements.js";
import { Live } from "./sync/index.js";
import { crewWide } from "./undo.js";

let parts;

export function showStock(stock) {
  // The item that wanted a part tells what became of that, and once is enough.
  parts = Live.derive(stock, (entries) => entries.map(plain).sort((a, b) => a.value.sku.localeCompare(b.value.sku)));
  const words = { empty: "The van is empty." };
  byId("stock").show(db, parts, {
    words,
    row: (part) => html`
      <div class="part">
        ${partHtml(part)}
        <button type="button" name="restock" aria-label="+1: Restock ${part.sku}">+1</button>
      </div>`,
    on: { restock: ({ id, sku }) => crewWide(`Restock ${sku}`, () => db.mutate.restock({ stock_id: id })) },
  });
  byId("choices").show(db, parts, {
    words,
    row: (part) =>
      html`<button type="submit" value="${part.id}" ${part.on_hand <= 0 && "disabled"}>${partHtml(part)}</button>`,
  });
}

export function choosePart(item, onChosen) {
  const picker = byId("picker");
  byId("picker-item").textContent = item.title;
  picker.returnValue = "";
  picker.onclose = () => {
    const part = parts.get().data?.find(({ value }) => value.id === picker.returnValue)?.value;
    if (!part) return;
    onChosen();
    db.history.batch(`Close “${item.title}” with a part (${part.sku})`, () =>
      db.mutate.close_item_with_part({ item_id: item.id, stock_id: part.id }),
    );
  };
  picker.showModal();
}

/** A request that is about to be refused predicts less than none. */
function partHtml({ sku, on_hand }) {
  return html`<span>${sku}</span> <span class="count ${on_hand <= 1 ? "low" : ""}">${Math.max(0, on_hand)} left</span>`;
}
