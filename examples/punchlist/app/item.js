import { db } from "./db.js";
import { byId, focusBeside, fromTemplate } from "./dom.js";
import { addNote, shownValue } from "./note.js";
import { set } from "./sync/index.js";

export function itemRow(id, choosePart) {
  const element = fromTemplate("item-row");
  const [done, title, block, use, trash] = element.querySelectorAll("input, textarea, button");
  const drawNote = addNote(element);
  let item;
  /** While the user has typed something that is not saved, nobody else's edit may replace it. */
  let hasDraft = false;

  function endDraft(save) {
    const text = title.value.replace(/\s+/g, " ").trim();
    const changed = hasDraft && text !== "" && text !== item.title;
    hasDraft = false;
    if (save && changed) db.mutate.rename_item({ id, title: text });
    title.value = item.title;
  }

  title.oninput = () => {
    hasDraft = true;
  };
  title.onblur = () => endDraft(true);
  title.onkeydown = (event) => {
    if (event.isComposing || (event.key !== "Enter" && event.key !== "Escape")) return;
    event.preventDefault();
    endDraft(event.key === "Enter");
  };
  const toggle = (status) => db.table.items.update(id, { status: set(item.status === status ? "open" : status) });
  done.onchange = () => toggle("done");
  block.onclick = () => toggle("blocked");
  use.onclick = () => choosePart(item, () => done.focus());
  trash.onclick = () => {
    focusBeside(element, byId("add").elements.title);
    db.table.items.update(id, { archived_at: set(new Date()) });
  };

  function draw(entry) {
    item = shownValue(entry);
    element.dataset.status = item.status;
    if (!hasDraft && title.value !== item.title) title.value = item.title;
    done.checked = item.status === "done";
    done.ariaLabel = `Done: ${item.title}`;
    block.ariaPressed = String(item.status === "blocked");
    block.textContent = item.status === "blocked" ? "Blocked" : "Block";
    block.ariaLabel = `Blocked: ${item.title}`;
    use.ariaLabel = `Use part: ${item.title}`;
    trash.ariaLabel = `Trash: ${item.title}`;
    drawNote(entry);
  }

  return { element, draw };
}
