// The server and the browser draw with the same view.

import { html } from "./sync/elements.js";

export const view = {
  label: "Items",
  row: (item) => html`<input name="title" aria-label="Title" value="${item.title}">`,
};
