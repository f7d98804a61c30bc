import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { buildSync } from "esbuild";
import { Device } from "../../client/tests/support/device.js";
import { HELPDESK } from "../../client/tests/support/helpdesk.js";
import { visit } from "../harness/browser.js";
import { chromium, Program, poll, ROOT, scratchFolder, shipDev, tokenFor } from "../harness/index.js";

const APP = `
import { StrictMode, useLayoutEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { html } from "./sync/elements.js";
import { connect, set } from "./sync/index.js";
import { usePages, useQuery } from "./sync/react.js";

const db = connect({ url: "/", token: () => ${JSON.stringify(tokenFor("ana"))}, onDeadLetter() {} });
const drawn: Record<string, number[]> = { queue: [], found: [] };
Object.assign(globalThis, { db, set, drawn });

function App() {
  const { result, hasMore, isLoadingMore, loadMore } = usePages(db.query.queue, { n: 15 }, "n");
  const [n, setN] = useState(2);
  const found = useQuery(db.query.search, { words: "ticket 3", n });
  const [tickets, matches] = ["data" in result ? result.data : [], "data" in found ? found.data : []];
  useLayoutEffect(() => {
    for (const [name, { length }] of [["queue", tickets], ["found", matches]] as const) {
      if (drawn[name]?.at(-1) !== length) drawn[name]?.push(length);
    }
  });
  return <>
    <p>{tickets.length} tickets, {result.state}, {isLoadingMore ? "loading more" : hasMore ? "more" : "all"}</p>
    <p>Found {matches.map(({ value }) => value.id).join(" ")}, {found.state}</p>
    <button onClick={loadMore}>More tickets</button>
    <button onClick={() => setN(n + 2)}>More matches</button>
  </>;
}
createRoot(document.querySelector("main") as Element).render(<StrictMode><App /></StrictMode>);
const [totals, title] = Array.from(document.querySelectorAll("ship-list"));
totals?.show(db, db.query.per_stage(), { key: ({ stage }) => stage, row: (row) => html\`\${row.tickets} \${row.stage}\` });
title?.show(db, db.query.next_title(), { row: (text) => html\`Next is \${text}\` });

export function useWrongly() {
  // @ts-expect-error: there is no such parameter
  usePages(db.query.queue, {}, "count");
  // @ts-expect-error: it takes no number
  usePages(db.query.queue, {}, "wanted");
}`;

const PAGE = `<!doctype html><link rel="icon" href="data:,"><main></main><ship-list></ship-list><ship-list></ship-list>
<script type="module" src="app.js"></script>`;

test("every strategy in Chromium, in tabs and on disk", async (t) => {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, "public"));
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  const files = { "schema.sql": HELPDESK, "app.tsx": APP, "public/index.html": PAGE };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const flags = ["--schema=schema.sql", "--react", "--out=sync", "--app=public"];
  const [{ browser }, { url, database }] = await Promise.all([chromium(t), shipDev(t, flags, { cwd })]);
  const options = { absWorkingDir: cwd, bundle: true, format: "esm", jsx: "automatic" };
  buildSync({ ...options, entryPoints: ["app.tsx"], outfile: "public/app.js" });

  const device = await Device.start(t, browser, url);
  const open = async () => visit(await device.context.newPage(), device.url, device.errors);
  const shows = (page, ...texts) => Promise.all(texts.map((text) => page.getByText(text, { exact: true }).waitFor()));
  const click = (page, name) => page.getByRole("button", { name }).click();
  const disk = (page) => page.evaluate(async () => (await import("/support/tab.js")).disk());
  const leader = await open();
  await shows(leader, "15 tickets, success, more", "Found 39 38, success", "40 open", "Next is Ticket 1");
  const follower = await open();

  await t.test("the app compiles, and a misuse of the hook does not", async () => {
    const strict = ["--ignoreConfig", "--strict", "--noEmit", "--module", "preserve", "--target", "es2022"];
    const tsc = new Program(join(ROOT, "node_modules/.bin/tsc"), [...strict, "--jsx", "react-jsx", "app.tsx"], { cwd });
    assert.equal((await tsc.ended()).code, 0, tsc.stdout);
  });

  await t.test("a following tab loads more without ever drawing less, and the disk has each row once", async () => {
    await shows(follower, "15 tickets, success, more", "Found 39 38, success");
    await click(follower, "More tickets");
    await click(follower, "More matches");
    await shows(follower, "30 tickets, success, more", "Found 39 38 37 36, success");
    await shows(leader, "15 tickets, success, more", "Found 39 38, success");
    assert.deepEqual(await follower.evaluate(() => drawn), { queue: [0, 15, 30], found: [0, 2, 4] });
    await poll(async () => (await disk(leader)).includes("Ticket 30"), "the second page to be stored");
    assert.equal((await disk(leader)).match(/Ticket 14/g).length, 1);
    assert.equal(device.streams.size, 1);
  });

  await t.test("after a reload with no network, stored rows show, page and take writes", async () => {
    await leader.close();
    device.online = false;
    await follower.reload();
    await shows(follower, "15 tickets, stale, more", "Found 39 38, stale", "40 open");
    await click(follower, "More tickets");
    await shows(follower, "30 tickets, stale, more");
    await click(follower, "More tickets");
    await follower.evaluate(() => db.table.tickets.update(1, { stage: set("done"), title: set("Finished") }));
    await shows(follower, "30 tickets, stale, loading more", "39 open", "1 done", "Next is Finished");
    await device.reconnect();
    await shows(follower, "39 tickets, success, all", "39 open", "Found 39 38, success");
    assert.deepEqual((await follower.evaluate(() => drawn)).queue, [0, 15, 30, 39]);
  });

  await t.test("law 6: with the user's access, every row leaves the tabs and the disk", async () => {
    const other = await open();
    await shows(other, "Found 39 38, success");
    await database.sql("DELETE FROM members WHERE user_id = 'ana'");
    for (const page of [follower, other]) await shows(page, "0 tickets, success, all", "Found , success");
    await poll(async () => !/Ticket \d/.test(await disk(other)), "the rows to leave the disk");
    assert.deepEqual(device.errors, []);
  });
});
