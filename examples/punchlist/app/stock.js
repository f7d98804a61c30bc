// The parts in the crew's van, and the dialog that closes an item with one.

import { db } from "./db.js";
import { byId, fromTemplate, keyedList, setText } from "./dom.js";
import { addNote, shownValue } from "./note.js";

const drawParts = keyedList(byId("stock"), (id) => {
  const element = fromTemplate("part-row");
  const restock = element.querySelector(".restock");
  const drawNote = addNote(element);
  restock.onclick = () => db.mutate.restock({ stock_id: id });
  function draw(entry) {
    restock.ariaLabel = `Restock ${drawPart(element, entry).sku}`;
    // The item that wanted the part tells of a failure, and once is enough.
    drawNote(entry.failure ? { state: "confirmed" } : entry);
  }
  return { element, draw };
});

const drawChoices = keyedList(byId("choices"), (id) => {
  const element = fromTemplate("choice-row");
  const button = element.firstElementChild;
  button.value = id;
  function draw(entry) {
    button.disabled = drawPart(element, entry).on_hand <= 0;
  }
  return { element, draw };
});

export function drawStock(entries) {
  const parts = entries.toSorted((a, b) => a.value.sku.localeCompare(b.value.sku));
  byId("van").hidden = parts.length === 0;
  drawParts(parts);
  drawChoices(parts);
}

export function choosePart(item, onChosen) {
  const picker = byId("picker");
  setText(byId("picker-item"), item.title);
  picker.returnValue = "";
  picker.onclose = () => {
    if (!picker.returnValue) return;
    onChosen();
    db.mutate.close_item_with_part({ item_id: item.id, stock_id: picker.returnValue });
  };
  picker.showModal();
}

function drawPart(element, entry) {
  const part = shownValue(entry);
  const count = element.querySelector(".count");
  setText(element.querySelector(".sku"), part.sku);
  // A request that is about to be refused predicts less than none.
  setText(count, `${Math.max(0, part.on_hand)} left`);
  count.classList.toggle("low", part.on_hand <= 1);
  return part;
}
