// docs/start/quickstart.md, step by step.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { blocks } from "../fixtures/pages.js";
import { assertAccessible } from "../harness/axe.js";
import { chromium, scratchFolder, shipDev } from "../harness/index.js";

const source = (language) => blocks("start/quickstart.md", language).join("\n");
const item = (page, name, state) => page.locator(`#items li[data-state=${state}]`, { hasText: name });
const claim = (page, name) => item(page, name, "confirmed").getByRole("button", { name: "I will buy it" }).click();
const airplane = (page, checked) => page.getByRole("switch", { name: "Airplane", checked }).click();

async function submit(page, label, text) {
  await page.getByLabel(label).fill(text);
  await page.keyboard.press("Enter");
}

test("the quickstart makes a shopping list that two users share", async (t) => {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, "public"));
  writeFileSync(join(cwd, "schema.sql"), source("sql"));
  writeFileSync(join(cwd, "public/index.html"), source("html"));
  writeFileSync(join(cwd, "public/main.js"), source("js"));
  const flags = source("sh").trim().split(" ").slice(2);
  const [{ open, errors }, { url, database, process }] = await Promise.all([chromium(t), shipDev(t, flags, { cwd })]);
  const [ana, ben] = await Promise.all(["ana", "ben"].map((user) => open(`${url}/?user=${user}`)));

  await t.test("its schema loads with no warning", () => assert.doesNotMatch(process.stderr, /WARNING/));

  await t.test("a list reaches a user only when a member invites them", async () => {
    await submit(ana, "New list", "Weekend");
    await ana.getByRole("link", { name: "Weekend" }).click();
    await ana.getByRole("heading", { name: "To buy" }).waitFor();
    await submit(ana, "New item", "Milk");
    await item(ana, "Milk", "confirmed").waitFor();

    await ben.goto(ana.url().replace("user=ana", "user=ben"));
    await ben.locator("#items", { hasText: "Nothing here yet." }).waitFor();
    await submit(ben, "Invite a user", "ben");
    await ben.waitForFunction(() => !document.querySelector("#invite input").value);
    assert.deepEqual(await database.value("SELECT array_agg(user_id) FROM list_members"), ["ana"]);

    await submit(ana, "Invite a user", "ben");
    await ben.getByRole("link", { name: "Weekend" }).waitFor();
    await item(ben, "Milk", "confirmed").waitFor();
    await assertAccessible(ben);
  });

  await t.test("offline, an accepted write looks saved and a request waits", async () => {
    await airplane(ben, false);
    await submit(ben, "New item", "Bread");
    await ben.getByText("1 change to send").waitFor();
    await ben.reload();
    await item(ben, "Bread", "saving").waitFor();
    await claim(ben, "Milk");
    await item(ben, "Milk", "pending").getByText("Waiting for confirmation").waitFor();
  });

  await t.test("back online, the accepted write applies and the later claim fails", async () => {
    await claim(ana, "Milk");
    await item(ana, "Milk", "confirmed").getByText("ana buys it").waitFor();
    await airplane(ben, true);
    await item(ana, "Bread", "confirmed").waitFor();
    await item(ben, "Milk", "failed").getByText("Someone else was first.").waitFor();
  });

  await t.test("a tick, plain SQL and a removal all reach the other window", async () => {
    await ana.getByRole("checkbox", { name: "Bread" }).check();
    await ben.getByRole("checkbox", { name: "Bread", checked: true }).waitFor();
    await database.sql("UPDATE items SET done = true");
    for (const page of [ana, ben]) await page.getByRole("checkbox", { name: "Milk", checked: true }).waitFor();
    await database.sql("DELETE FROM list_members WHERE user_id = 'ben'");
    for (const list of ["#lists", "#items"]) await ben.locator(list, { hasText: "Nothing here yet." }).waitFor();
  });
  assert.deepEqual(errors, []);
});

test("the examples of docs/concepts/how-it-works.md are the quickstart's own SQL", () => {
  const examples = blocks("concepts/how-it-works.md", "sql");
  assert.ok(examples.length > 0);
  for (const example of examples) assert.ok(source("sql").includes(example), example);
});
