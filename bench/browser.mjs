// Usage: browser.mjs boot|drain SIZE ROUNDS FOLDER URL TOKEN PROJECT. Prints milliseconds in Chromium, a round a line.
import { inBrowser } from "./chromium.mjs";
import { project_id } from "./script.mjs";

const [name, size, rounds] = process.argv.slice(2);

const CASES = {
  /** From `connect` to the sorted rows, with no network. */
  async boot({ context, page, load }) {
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
  async drain({ context, page, load }) {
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

await inBrowser(async ({ context, page, load: loadBlank }) => {
  /** The page's `open` connects, and gives the first `size` items in order. */
  async function load() {
    await loadBlank("");
    await page.evaluate(
      ([project_id, size]) => {
        globalThis.size = size;
        globalThis.open = () => {
          globalThis.db = connect();
          return db.query.first_items({ project_id, last: String(size).padStart(8, "0") });
        };
      },
      [project_id, Number(size)],
    );
  }
  await load();
  await page.evaluate(() => when(open(), ({ state }) => state === "success").then(() => db.close()));
  for (let round = 0; round < Number(rounds); round++) console.log(await CASES[name]({ context, page, load }));
});
