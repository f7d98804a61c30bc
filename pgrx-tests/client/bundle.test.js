import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { drained, failsWith, loaded, when } from "../../client/tests/support/live.js";
import { ROOT, run, SHIP, scratchFolder, tokenFor, world } from "../harness/index.js";

/** Gzipped. docs/reference/benchmarks.md says where the bytes go. */
const BUDGET_BYTES = { core: 32_000, thin: 19_500, local: 2000, text: 15_900 };

const SEATS = `
  CREATE TABLE seats (id int PRIMARY KEY, keeper text NOT NULL, label text UNIQUE, note text);
  INSERT INTO seats VALUES (1, 'ana', 'A1'), (2, 'ana', 'A2');
  SELECT ship.sync('seats', owner => 'keeper');
  CREATE FUNCTION my_seats() RETURNS SETOF seats STABLE BEGIN ATOMIC SELECT seat FROM seats seat; END;
  CREATE FUNCTION relabel(seat int, to_label text) RETURNS void
  BEGIN ATOMIC UPDATE seats SET label = to_label WHERE id = seat; END;
  SELECT ship.live('my_seats'), ship.mutation('relabel');`;

test("an app whose writes are all requests", async (t) => {
  const { database, fanout, sql } = await world(t, { schema: SEATS });
  const ship = (...args) => run(SHIP, args, { cwd: ROOT, env: { DATABASE_URL: database.url } });
  const generateThin = (folder = scratchFolder()) => ship("generate", "--thin", "--out", folder).then(() => folder);

  await t.test("its receipt keeps the core and the thin client within their budgets, as the docs say", async () => {
    const { bundles } = JSON.parse(await ship("sync", "report", "--bundle", "--json"));
    const size = Object.fromEntries(bundles.map(({ name, gzipped_bytes }) => [name, gzipped_bytes]));
    assert.ok(size.thin < size.app_thin && size.app_thin < size.core && size.core < size.app, JSON.stringify(size));
    t.diagnostic(JSON.stringify(size));
    const page = readFileSync(join(ROOT, "docs/reference/benchmarks.md"), "utf8");
    for (const [name, budget] of Object.entries(BUDGET_BYTES)) {
      assert.ok(size[name] <= budget, `${name} has ${size[name]} bytes`);
      const stated = 1000 * page.match(RegExp(`\\| \`${name}\` \\| ([\\d.]+) KB`))[1];
      assert.ok(
        Math.abs(stated - size[name]) < 300,
        `docs/reference/benchmarks.md should say ${size[name]} bytes for ${name}`,
      );
    }
  });

  await t.test(
    "laws 1 and 5: its thin client predicts and settles, and takes no write that it could lose",
    async () => {
      const { connect } = await import(pathToFileURL(join(await generateThin(), "index.js")));
      const db = connect({ url: fanout.url, token: () => tokenFor("ana"), onDeadLetter: assert.fail });
      t.after(() => db.close());
      const seats = await loaded(db.query.my_seats());
      const shown = () => seats.get().data.map(({ state, value }) => `${value.label} ${state}`);
      db.mutate.relabel({ seat: 1, to_label: "B1" });
      db.mutate.relabel({ seat: 2, to_label: "B1" });
      assert.deepEqual(shown(), ["B1 pending", "B1 pending"]);
      await drained(db);
      assert.deepEqual([shown(), db.storage], [["B1 confirmed", "B1 failed"], undefined]);
      await fanout.kill();
      await when(seats, ({ state }) => state === "stale");
      assert.throws(() => db.mutate.relabel({ seat: 1, to_label: "C1" }), failsWith("offline"));
    },
  );

  await t.test("with an accepted write it cannot be thin", async () => {
    await sql("SELECT ship.sync('seats', owner => 'keeper', writable => '{note}')");
    await assert.rejects(generateThin(), /"patch:public.seats": it is accepted.*replace the writable columns/);
    await sql(`CREATE FUNCTION annotate(seat int, words text) RETURNS void
               BEGIN ATOMIC UPDATE seats SET note = words WHERE id = seat; END; SELECT ship.mutation('annotate')`);
    await assert.rejects(generateThin(), /"annotate": it is accepted.*kind => 'request'/);
    assert.deepEqual((await ship("sync", "report", "--bundle")).match(/^\w+(?= +[\d.]+ KB +[\d.]+ KB)/gm), [
      ...["app", "core", "thin", "local", "elements", "react", "presence", "text"],
    ]);
  });
});
