import assert from "node:assert/strict";
import { appendFileSync, cpSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { buildSync } from "esbuild";
import { blocks } from "../fixtures/pages.js";
import { chromium, Program, ROOT, scratchFolder, shipDev, tokenFor } from "../harness/index.js";

const block = (language) => blocks("guides/react.md", language).join("\n");

const MISUSE = `
import type { Database } from "./sync/index.js";
import { useQuery } from "./sync/react.js";
import { html } from "./sync/elements.js";
export function useWrongly(db: Database) {
  // @ts-expect-error: it needs arguments
  useQuery(db.query.my_todos);
  // @ts-expect-error: it is not a boolean
  useQuery(db.query.my_todos, { done: "yes" });
  const todos = db.query.my_todos({ done: true });
  document.querySelector("ship-list")?.show(db, todos, { row: (todo) => html\`\${todo.title.length}\` });
  // @ts-expect-error: there is no such column
  document.querySelector("ship-list")?.show(db, todos, { row: (todo) => html\`\${todo.name}\` });
  // @ts-expect-error: a string is not markup
  document.querySelector("ship-list")?.show(db, todos, { row: (todo) => todo.title });
}`;

const SERVER = `
import { renderToString } from "react-dom/server";
import { App } from "./app.js";
import { connect, snapshot } from "./sync/index.js";
export async function render(url, token) {
  const db = connect({ url, token: () => token, onDeadLetter() {} });
  const text = await snapshot(db, [db.query.my_todos({ done: false })]);
  const body = renderToString(<App db={db} />);
  await db.close();
  return \`<!doctype html><link rel="icon" href="data:,"><main>\${body}</main>
    <script type="application/json">\${text}</script><script type="module" src="hydrate.js"></script>\`;
}`;

const HYDRATE = `
import { StrictMode } from "react";
import { flushSync } from "react-dom";
import { hydrateRoot } from "react-dom/client";
import { App } from "./app.js";
import { connect, hydrate } from "./sync/index.js";
const token = async () => (await fetch("/dev/token?sub=ana")).text();
const db = connect({ url: "/", token, onDeadLetter() {}, snapshot: hydrate(document.querySelector("body > script").text) });
const row = document.querySelector("li");
flushSync(() => hydrateRoot(document.querySelector("main"), <StrictMode><App db={db} /></StrictMode>));
globalThis.keptItsRow = () => row.isConnected;`;

test("the React example", async (t) => {
  const cwd = scratchFolder();
  cpSync(join(ROOT, "examples/react"), cwd, { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  appendFileSync(join(cwd, "schema.sql"), block("sql"));
  const sources = { "manual.tsx": block("tsx"), "misuse.ts": MISUSE, "server.jsx": SERVER, "hydrate.jsx": HYDRATE };
  for (const [name, text] of Object.entries(sources)) writeFileSync(join(cwd, name), text);
  const [dev, bundle] = block("sh")
    .split("\n")
    .map((line) => line.split(" ").slice(2));
  const [{ open, errors }, { url, database }] = await Promise.all([chromium(t), shipDev(t, dev, { cwd })]);
  const tool = async (name, args) => {
    const program = new Program(join(ROOT, "node_modules/.bin", name), args, { cwd });
    assert.equal((await program.ended()).code, 0, program.stdout + program.stderr);
  };
  await tool("esbuild", bundle.slice(0, -1));

  await t.test("it and the manual compile, and a misuse of a hook or an element does not", () =>
    tool("tsc", [
      ...["--ignoreConfig", "--strict", "--noEmit", "--module", "preserve", "--target", "es2022", "--jsx", "react-jsx"],
      ...["main.tsx", "manual.tsx", "misuse.ts"],
    ]),
  );

  const page = await open("about:blank");
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  const row = (title, state) => page.locator(`li[data-state=${state}]:has([value="${title}"])`);
  const add = async (title) => {
    await page.getByRole("textbox", { name: "New todo" }).fill(title);
    await page.keyboard.press("Enter");
  };

  await t.test("in StrictMode, it reads, writes and keeps a draft, on one stream", async () => {
    let streams = 0;
    page.on("request", (request) => request.url().endsWith("/v1/stream") && streams++);
    await page.goto(url);
    await page.getByText("live, 0 to send").waitFor();
    await add("Door");
    await row("Door", "confirmed").waitFor();
    await add("Door");
    await row("Door", "failed").getByRole("button", { name: "Dismiss" }).click();

    const title = page.getByRole("textbox", { name: "Title" }).first();
    await title.fill("Half a thought");
    await database.sql(`
      UPDATE todos SET title = 'Elsewhere'; INSERT INTO todos VALUES (gen_random_uuid(), 'ana', 'Gate', false, 'infinity')`);
    await row("Gate", "confirmed").waitFor();
    assert.equal(await title.inputValue(), "Half a thought");
    await title.press("Escape");
    assert.equal(await title.inputValue(), "Elsewhere");
    await title.fill("");
    await title.press("Enter");
    assert.match(await title.evaluate((field) => field.validationMessage), /todos_title_check/);
    await title.fill("Last words");
    await database.sql("UPDATE todos SET done = true WHERE title = 'Elsewhere'");
    await database.reaches("SELECT count(*) = 1 FROM todos WHERE title = 'Last words'");
    assert.equal(streams, 1);

    await page.getByRole("checkbox").check();
    await row("Last words", "confirmed").waitFor();
    assert.deepEqual(errors, []);
  });

  await t.test("a reload commits a draft", async () => {
    await page.getByRole("textbox", { name: "Title" }).first().fill("Cut short");
    await page.reload();
    await database.reaches("SELECT count(*) = 1 FROM todos WHERE title = 'Cut short'");
  });

  await t.test("a server renders it, and the browser hydrates that", async () => {
    const build = (entry, outfile, options) =>
      buildSync({
        absWorkingDir: cwd,
        entryPoints: [entry],
        outfile,
        bundle: true,
        format: "esm",
        jsx: "automatic",
        ...options,
      });
    build("server.jsx", "server.mjs", { packages: "external" });
    build("hydrate.jsx", "public/hydrate.js");
    const { render } = await import(join(cwd, "server.mjs"));
    const rendered = await render(url, tokenFor("ana"));
    assert.match(rendered, /value="Gate"/);
    writeFileSync(join(cwd, "public/rendered.html"), rendered);
    await page.goto(`${url}/rendered.html`);
    await add("Hinge");
    await row("Hinge", "confirmed").waitFor();
    assert.deepEqual([await page.evaluate(() => keptItsRow()), errors], [true, []]);
  });
});
