// Usage: browser.mjs boot|drain SIZE ROUNDS FOLDER URL TOKEN PROJECT. Prints milliseconds in Chromium, a round a line.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { CHROMIUM } from "../pgrx-tests/harness/paths.js";

const [name, size, rounds, folder, url, token, project_id] = process.argv.slice(2);
const profile = await mkdtemp(join(tmpdir(), "ship-bench-"));
const context = await chromium.launchPersistentContext(profile, { executablePath: CHROMIUM, args: ["--disable-gpu"] });
const page = await context.newPage();

/** Loads the page anew. Its `open` connects, and gives the first `size` items in order. */
async function load() {
  await page.route("**/blank", (route) => route.fulfill({ contentType: "text/html", body: "" }));
  await page.route("**/sync/**", (route) => route.fulfill({ path: folder + route.request().url().split("/sync")[1] }));
  await page.goto(`${url}/blank`);
  await page.evaluate(
    async ([token, project_id, size]) => {
      const { connect } = await import("/sync/index.js");
      globalThis.size = size;
      globalThis.when = (source, check) =>
        new Promise((resolve) => source.subscribe((value) => check(value) && resolve(value)));
      globalThis.open = () => {
        globalThis.db = connect({ url: "/", token: () => token, onDeadLetter: reportError });
        return db.query.first_items({ project_id, last: String(size).padStart(8, "0") });
      };
    },
    [token, project_id, Number(size)],
  );
  await page.unrouteAll();
}

const CASES = {
  /** From `connect` to the sorted rows, with no network. */
  async boot() {
    await load();
    await context.setOffline(true);
    const time = await page.evaluate(async () => {
      const started = performance.now();
      const { data } = await when(open(), (synced) => synced.data || synced.failure);
      if (data?.length !== size) throw new Error(`the disk gave ${data?.length} rows`);
      return performance.now() - started;
    });
    await context.setOffline(false);
    return time;
  },
  /** From the network's return until a stored queue, with one write for each row, is confirmed. */
  async drain() {
    await context.setOffline(true);
    await load();
    await page.evaluate(async () => {
      globalThis.items = open();
      globalThis.title = crypto.randomUUID();
      const { data } = await when(items, ({ state }) => state === "stale");
      for (const { value } of data) db.mutate.rename_item({ id: value.id, title });
      await when(db.writes, ({ stored }) => stored === size);
      globalThis.started = when(db.status, ({ connection }) => connection !== "lost").then(() => performance.now());
    });
    await context.setOffline(false);
    return page.evaluate(async () => {
      await when(db.writes, ({ queued }) => !queued.length);
      const time = performance.now() - (await started);
      const landed = items.get().data.filter(({ state, value }) => state === "confirmed" && value.title === title);
      if (landed.length !== size) throw new Error(`${landed.length} writes landed`);
      await db.close();
      return time;
    });
  },
};

try {
  await load();
  await page.evaluate(() => when(open(), ({ state }) => state === "success").then(() => db.close()));
  for (let round = 0; round < Number(rounds); round++) console.log(await CASES[name]());
} finally {
  await context.close();
  await rm(profile, { recursive: true });
}
