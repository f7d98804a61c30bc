// The example issue tracker, in Chromium, over its 200,000 issues.
import assert from "node:assert/strict";
import { cpSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { assertAccessible } from "../harness/axe.js";
import { Database } from "../harness/database.js";
import { chromium, Program, poll, ROOT, run, scratchFolder } from "../harness/index.js";
import { BUILD } from "../harness/paths.js";
import { DEADLINE_MS } from "../harness/wait.js";

const ACME = "workspace_id = '00000001-0000-4000-8000-000000000000'";
const BUG = "00000002-0000-4000-8000-000000000000";
const key = (number) => `00000003-0000-4000-8000-${String(number).padStart(12, "0")}`;

/** Starts a copy of the example as `make issues` does. */
async function start(t) {
  const cwd = scratchFolder();
  cpSync(join(ROOT, "examples/issues"), cwd, { recursive: true });
  for (const name of ["node_modules", "package.json"]) symlinkSync(join(ROOT, name), join(cwd, name));
  const env = { PATH: BUILD + delimiter + process.env.PATH, ISSUES: undefined, PEOPLE: undefined };
  // It writes 700 MB as it starts, and removes them as it stops. On a busy disk, either can take minutes.
  const options = { env, deadlineMs: 4 * DEADLINE_MS, lastResort: "SIGTERM" };
  const program = new Program("node", [join(cwd, "start.js"), "--port=0"], options);
  let database;
  t.after(async () => {
    await database?.close();
    await program.stop();
  });
  const [, url, databaseUrl] = await program.printed(/(http:\S+)\nDATABASE_URL=(\S+)\n/);
  database = new Database(databaseUrl);
  return { cwd, url, database };
}

/** Keeps all that the page's streams bring in `streamed`. */
function recordStreams() {
  const { fetch } = globalThis;
  globalThis.streamed = "";
  globalThis.fetch = async (...args) => {
    const response = await fetch(...args);
    if (response.url.endsWith("/v1/stream")) {
      const record = new WritableStream({ write: (text) => (globalThis.streamed += text) });
      const text = response.clone().body.pipeThrough(new TextDecoderStream());
      text.pipeTo(record).catch(() => {});
    }
    return response;
  };
}

/** Waits until two readings agree. If they never do, it shows how they differ. */
async function agree(read, due) {
  let pair = [];
  const check = async () => {
    pair = [await read(), await due()];
    return isDeepStrictEqual(...pair);
  };
  await poll(check, "the page to agree with Postgres").catch((error) => {
    assert.deepEqual(...pair);
    throw error;
  });
}

test("the issue tracker", async (t) => {
  const { open, errors } = await chromium(t);
  const { cwd, url, database } = await start(t);
  // Each story has a new window.
  let page, list, issue, rows;
  const choose = (within, name, option) => within.getByRole("combobox", { name }).selectOption(option);
  const status = (name) => page.getByRole("navigation").getByRole("button", { name }).click();
  const asAna = (text) => database.as("user1", async (client) => (await client.query(text)).rows);
  const streamed = () => page.evaluate(() => streamed);

  const shown = () =>
    rows.evaluateAll((rows) =>
      rows.map((row) => {
        const texts = (selector) => Array.from(row.querySelectorAll(selector), (part) => part.textContent);
        return { line: texts(".number, .title, .assignee").join(" "), labels: texts(".label") };
      }),
    );
  /** Waits until the list is what Postgres shows the user. */
  const lists = (where = "true", order = "modified_at DESC", limit = 50) =>
    agree(shown, async () => {
      const due = await asAna(`
        SELECT concat(number, ' ', title, ' ', (SELECT name FROM users WHERE id = assignee_id)) AS line,
          ARRAY(SELECT name FROM issue_labels JOIN labels ON id = label_id WHERE issue_id = i.id ORDER BY id) AS labels
        FROM issues i WHERE ${ACME} AND ${where} ORDER BY ${order}, id LIMIT ${limit}`);
      assert.ok(due.length > 0, "there is something to show");
      return due;
    });
  async function counts() {
    const due = await asAna(
      `SELECT count(*) FROM issues WHERE ${ACME} GROUP BY ROLLUP (status) ORDER BY status NULLS FIRST`,
    );
    await agree(
      () => page.locator(".count").allTextContents(),
      () => due.map(({ count }) => Number(count).toLocaleString("en-US")),
    );
  }
  const edit = (number, changes) => database.sql(`UPDATE issues SET ${changes} WHERE id = '${key(number)}'`);
  const story = (name, tell) =>
    t.test(name, async (t) => {
      page = await open("about:blank", { viewport: { width: 1440, height: 900 } });
      t.after(() => page.close());
      [list, issue, rows] = [".list", "article", ".rows li"].map((selector) => page.locator(selector));
      page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      await page.addInitScript(recordStreams);
      await page.goto(url);
      await lists();
      await tell();
      assert.deepEqual(errors.splice(0), []);
    });

  await t.test("it has its rows and its strategies, and its types check", async () => {
    const [sizes] = await database.sql(`
      SELECT count(*)::int AS issues, (SELECT count(*)::int FROM workspaces) AS workspaces,
        (SELECT count(*)::int FROM issue_labels JOIN issues ON id = issue_id WHERE ${ACME}) AS links,
        (SELECT count(*)::int FROM comments JOIN issues ON issues.id = issue_id WHERE ${ACME}) AS comments
      FROM issues WHERE ${ACME}`);
    assert.deepEqual(sizes, { issues: 200_000, workspaces: 1001, links: 300_000, comments: 200_000 });
    assert.equal(await database.value("SELECT strategy FROM ship.queries WHERE name = 'search_issues'"), "refresh");
    await run(join(ROOT, "node_modules/.bin/tsc"), ["--project", cwd]);
  });

  await story("the first screen takes under 100 KB", async () => {
    await counts();
    const bytes = Buffer.byteLength(await streamed());
    t.diagnostic(`the first screen took ${bytes} bytes`);
    assert.ok(bytes > 10_000 && bytes < 100_000, `${bytes} bytes`);
  });

  await story("the list and the counts follow other users' writes", async () => {
    await edit(1, "title = 'Back from the past', confidential = false, status = 'doing', assignee_id = 'user7'");
    await rows.first().getByText("Back from the past").waitFor();
    await database.sql(`
      INSERT INTO issue_labels VALUES ('${key(1)}', '${BUG}') ON CONFLICT DO NOTHING;
      UPDATE users SET name = 'Renamed' WHERE id = 'user7';
      DELETE FROM issues WHERE id BETWEEN '${key(199_901)}' AND '${key(199_980)}'`);
    await lists();
    await counts();
  });

  await story("an issue that turns confidential leaves, and nothing more of it arrives", async () => {
    await edit(2, "title = 'Soon secret', confidential = false, creator_id = 'user2', assignee_id = NULL");
    await rows.getByText("Soon secret").click();
    await issue.getByRole("heading", { name: "Issue 2 " }).waitFor();
    await database.sql(`
      UPDATE issues SET title = 'Hush', confidential = true WHERE id = '${key(2)}';
      INSERT INTO comments VALUES (gen_random_uuid(), '${key(2)}', 'user2', 'Hush', now())`);
    await issue.getByText("This issue is confidential").waitFor();
    await lists();
    await counts();
    assert.doesNotMatch(await streamed(), /Hush/);

    await edit(2, "assignee_id = 'user1'");
    await issue.getByRole("listitem").getByText("Hush").waitFor();
    await lists();
  });

  await story("filters combine with each order, and stay live", async () => {
    const labelled = `EXISTS (SELECT FROM issue_labels WHERE issue_id = i.id AND label_id = '${BUG}')`;
    await choose(list, "Label", "bug");
    await lists(labelled);
    await database.sql(`DELETE FROM issue_labels WHERE issue_id = '${key(1)}'`);
    await lists(labelled);

    await choose(list, "Sort by", "Oldest");
    await status("To do");
    await lists(`${labelled} AND status = 'todo'`, "created_at");
    await database.sql(`INSERT INTO issue_labels VALUES ('${key(1)}', '${BUG}')`);
    await edit(1, "status = 'todo'");
    await lists(`${labelled} AND status = 'todo'`, "created_at");

    await choose(list, "Label", "Any");
    await choose(list, "Sort by", "Priority");
    await choose(list, "Assignee", "user7");
    await edit(1, "priority = 1");
    await lists("status = 'todo' AND assignee_id = 'user7'", "priority, modified_at DESC");
  });

  await story("an issue becomes overdue at its time, with no write", async () => {
    const overdue = "due_at < now() AND status NOT IN ('done', 'cancelled')";
    await list.getByRole("checkbox", { name: "Overdue" }).check();
    await lists(overdue);
    await edit(3, "title = 'Due soon', confidential = false, status = 'todo', due_at = now() + interval '2 seconds'");
    await rows.first().getByText("Due soon").waitFor();
    assert.equal(await database.value(`SELECT due_at < now() FROM issues WHERE id = '${key(3)}'`), true);
    await lists(overdue);
  });

  /** Scrolls to the end until the list has grown twice. No frame meanwhile may lack a row, or have moved one. */
  async function scrollsOn(where) {
    for (const length of [50, 100]) {
      const frames = await page.evaluate(async (length) => {
        const scroller = document.querySelector(".rows");
        const held = [...scroller.querySelectorAll("li")];
        scroller.scrollTop = scroller.scrollHeight;
        const look = () =>
          `${held.filter((row) => row.isConnected).length} at ${held.at(-1).getBoundingClientRect().top}`;
        const frames = new Set([look()]);
        const giveUp = performance.now() + 60_000;
        for (let after = 0; after < 3 && performance.now() < giveUp; frames.add(look())) {
          await new Promise(requestAnimationFrame);
          if (scroller.querySelectorAll("li").length > length) after++;
        }
        return [...frames];
      }, length);
      assert.match(frames.join(), RegExp(`^${length} at [\\d.]+$`));
      await lists(where, undefined, length + 50);
    }
  }

  await story("loading more never blanks the list or moves the scroll, and fetches only the new rows", async () => {
    const first = await rows.nth(10).getByRole("link").getAttribute("href");
    const sightings = async () => (await streamed()).split(first.slice(1)).length;
    const before = await sightings();
    await scrollsOn("true");
    assert.ok(before > 1);
    assert.equal(await sightings(), before);
  });

  await story("a page that is loaded again catches up, and still fetches only new rows", async () => {
    await page.getByRole("status").getByText("Live").waitFor();
    await page.goto("about:blank");
    await edit(6, "title = 'While away', confidential = false");
    await page.goto(url);
    await lists();
    const [first, from] = [await rows.nth(10).getByRole("link").getAttribute("href"), (await streamed()).length];
    await scrollsOn("true");
    assert.ok(!(await streamed()).slice(from).includes(first.slice(1)));
  });

  await story("rows that move to the top leave the scrolled view and the focus in place", async () => {
    await page.locator(".rows").evaluate((scroller) => scroller.scrollTo(0, 200));
    const watched = page.locator(`a[href="${await rows.nth(12).getByRole("link").getAttribute("href")}"]`);
    await watched.focus();
    const place = await watched.boundingBox();
    for (const number of [4, Number(await rows.nth(40).locator(".number").textContent())]) {
      await edit(number, "confidential = false");
      await lists();
      assert.deepEqual(await watched.boundingBox(), place);
      assert.ok(await watched.evaluate((link) => link === document.activeElement));
    }
  });

  await story("a search is live, and endless too", async () => {
    const found = "title ILIKE '%inbox freezes%'";
    await list.getByRole("searchbox").fill("Inbox FREEZES");
    await lists(found);
    await edit(5, "title = 'The inbox freezes again', confidential = false");
    await lists(found);
    await scrollsOn(found);
    await list.getByRole("searchbox").fill("%");
    await list.getByText("No issues match.").waitFor();
  });

  await story("an issue shows its last comments, then older ones, and new ones as they come", async () => {
    const comments = (limit) =>
      agree(
        () => issue.locator("li p").allTextContents(),
        async () => {
          const due = `SELECT body FROM comments WHERE issue_id = '${key(100)}' ORDER BY created_at DESC LIMIT ${limit}`;
          return (await database.sql(due)).map(({ body }) => body);
        },
      );
    await edit(100, "title = 'A long thread', confidential = false");
    await rows.getByText("A long thread").click();
    await comments(10);
    await database.sql(`INSERT INTO comments VALUES (gen_random_uuid(), '${key(100)}', 'user2', 'From Ben', now())`);
    await comments(10);
    const older = issue.getByRole("button", { name: "Older" });
    for (const limit of [20, 30, 40, 50, 60]) {
      await older.click();
      await comments(limit);
    }
    await older.waitFor({ state: "detached" });
  });

  await story("one user creates, edits, labels and comments, and another sees it", async () => {
    const ben = await open(`${url}/?user=user2`);
    const type = async (within, name, text) => {
      await within.getByRole("textbox", { name }).fill(text);
      await page.keyboard.press("Enter");
    };
    await type(list, "New issue", "A <b>new</b> one");
    await rows.first().getByText("A <b>new</b> one").waitFor();
    await type(issue, "Title", "A better title");
    await issue.getByRole("textbox", { name: "Description" }).fill("Steps");
    await issue.getByLabel("Due").fill("2031-05-06");
    await issue.getByRole("checkbox", { name: "security" }).check();
    await issue.getByRole("checkbox", { name: "bug" }).check();
    await issue.getByRole("checkbox", { name: "security" }).uncheck();
    await choose(issue, "Status", "In progress");
    await choose(issue, "Priority", "Urgent");
    await choose(issue, "Assignee", "user3");
    await type(issue, "New comment", "On it");
    await issue.getByRole("listitem").getByText("On it").waitFor();

    const seen = ben.getByRole("link", { name: /^In progress \d+ A better title bug Urgent Chidi/ });
    await seen.click();
    await ben.getByRole("article").getByText("On it").waitFor();
    assert.equal(await ben.getByRole("textbox", { name: "Description" }).inputValue(), "Steps");
    assert.equal(await ben.getByRole("article").getByLabel("Due").inputValue(), "2031-05-06");
    await lists();
    await counts();

    await ben.getByRole("checkbox", { name: "Confidential" }).click();
    await ben.getByRole("alert").getByRole("button", { name: "Dismiss" }).click();
    await issue.getByRole("checkbox", { name: "Confidential" }).check();
    await seen.waitFor({ state: "detached" });
    await ben.close();
  });

  await story("it is accessible in light, in the dark and on a phone, and works by keyboard", async () => {
    const link = rows.getByRole("link", { name: "A long thread" });
    await link.press("Enter");
    await issue.getByText("From Ben").waitFor();
    await assertAccessible(page, "in light");
    await page.emulateMedia({ colorScheme: "dark" });
    await assertAccessible(page, "in the dark");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await link.and(page.locator(":focus")).waitFor();
    await page.setViewportSize({ width: 375, height: 700 });
    await assertAccessible(page, "on a phone");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  });
});
