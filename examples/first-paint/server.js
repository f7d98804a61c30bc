// Renders one of Punchlist's projects, as Ana. See docs/guides/first-paint.md.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { html, listHtml } from "./sync/elements.js";
import { connect, snapshot } from "./sync/index.js";
import { view } from "./view.js";

const { SHIP_URL: url = "http://127.0.0.1:4700", PORT = 4701 } = process.env;

/** An app takes this from the request's session. */
const token = async () => (await fetch(`${url}/dev/token?sub=ana`)).text();

async function page() {
  const db = connect({ url, token, onDeadLetter: console.error });
  try {
    const projects = db.query.my_projects();
    await snapshot(db, [projects]);
    const project = projects.get().data[0].value;
    const items = db.query.items_for_project({ project_id: project.id });
    const rows = await snapshot(db, [items]);
    return `<!doctype html>
      <html lang="en">
      ${html`<title>${project.code}</title>`}
      <link rel="stylesheet" href="sync/elements.css">
      <script type="module" src="page.js"></script>
      <main>
        ${html`<h1>${project.code}</h1>`}
        <fieldset disabled>${html`<ship-list>${listHtml(items.get(), view)}</ship-list>`}</fieldset>
        <ship-changes></ship-changes><ship-status></ship-status>
        ${html`<div id="place" data-url="${url}" data-project="${project.id}"></div>`}
      </main>
      <script type="application/json" id="rows">${rows}</script>`;
  } finally {
    await db.close();
  }
}

async function answer(path) {
  if (path === "/") return ["text/html", await page()];
  if (path === "/token") return ["text/plain", await token()];
  const [file, kind] = /^\/(?:page|view|sync(?:\/[\w-]+)+)\.(js|css)$/.exec(path) ?? [];
  if (file)
    return [kind === "js" ? "text/javascript" : "text/css", await readFile(new URL(`.${file}`, import.meta.url))];
}

const server = createServer(async (request, response) => {
  try {
    const [type, body] = (await answer(request.url)) ?? [];
    if (!type) return response.writeHead(404).end();
    // The page holds one user's rows.
    response
      .writeHead(200, { "content-type": `${type}; charset=utf-8`, "cache-control": "private, no-cache" })
      .end(body);
  } catch (error) {
    console.error(error);
    response.writeHead(500).end();
  }
});
server.listen(PORT, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
