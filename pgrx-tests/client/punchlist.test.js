import assert from "node:assert/strict";
import { test } from "node:test";
import { chromiumProfile } from "../harness/browser.js";
import { Fanout } from "../harness/fanout.js";
import { assertNeverSent } from "../harness/index.js";
import { Line } from "../harness/line.js";
import { FRONT_DOOR, footer, holdWrites, item, punchlist, rename, STAFF_DOOR, takePart } from "../harness/punchlist.js";
import { settle } from "../harness/settle.js";
import { Subscriber } from "../harness/subscriber.js";

/** Another crew's member, who asks for Harbor Finish's rows as well as her own. */
async function outsider(t, url, database) {
  const [{ id, crew_id }] = await database.sql("SELECT id, crew_id FROM projects WHERE code = 'HF-112'");
  const queries = [
    { name: "my_projects" },
    { name: "items_for_project", args: { project_id: id } },
    { name: "stock_for_crew", args: { crew_id } },
  ];
  const cleo = new Subscriber(Object.assign(new Fanout(), { url }), "cleo", queries);
  t.after(() => cleo.leave());
  return cleo.connect();
}

test("Punchlist, online and offline", async (t) => {
  const { url, database, open, story } = await punchlist(t);

  await story(
    "two windows share their edits and race for the last part, and another crew hears nothing",
    ["ana", "ben"],
    async (pages, t) => {
      const [ana, ben] = pages;
      const cleo = await outsider(t, url, database);

      const sendRename = await holdWrites(ana);
      await rename(ana, "Touch up paint behind reception", "Repaint reception");
      await item(ana, "Repaint reception", "saving").waitFor();
      assert.equal(await item(ben, "Repaint reception").count(), 0);
      sendRename();
      for (const page of pages) await item(page, "Repaint reception", "confirmed").waitFor();

      await database.sql("UPDATE items SET title = 'Repaint from SQL' WHERE title = 'Repaint reception'");
      for (const page of pages) await item(page, "Repaint from SQL", "confirmed").waitFor();

      const racers = [
        { page: ana, title: FRONT_DOOR },
        { page: ben, title: STAFF_DOOR },
      ];
      const starts = await Promise.all(pages.map(holdWrites));
      for (const { page, title } of racers) {
        await takePart(page, title);
        await item(page, title, "pending").waitFor();
      }
      for (const start of starts) start();
      for (const { page, title } of racers) await item(page, title, "pending").waitFor({ state: "detached" });
      await database.reaches("SELECT on_hand = 0 FROM stock WHERE sku = 'Door closer'");
      const closed = await database.sql("SELECT title FROM items WHERE status = 'done' AND title IN ($1, $2)", [
        FRONT_DOOR,
        STAFF_DOOR,
      ]);
      assert.equal(closed.length, 1);
      const [winner, loser] = closed[0].title === FRONT_DOOR ? racers : racers.toReversed();
      for (const page of pages)
        assert.ok(await item(page, winner.title, "confirmed").getByRole("checkbox").isChecked());
      const failed = item(loser.page, loser.title, "failed");
      assert.match(await failed.innerText(), /Someone else took the last one/);
      assert.equal(await failed.getByRole("checkbox").isChecked(), false);

      await winner.page.getByRole("button", { name: "Restock Door closer" }).click();
      await loser.page.locator(".part", { hasText: "Door closer" }).getByText("1 left").waitFor();
      await failed.getByRole("button", { name: "Retry" }).click();
      for (const page of pages)
        await item(page, loser.title, "confirmed").getByRole("checkbox", { checked: true }).waitFor();

      await settle(database, cleo);
      const theirs = await database.sql(`
    SELECT unnest(ARRAY[items.id::text, title, projects.id::text, client_name, stock.id::text, sku]) AS text
    FROM items JOIN projects ON projects.id = project_id JOIN stock USING (crew_id) WHERE code = 'HF-112'`);
      assert.match(cleo.bytes, /Summit Climbing Gym/);
      assertNeverSent(cleo, "Repaint", ...theirs.map(({ text }) => text));
    },
  );

  await story("a draft survives other people's edits, and Escape gives it up", ["ana"], async ([ana]) => {
    await item(ana, FRONT_DOOR).getByRole("textbox").fill("Half a thought");
    await database.sql("UPDATE items SET title = 'Changed elsewhere' WHERE title = $1", [FRONT_DOOR]);
    const title = item(ana, "Changed elsewhere").locator("textarea:focus");
    assert.equal(await title.inputValue(), "Half a thought");
    await title.press("Escape");
    assert.equal(await title.inputValue(), "Changed elsewhere");
  });

  await story(
    "work done while the server is out of reach shows at once, and is sent when it is back",
    ["ana", "ben"],
    async ([ana, ben]) => {
      await ana.route("**/v1/*", (route) => route.abort());
      // This ends every stream, and Ana cannot open another.
      await database.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_replication");
      await ana.getByRole("textbox", { name: "New item" }).fill("<b>Oil the gate</b>");
      await ana.keyboard.press("Enter");
      await item(ana, "<b>Oil the gate</b>", "saving").getByRole("button", { name: "Block" }).press("Enter");
      await footer(ana, /Offline.*2 changes to send/);
      await ana.unrouteAll();
      await item(ben, "<b>Oil the gate</b>").getByRole("button", { name: "Unblock" }).waitFor();
      await footer(ana, "Live");

      await ana.getByRole("link", { name: "Northgate Library" }).click();
      await item(ana, "Patch the wall by the returns slot").waitFor();
      await ana.getByRole("combobox", { name: "Signed in as" }).selectOption("dara");
      await ana.getByRole("heading", { name: "Weir Road Primary School" }).waitFor();
    },
  );

  await story(
    "law 5: offline work outlasts the browser, goes on in two tabs, and lands once",
    ["ben"],
    async ([ben], t) => {
      const line = await Line.start(t, url);
      const address = `${line.url}/?user=ana`;
      const restock = (page) => page.getByRole("button", { name: "Restock Ceiling tile" }).click();
      const tiles = (page, count) =>
        page.locator(".part", { hasText: "Ceiling tile" }).getByText(`${count} left`).waitFor();

      const before = await chromiumProfile(t);
      const morning = await before.open(address);
      await morning.locator("html[data-works-offline]").waitFor();
      await Promise.all([tiles(morning, 12), item(morning, FRONT_DOOR).waitFor()]);
      line.cut();
      await takePart(morning, FRONT_DOOR);
      await restock(morning);
      await footer(morning, /Offline.*2 changes to send/);
      await before.context.close();

      const after = await chromiumProfile(t, before.folder);
      const first = await after.open(address);
      await item(first, FRONT_DOOR, "pending").waitFor();
      await tiles(first, 13);
      await rename(first, "Touch up paint behind reception", "Repaint reception");
      const second = await after.open(address);
      await second.getByRole("textbox", { name: "New item" }).fill("Oil the gate");
      await second.keyboard.press("Enter");
      await restock(second);
      for (const page of [first, second]) {
        for (const title of ["Repaint reception", "Oil the gate"]) await item(page, title, "saving").waitFor();
        await footer(page, /Offline.*5 changes to send/);
        await page.locator("ship-changes").getByText("Add “Oil the gate”").waitFor();
      }

      await takePart(ben, STAFF_DOOR);
      await restock(ben);
      await item(ben, "Touch up paint behind reception").getByRole("checkbox").uncheck();
      await database.reaches("SELECT status = 'open' FROM items WHERE title LIKE 'Touch up%'");

      line.mend();
      for (const page of [first, second]) await page.evaluate(() => dispatchEvent(new Event("online")));
      for (const page of [first, second]) {
        await footer(page, /^Live1 change not saved$/);
        assert.match(await item(page, FRONT_DOOR, "failed").innerText(), /Someone else took the last one/);
        await page.locator("ship-changes").getByText(`Close “${FRONT_DOOR}” with a part`).waitFor();
      }
      const truth = await database.sql(`
    SELECT title, status = 'done' AS done FROM items WHERE project_id = md5('HF-112')::uuid ORDER BY sort_key`);
      assert.equal(truth.length, 8);
      assert.deepEqual(truth.slice(0, 3), [
        { title: FRONT_DOOR, done: false },
        { title: STAFF_DOOR, done: true },
        { title: "Repaint reception", done: false },
      ]);
      assert.equal(await database.value("SELECT on_hand FROM stock WHERE sku = 'Ceiling tile'"), 15);
      const read = (rows) =>
        rows.map((row) => ({ title: row.querySelector("textarea").value, done: row.querySelector("input").checked }));
      for (const page of [first, second, ben]) {
        await tiles(page, 15);
        assert.deepEqual(await page.locator("#items li").evaluateAll(read), truth);
      }
      assert.deepEqual([...before.errors, ...after.errors], []);
    },
  );

  await story(
    "a share link shows one project live, without its trash, until the link is replaced",
    ["ana"],
    async ([ana]) => {
      await ana.getByRole("button", { name: "Share" }).click();
      const guest = await open(
        `${url}/${await ana.getByRole("link", { name: "Read-only link" }).getAttribute("href")}`,
      );
      await ana.keyboard.press("Escape");
      const report = guest.getByRole("listitem").filter({ hasText: FRONT_DOOR });
      await report.getByText("Open").waitFor();
      assert.equal(await guest.locator("input, textarea, button").count(), 0);

      await item(ana, FRONT_DOOR).getByRole("checkbox").check();
      await report.getByText("Done").waitFor();
      await ana.getByRole("button", { name: `Trash: ${FRONT_DOOR}` }).click();
      await report.waitFor({ state: "detached" });
      await ana.getByText("Trash (1)").click();
      await ana.getByRole("button", { name: `Restore: ${FRONT_DOOR}` }).click();
      await item(ana, FRONT_DOOR, "confirmed").waitFor();
      await report.getByText("Done").waitFor();

      await database.sql("UPDATE projects SET share_token = gen_random_uuid()");
      await guest.getByText("This link does not lead to a project").waitFor();
      await report.waitFor({ state: "hidden" });
    },
  );
});
