// Moving an item: by dragging its grip, which Escape cancels, or with the arrow keys while the grip has the focus.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { rowOf } from "./outline.js";

/** How near a drag comes to the top or the bottom of the window before the page scrolls. */
const EDGE_PX = 110;

const [list, tree] = [byId("items"), db.tree.items];
let lines;

/** Takes the live lines of the open project. */
export function enableMoving(source) {
  lines = source;
}

const lineWith = (id) => lines.get().data?.find(({ node }) => node.key === id);
const lineAt = (element) => lineWith(element?.closest("#items li")?.dataset.key);

/** The sort key for a row at `index` among `siblings`. */
export function sortKeyAt(siblings, index) {
  return tree.place(siblings, index, (item_id, new_sort_key) => {
    const { parent_id } = rowOf(siblings.find(({ key }) => key === item_id).entry);
    db.mutate.move_item({ item_id, new_sort_key, new_parent_id: parent_id });
  });
}

/** `side` is "before", "after" or "inside". */
function canMove(line, side, target) {
  return target && target.node !== line.node && tree.canMove(line.node.key, parentFor(side, target)?.node.key ?? null);
}

const parentFor = (side, target) => (side === "inside" ? target : target.parent);

function move(line, side, target) {
  if (!canMove(line, side, target)) return;
  const parent = parentFor(side, target);
  const siblings = (side === "inside" ? target.node.children : target.siblings).filter((node) => node !== line.node);
  const index = side === "inside" ? siblings.length : siblings.indexOf(target.node) + (side === "after" ? 1 : 0);
  const name = `“${rowOf(line).title}”`;
  db.history.batch(`Move ${name}`, () => {
    const new_sort_key = sortKeyAt(siblings, index);
    db.mutate.move_item({ item_id: line.node.key, new_sort_key, new_parent_id: parent?.node.key });
  });
  const where = parent ? `under “${rowOf(parent).title}”` : "at the top";
  byId("moved").textContent = `${name} is ${index + 1} of ${siblings.length + 1} ${where}`;
}

list.addEventListener("keydown", (event) => {
  const line = event.target.matches(".grip") && lineAt(event.target);
  if (!line) return;
  const neighbour = (step) => lineWith(line.siblings[line.siblings.indexOf(line.node) + step]?.key);
  const way = {
    ArrowUp: ["before", neighbour(-1)],
    ArrowDown: ["after", neighbour(1)],
    ArrowRight: ["inside", neighbour(-1)],
    ArrowLeft: ["after", line.parent],
  }[event.key];
  if (!way) return;
  event.preventDefault();
  move(line, ...way);
  event.target.closest("li").scrollIntoView({ block: "nearest" });
});

list.addEventListener("pointerdown", (event) => {
  const grip = event.target.closest(".grip");
  if (grip && event.button === 0) drag(grip, event);
});

function drag(grip, start) {
  const dragging = new AbortController();
  const until = { signal: dragging.signal };
  const unmark = () => list.querySelector("[data-drop]")?.removeAttribute("data-drop");
  let pointer;

  /** The arguments of the move that a drop here would make. */
  function aim({ clientX, clientY }) {
    unmark();
    const over = document.elementFromPoint(clientX, clientY)?.closest(".item");
    if (!over) return undefined;
    const { top, height } = over.getBoundingClientRect();
    const side = ["before", "inside", "inside", "after"][Math.min(3, Math.floor((4 * (clientY - top)) / height))];
    const way = [lineAt(grip), side, lineAt(over)];
    if (!way[0] || !canMove(...way)) return undefined;
    over.dataset.drop = side;
    return way;
  }

  /** The page scrolls while the pointer is near its top or its bottom, and the nearer the faster. */
  function follow() {
    if (!grip.isConnected) stop();
    if (dragging.signal.aborted) return;
    if (pointer) {
      const { clientY } = pointer;
      scrollBy(0, (Math.min(0, clientY - EDGE_PX) + Math.max(0, clientY - (innerHeight - EDGE_PX))) / 4);
      aim(pointer);
    }
    requestAnimationFrame(follow);
  }

  function stop() {
    dragging.abort();
    unmark();
  }

  function drop(event) {
    const way = aim(event);
    stop();
    if (way) move(...way);
  }

  grip.setPointerCapture(start.pointerId);
  grip.addEventListener("pointermove", (event) => (pointer = event), until);
  grip.addEventListener("pointerup", drop, until);
  grip.addEventListener("lostpointercapture", stop, until);
  addEventListener("keydown", ({ key }) => key === "Escape" && stop(), until);
  follow();
}
