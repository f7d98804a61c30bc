// What each release stored, in a database and in a browser, opens whole. pgrx-tests/releases has the fixtures.
import assert from "node:assert/strict";
import { readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { read } from "../fixtures/pages.js";
import { ROOT, world } from "../harness/index.js";
import { checkEverything } from "../releases/checks.js";
import { releasedScript } from "../releases/script.js";

const VERSIONS = readdirSync(join(ROOT, "sql/released")).flatMap((name) => name.match(/--(.+)\.sql$/)?.[1] ?? []);

/** `state` is DISABLE or ENABLE ALWAYS. */
const eventTriggers = (state) =>
  `SELECT format('ALTER EVENT TRIGGER %I ${state}', evtname) FROM pg_catalog.pg_event_trigger \\gexec`;

for (const version of VERSIONS) {
  const fixture = (name) => read(`pgrx-tests/releases/${version}/${name}`);
  // Older builds of psql do not know these two commands.
  const dump = fixture("dump.sql").replace(/^\\(un)?restrict .*/gm, "");

  async function opens(t, load) {
    const site = await world(t, { schema: "CREATE ROLE app", settings: {}, fanout: false });
    const database = await site.cluster.createDatabase();
    t.after(() => database.close());
    await load(site, database);
    const stored = { browser: fixture("browser.json"), readings: fixture("readings.json") };
    await checkEverything(t, database, await site.startFanout({}, database.url), stored);
  }

  test(`a dump of ${version} restores`, (t) => opens(t, ({ cluster }, database) => cluster.psql(database, dump)));

  test(`a database of ${version} updates in place`, (t) =>
    opens(t, async ({ cluster, value }, database) => {
      const [folder, script] = [
        await value("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"),
        `ship_sync--${version}.sql`,
      ];
      writeFileSync(join(folder, "extension", `${script}.new`), releasedScript(script), { mode: 0o644 });
      renameSync(join(folder, "extension", `${script}.new`), join(folder, "extension", script));
      // Today's library must not see the old tables being filled, since the old one did that.
      const old = dump.replace(/^(CREATE EXTENSION .*);$/m, `$1 VERSION '${version}';\n${eventTriggers("DISABLE")}`);
      const rest = `SET search_path = public;\n${fixture("derived.sql")} ALTER PUBLICATION ship_sync ADD TABLE ship.log;`;
      await cluster.psql(database, `${old}\n${rest}\n${eventTriggers("ENABLE ALWAYS")}`);
      assert.equal(await database.value("SELECT extversion FROM pg_extension WHERE extname = 'ship_sync'"), version);
      await cluster.psql(database, "ALTER EXTENSION ship_sync UPDATE");
    }));
}
