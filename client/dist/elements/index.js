import "./changes.js";
import "./list.js";
import "./status.js";
export { draft } from "./draft.js";
export { html } from "./html.js";
export { listHtml } from "./markup.js";
export { render } from "./render.js";
export { words } from "./words.js";
