import "./element.js";

import type { ShipText, TextView } from "./element.js";

export type { ShipText, TextView };

declare global {
  interface HTMLElementTagNameMap {
    "ship-text": ShipText;
  }
}
