import "./changes.js";
import "./list.js";
import "./status.js";

import type { ShipChanges } from "./changes.js";
import type { ShipList } from "./list.js";
import type { ShipStatus } from "./status.js";

export { draft } from "./draft.js";
export { type Html, html } from "./html.js";
export { type ListView, listHtml } from "./markup.js";
export { render } from "./render.js";
export { type Words, words } from "./words.js";
export type { ShipChanges, ShipList, ShipStatus };

declare global {
  interface HTMLElementTagNameMap {
    "ship-changes": ShipChanges;
    "ship-list": ShipList;
    "ship-status": ShipStatus;
  }
}
