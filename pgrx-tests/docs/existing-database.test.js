// docs/start/existing-database.md, step by step.
import assert from "node:assert/strict";
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { blocks, read } from "../fixtures/pages.js";
import { Cluster, freePort } from "../harness/cluster.js";
import { chromium, Program, ROOT, run, scratchFolder } from "../harness/index.js";
import { BUILD } from "../harness/paths.js";

const [PREPARE, DECLARE] = blocks("start/existing-database.md", "sql");
const [SETTINGS, SERVE, GENERATE, SHOW] = blocks("start/existing-database.md", "sh");

test("the guide takes an existing database to a synced React page", async (t) => {
  const cluster = await Cluster.start({ wal_level: undefined });
  const database = await cluster.createDatabase();
  t.after(() => database.close().then(() => cluster.stop()));
  await cluster.psql(database, read("examples/tracker/schema.sql") + read("examples/tracker/seed.sql") + PREPARE);
  await cluster.stop();
  await cluster.resume();
  await cluster.psql(database, DECLARE);

  const [cwd, api, site] = [scratchFolder(), await freePort(), await freePort()];
  const here = (text) =>
    text
      .replaceAll(":4700", `:${api}`)
      .replaceAll(":8000", `:${site}`)
      .replace("127.0.0.1/app", database.url.split("@")[1]);
  const env = { PATH: `${BUILD}:${cwd}/node_modules/.bin:${process.env.PATH}`, SHIP_LISTEN: `127.0.0.1:${api}` };
  const exported = await run("sh", ["-c", `${here(SETTINGS)} env | grep -E '^(SHIP|DATABASE)_'`], { env });
  for (const [, name, value] of exported.matchAll(/^(\w+)=(.*)$/gm)) env[name] = value;
  function shell(script) {
    const program = new Program("sh", ["-ec", here(script)], { cwd, env, lastResort: "SIGTERM" });
    t.after(() => program.stop());
    return program;
  }
  await shell(SERVE.replace(/(.*) &/, "exec $1")).printed(/reading the log/, "stderr");

  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  writeFileSync(join(cwd, "index.html"), blocks("start/existing-database.md", "html")[0]);
  writeFileSync(join(cwd, "main.tsx"), here(blocks("start/existing-database.md", "tsx")[0]));
  const check = "tsc --ignoreConfig --strict --noEmit --module preserve --target es2022 --jsx react-jsx main.tsx";
  await run("sh", ["-ec", GENERATE.replace(/^npm.*/, "") + check], { cwd, env });
  // With no terminal, esbuild would stop at once.
  const server = shell(
    `${SHOW.split("\n")[0].replace("0a)", "0b)")}\n${SHOW.replace(/npx (.*)/, "exec $1 --watch=forever")}`,
  );
  await server.printed(/Local:/, "stderr");
  const { open, errors } = await chromium(t);
  const [ben, ana] = await Promise.all(server.stdout.match(/http\S+/g).map((address) => open(address)));

  const shows = (page, ...rows) =>
    page.waitForFunction(
      (rows) =>
        String(Array.from(document.querySelectorAll("li"), (li) => li.firstChild.value + li.textContent)) === rows,
      String(rows),
    );
  async function rename(page, title) {
    await page.getByRole("textbox").first().fill(title);
    await page.keyboard.press("Enter");
  }
  await shows(ana, "Search is slow confirmed", "Renew the lease confirmed");
  await rename(ana, "Search is quick");
  await shows(ben, "Search is quick confirmed");
  await database.sql("UPDATE issues SET title = upper(title)");
  await shows(ben, "SEARCH IS QUICK confirmed");

  await ana.context().setOffline(true);
  await rename(ana, "From a plane");
  await shows(ana, "From a plane saving", "RENEW THE LEASE confirmed");
  await ana.context().setOffline(false);
  await shows(ben, "From a plane confirmed");

  const told = new Promise((resolve) =>
    ben.once("dialog", (dialog) => dialog.accept().then(() => resolve(dialog.message()))),
  );
  await rename(ben, "Mine");
  assert.match(await told, /^Not saved/);
  await database.sql("UPDATE members SET suspended = true WHERE role = 'guest'");
  await shows(ben);
  assert.deepEqual(errors, []);
});
