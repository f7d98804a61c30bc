// The gates that every release passes.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CREWS, ON_HAND, takePart } from "../fixtures/index.js";
import { read } from "../fixtures/pages.js";
import { ROOT, Writer, world } from "../harness/index.js";
import { releasedScript } from "../releases/script.js";

const CATALOG = read("pgrx-tests/fixtures/catalog.sql");
const RELEASED = readdirSync(join(ROOT, "sql/released")).filter((name) => name.endsWith(".sql"));
const catalogOf = async (database) => (await database.sql(CATALOG)).map(({ line }) => line);
const USE = `${CREWS} SELECT ship.drop_mutation('delete_item'), ship.pii('items', 'notes', 'id'); UPDATE items SET notes = 'private';
  SELECT ship.mutate('restock', '{"stock_id": "hinges"}', 'a key');`;
const STORED = `SELECT (SELECT count(*) FROM ship.mutations) AS mutations, (SELECT count(*) FROM ship.queries) AS queries,
  (SELECT count(*) FROM ship.keys) AS keys, (SELECT array_agg(secret ORDER BY secret) FROM ship.secrets) AS secrets,
  (SELECT facts FROM ship.log ORDER BY id LIMIT 1)`;

test("the gates of an upgrade", async (t) => {
  const { cluster, database: fresh, startFanout, value } = await world(t, { fanout: false });
  const [version, expected] = [await value("SELECT version FROM ship.status"), await catalogOf(fresh)];
  const folder = join(await value("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"), "extension");
  const install = (t, name, script) => {
    writeFileSync(join(folder, name), script, { mode: 0o644 });
    t.after(() => rmSync(join(folder, name), { force: true }));
  };
  async function database(t, script) {
    const made = await cluster.createDatabase();
    t.after(() => made.close());
    await cluster.psql(made, script);
    return made;
  }

  /** Installs an earlier version, updates it, and gives what then differs from a new install. */
  async function differencesAfterUpdate(t, from) {
    const old = await database(t, `CREATE EXTENSION ship_sync VERSION '${from}'; ALTER EXTENSION ship_sync UPDATE`);
    const found = await catalogOf(old);
    return [...found.filter((line) => !expected.includes(line)), ...expected.filter((line) => !found.includes(line))];
  }

  await t.test("released scripts never change, and each updates to what a new install has", async (t) => {
    const sums = read("sql/released/SHA256SUMS")
      .split("\n")
      .filter(Boolean)
      .map((line) => line.split("  "));
    for (const [sum, path] of sums) assert.equal(createHash("sha256").update(read(path)).digest("hex"), sum, path);
    assert.deepEqual(
      RELEASED.filter((name) => !sums.some(([, path]) => path.endsWith(name))),
      [],
    );
    for (const name of RELEASED) {
      // Under another name, so that a change without a new version shows too.
      const from = name.slice("ship_sync--".length, -".sql".length);
      install(t, `ship_sync--was${from}.sql`, releasedScript(name));
      install(t, `ship_sync--was${from}--${from}.sql`, "");
      assert.deepEqual(await differencesAfterUpdate(t, `was${from}`), []);
    }
  });

  await t.test("an update that forgets anything is found out", async (t) => {
    const current = readFileSync(join(folder, `ship_sync--${version}.sql`), "utf8");
    const steps = [
      ["ALTER TABLE ship.bus ADD spare int", "ALTER TABLE ship.bus DROP spare"],
      [
        "REVOKE SELECT ON ship.status FROM pg_monitor, pg_database_owner, ship_fanout",
        "GRANT SELECT ON ship.status TO pg_monitor, pg_database_owner, ship_fanout",
      ],
      ["ALTER FUNCTION ship.is_published VOLATILE", "ALTER FUNCTION ship.is_published STABLE"],
    ];
    install(t, "ship_sync--earlier.sql", `${current}; ${steps.map(([back]) => back).join(";")}`);
    for (const forgotten of [undefined, ...steps]) {
      const script = steps.filter((step) => step !== forgotten).map(([, forth]) => forth);
      install(t, `ship_sync--earlier--${version}.sql`, script.join(";"));
      const differences = await differencesAfterUpdate(t, "earlier");
      assert.equal(differences.length > 0, forgotten !== undefined, `${forgotten}: ${differences}`);
    }
  });

  await t.test("a dump restores all, and dropping the extension leaves the data writable", async (t) => {
    const first = await database(t, `CREATE EXTENSION ship_sync; ${USE}`);
    const writer = new Writer(await startFanout({}, first.url), "ana");
    await writer.write([takePart("hinges")]);
    const copy = await database(t, await cluster.client("pg_dump", [first.url]));
    assert.deepEqual([await copy.sql(STORED), await catalogOf(copy)], [await first.sql(STORED), expected]);
    const fanout = await startFanout({}, copy.url);
    assert.equal((await writer.post(1, [takePart("hinges"), takePart("hinges")], { fanout })).json.settled, 2);
    await copy.sql(`SELECT ship.mutate('restock', '{"stock_id": "hinges"}', 'a key')`);
    assert.equal(await copy.value(ON_HAND, ["hinges"]), 4);

    await fanout.kill();
    await copy.sql("DROP EXTENSION ship_sync CASCADE; DROP PUBLICATION ship_sync; DROP SCHEMA ship");
    await copy.sql("UPDATE items SET title = notes; DELETE FROM stock; ALTER TABLE items ADD later int");
    assert.deepEqual(await copy.sql("SELECT DISTINCT title FROM items"), [{ title: "private" }]);
  });
});
