import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { visit } from "../harness/browser.js";
import { freePort } from "../harness/cluster.js";
import { chromium, Program, ROOT, scratchFolder, shipDev } from "../harness/index.js";

const HOSTILE = `</script><img src=x onerror="window.hacked=1"><!-- "&'`;

test("examples/first-paint", async (t) => {
  const app = join(scratchFolder(), "app");
  cpSync(join(ROOT, "examples/first-paint"), app, { recursive: true });
  const PORT = await freePort();
  const home = `http://127.0.0.1:${PORT}`;
  const scripts = ["schema", "seed"].map((name) => `--${name}=${join(ROOT, "examples/punchlist", name)}.sql`);
  const [{ browser, open, errors }, { url, database }] = await Promise.all([
    chromium(t),
    shipDev(t, [...scripts, `--out=${join(app, "sync")}`], { env: { SHIP_CORS_ORIGINS: home } }),
  ]);
  const server = new Program(process.execPath, [join(app, "server.js")], { env: { SHIP_URL: url, PORT } });
  t.after(() => server.stop());
  await server.printed(/http:/);
  const titles = (page) => page.locator("input[name=title]").evaluateAll((inputs) => inputs.map(({ value }) => value));
  const shows = (page, title) =>
    page.waitForFunction(
      (title) => [...document.querySelectorAll("input")].some(({ value }) => value === title),
      title,
    );
  const first = await open(home, { javaScriptEnabled: false });
  const id = await first.locator("li").first().getAttribute("data-key");
  const retitle = (title) => database.sql("UPDATE items SET title = $1 WHERE id = $2", [title, id]);

  await t.test("with scripts off the rows are readable, text stays text, and the controls are inert", async () => {
    await retitle(HOSTILE);
    await first.reload();
    assert.deepEqual([(await titles(first))[0], await first.locator("img").count()], [HOSTILE, 0]);
    assert.equal(await first.locator("input").first().isDisabled(), true);
  });

  /** Opens the page, and records what its stream brings and what touches its list once that is parsed. */
  async function watched(context, before = () => {}) {
    const page = await context.newPage();
    await page.route("**/page.js", async (route) => {
      await before();
      await route.continue();
    });
    await page.addInitScript(() => {
      Object.assign(globalThis, { streamed: "", touches: 0 });
      const { decode } = TextDecoder.prototype;
      TextDecoder.prototype.decode = function (...chunk) {
        const text = decode.apply(this, chunk);
        globalThis.streamed += text;
        return text;
      };
      document.addEventListener("readystatechange", () => {
        const all = { subtree: true, childList: true, attributes: true, characterData: true };
        if (document.readyState === "interactive")
          new MutationObserver(() => touches++).observe(document.querySelector("ul"), all);
      });
    });
    return visit(page, home, errors);
  }
  const caughtUp = async (page) => {
    await page.waitForFunction(() => streamed.includes("event: commit"));
    return page.evaluate(() => ({ touches, rowEvents: streamed.split("event: rows").length - 1 }));
  };

  const context = await browser.newContext();
  await t.test("the browser attaches with no row fetched and no node touched, then follows and writes", async () => {
    const page = await watched(context);
    assert.deepEqual(await caughtUp(page), { touches: 0, rowEvents: 0 });
    await retitle("From SQL");
    await shows(page, "From SQL");
    await page.locator("input").first().fill("From the page");
    await page.keyboard.press("Enter");
    await database.reaches(`SELECT title = 'From the page' FROM items WHERE id = '${id}'`);
    await page.close();
  });

  await t.test("law 7: over older stored rows, what was committed after the render is all that is sent", async () => {
    await retitle("While away");
    const page = await watched(context, () => retitle("After the render"));
    await shows(page, "After the render");
    const streamed = await page.evaluate(() => streamed);
    assert.deepEqual(
      [streamed.match(/event: (scope|rows)/g), streamed.includes("While away")],
      [["event: rows"], false],
    );
  });

  await t.test("a second tab attaches without a touch, through the first one's stream", async () => {
    const page = await watched(context);
    await page.waitForFunction(() => !document.querySelector("fieldset").disabled);
    const other = (await titles(page)).length - 1;
    await page.locator("input").nth(other).fill("From the second tab");
    assert.equal(await page.evaluate(() => touches), 0);
    await page.keyboard.press("Enter");
    await shows(context.pages()[0], "From the second tab");
    await retitle("For both");
    await shows(page, "For both");
    assert.doesNotMatch(await page.evaluate(() => streamed), /event:/);
  });
  assert.deepEqual(errors, []);
});
