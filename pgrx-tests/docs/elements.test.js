import assert from "node:assert/strict";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { blocks } from "../fixtures/pages.js";
import { assertAccessible } from "../harness/axe.js";
import { chromiumProfile } from "../harness/browser.js";
import { Program, ROOT, scratchFolder, shipDev } from "../harness/index.js";

const example = (page, language) => blocks(page, language)[0];

test("the app of docs/guides/elements.md and docs/guides/offline-shell.md, under ship dev --offline", async (t) => {
  const [app, out] = [scratchFolder(), scratchFolder()];
  writeFileSync(join(app, "index.html"), example("guides/elements.md", "html"));
  writeFileSync(join(app, "main.js"), example("guides/elements.md", "js") + example("guides/offline-shell.md", "js"));
  const scripts = ["schema", "seed"].map((name) => `--${name}=${join(ROOT, "examples/punchlist", name)}.sql`);
  const [{ context, open, errors }, { url, database }] = await Promise.all([
    chromiumProfile(t),
    shipDev(t, [...scripts, "--offline", `--app=${app}`, `--out=${out}`]),
  ]);
  const closers = (page, count) => page.locator("ship-list li", { hasText: `Door closer: ${count}` });
  const airplane = (page, checked) => page.getByRole("switch", { name: "Airplane", checked });
  const onHand = () => database.value("SELECT on_hand FROM stock WHERE sku = 'Door closer'");

  const installed = context.waitForEvent("console", (message) => /^\d+ files open offline$/.test(message.text()));
  const first = await open(url);
  await installed;
  const second = await open(url);

  await t.test("on a phone, the buttons cover nothing of the page", async () => {
    const size = first.viewportSize();
    await first.setViewportSize({ width: 390, height: 300 });
    await first.evaluate(() => Object.assign(document.body.style, { minHeight: "100vh" }));
    const [page, buttons] = await Promise.all([first.locator("body").boundingBox(), airplane(first).boundingBox()]);
    assert.ok(buttons.y >= page.y + page.height);
    await first.setViewportSize(size);
  });

  await t.test("the switch cuts every tab, and stays on over a reload", async () => {
    await closers(second, 1).waitFor();
    await airplane(second, false).click();
    await airplane(first, true).waitFor();
    await first.locator("ship-status", { hasText: "Offline" }).waitFor();
    await closers(first, 1).getByRole("button").click();
    await first.locator("ship-changes", { hasText: "Restock" }).waitFor();
    await first.getByText("1 change to send").waitFor();
    await first.reload();
    await closers(first, 2).waitFor();
    await airplane(first, true).waitFor();
    assert.equal(await onHand(), 1);
  });

  await t.test("the overlay shows queries, the queue, kinds and lag", async () => {
    await closers(first, 2).getByRole("button").click();
    await first.getByRole("button", { name: "2 queued" }).click();
    await first.getByRole("row", { name: /^stock_for_crew .* stale 4$/ }).waitFor();
    await first
      .getByRole("row", { name: /^restock .* accepted on disk$/ })
      .nth(1)
      .waitFor();
    await assertAccessible(first);
    await airplane(first, true).click();
    await first.locator("ship-dev dl", { hasText: /^accepted1request0server0demotions0lag\d+ ms$/ }).waitFor();
    await first.getByText("Queue (0)").waitFor();
    assert.equal(await onHand(), 3);
  });

  await t.test("the client in --out has none of it", async () => {
    const grep = new Program("grep", ["-rliE", "airplane|ship-dev|runtime/dev", out]);
    assert.deepEqual([(await grep.ended()).code, grep.stdout], [1, ""]);
  });
  assert.deepEqual(errors, []);
});

test("the editor of docs/guides/text.md", async (t) => {
  const [app, punchlist] = [scratchFolder(), join(ROOT, "examples/punchlist")];
  writeFileSync(join(app, "index.html"), example("guides/text.md", "html"));
  cpSync(join(punchlist, "app/db.js"), join(app, "db.js"));
  const scripts = ["schema", "seed"].map((name) => `--${name}=${join(punchlist, name)}.sql`);
  const [{ open }, { url, database }] = await Promise.all([
    chromiumProfile(t),
    shipDev(t, [...scripts, `--app=${app}`]),
  ]);
  const id = await database.value("SELECT id FROM items WHERE title = 'Front door slams shut'");
  const page = await open(`${url}/?item=${id}`);
  await page.getByRole("textbox", { name: "Notes" }).fill("Needs a closer");
  await database.reaches("SELECT notes = 'Needs a closer' FROM items WHERE id = $1", [id]);
});
