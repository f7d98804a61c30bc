// Writes that were queued before a deploy, with the schema and the changes of docs/guides/deploys.md.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { blocks } from "../fixtures/pages.js";
import { generateClient, Program, SHIP, scratchFolder, tokenFor, Writer, world } from "../harness/index.js";

const [START, REPLAY, MIGRATE, RENAME] = blocks("guides/deploys.md", "sql");
const part = "00000000-0000-0000-0000-000000000001";
const ORIGIN = "https://app.example";
const withoutKind = (hashes) => hashes.replace(/-(accepted|request|server)/g, "");
const migration = (name, body) =>
  `CREATE OR REPLACE FUNCTION ${name}(contract text, args jsonb) RETURNS jsonb STABLE RETURN ${body};`;

test("a queued write is replayed, migrated or refused, and never read under another meaning", async (t) => {
  const schema = `${START} INSERT INTO parts (id, keeper) VALUES ('${part}', 'ana');`;
  const made = await world(t, { schema, env: { SHIP_CORS_ORIGINS: ORIGIN } });
  const { sql, value, fanout, database, cluster } = made;
  const ana = new Writer(fanout, "ana");
  const stored = (column) => value(`SELECT ${column} FROM parts`);
  const shown = (name) => value("SELECT contract_hash FROM ship.mutations WHERE name = $1", [name]);
  /** Makes writes as a client that is generated now would. Each resolves to its SQLSTATE, if it is refused. */
  const queued = async (name) => {
    const contract = withoutKind(await shown(name));
    return async (args, more) => (await ana.write([{ name, args, contract, kind: "accepted", ...more }]))[0]?.sqlstate;
  };
  const [rename, setCents, patch] = await Promise.all(["rename_part", "set_cents", "patch:public.parts"].map(queued));
  const [firstRename, firstPatch] = [await shown("rename_part"), await shown("patch:public.parts")];

  /** The counters that `work` moves, with how far. */
  const counted = async (work) => {
    const read = async () => [
      ...(await fanout.monitor()).matchAll(/^ship_((?:writes|demotions|corrections)\S+) (\d+)$/gm),
    ];
    const before = Object.fromEntries((await read()).map(([, name, count]) => [name, count]));
    await work();
    const moved = (await read()).map(([, name, count]) => [name.replace(/_total|"/g, ""), count - (before[name] ?? 0)]);
    return Object.fromEntries(moved.filter(([, by]) => by));
  };
  const options = { env: { DATABASE_URL: database.url }, cwd: scratchFolder() };
  const ship = async (...args) => {
    const program = new Program(SHIP, ["sync", ...args], options);
    return (await program.ended()) && program.stdout;
  };
  writeFileSync(join(options.cwd, "start.json"), await ship("report", "--json"));
  const diff = async (subject) =>
    JSON.parse(await ship("diff", "--against=start.json", "--json")).changes.find((each) => each.subject === subject);

  await t.test("the generated contracts are those that Postgres has", async () => {
    const { folder } = await generateClient(database);
    const { mutations, patches } = await import(pathToFileURL(join(folder, "schema.js")));
    assert.equal(mutations.rename_part.contract, withoutKind(firstRename));
    assert.equal(patches.parts.contract({ set: { shelf: "", name: "" }, inc: {} }), withoutKind(firstPatch));
    assert.equal(await patch({ key: { id: part }, set: { shelf: "A", name: "Bolt" } }), undefined);
  });

  await t.test("a change of kind applies, and counts as a demotion once", async () => {
    await sql("SET LOCAL ship.allow_demotion = on; CREATE UNIQUE INDEX ON parts (name)");
    const writes = [{ name: "rename_part", args: { part, new_name: "Nut" }, contract: withoutKind(firstRename) }];
    const moved = await counted(async () => {
      await ana.write([{ ...writes[0], kind: "accepted" }]);
      assert.equal((await ana.post(ana.written, writes)).status, 200);
    });
    assert.deepEqual(moved, { "writes{kind=request,outcome=applied}": 1, "demotions{cause=weaker_kind}": 1 });
    assert.equal(await stored("name"), "Nut");
    await sql("DROP INDEX parts_name_idx");
  });

  await t.test("a change of meaning is refused until supports_queued lists the old hash", async () => {
    const [change, declare] = REPLAY.split("\n\n");
    await sql(change);
    assert.deepEqual(await counted(async () => assert.equal(await rename({ part, new_name: "Pin" }), "SY001")), {
      "writes{kind=accepted,outcome=contract_changed}": 1,
      "demotions{cause=refused}": 1,
    });
    assert.equal(await stored("name"), "Nut");
    const broken = await diff("mutation rename_part");
    assert.ok(broken.is_break && broken.remedy.includes(`supports_queued => '{${firstRename}}'`), broken.remedy);

    await sql(declare);
    assert.deepEqual(await counted(() => rename({ part, new_name: "Pin" })), {
      "writes{kind=accepted,outcome=replayed}": 1,
    });
    assert.deepEqual([await stored("name"), await stored("edits")], ["Pin", 1]);
    assert.match((await diff("mutation rename_part")).change, /are replayed$/);
    const { mutations } = await import(pathToFileURL(join((await generateClient(database)).folder, "schema.js")));
    assert.deepEqual(mutations.rename_part.supports, [withoutKind(firstRename)]);
  });

  await t.test("a migration renames a mutation, keeps every digit, and can decline", async () => {
    const [change, ...declare] = MIGRATE.split("\n\n");
    await sql(change);
    assert.equal(await setCents({ part, cents: "5" }), "SY001");
    await sql(declare.join(""));
    const write = `{"name":"set_cents","contract":"${withoutKind(MIGRATE.match(/v1-[\w-]+/)[0])}",
      "args":{"part":"${part}","cents":123456789012345678901234567891}}`;
    const body = `{"client":"raw","first":1,"writes":[${write}]}`;
    assert.deepEqual(await counted(() => fanout.request("POST", "/v1/mutate", { token: tokenFor("ana"), body })), {
      "writes{kind=accepted,outcome=migrated}": 1,
    });
    assert.equal(await setCents({ part, cents: "-1" }), "SY001");
    assert.equal(await setCents({ part, cents: "a few" }), "22P02");
    assert.equal(await stored("price"), "1234567890123456789012345678.91");
    const { is_break, change: told } = await diff("mutation set_cents");
    assert.deepEqual([is_break, told], [false, "removed; its queued writes are migrated"]);
  });

  await t.test("when its target changes too, a migration needs another, which runs as the author", async () => {
    const second = await shown("set_price");
    await sql(`CREATE OR REPLACE FUNCTION set_price(part uuid, amount numeric) RETURNS void
      BEGIN ATOMIC UPDATE parts SET price = price + amount WHERE id = part; END; UPDATE parts SET price = 1`);
    assert.equal(await setCents({ part, cents: "500" }), "SY001");
    assert.equal((await diff("mutation set_cents")).is_break, true);

    const difference = "(args ->> 'amount')::numeric - (SELECT sum(price) FROM parts)";
    await sql(`INSERT INTO parts (id, keeper, price) VALUES (gen_random_uuid(), 'ben', 100);
      ${migration("by_difference", `CASE contract WHEN '${second}' THEN args || jsonb_build_object('amount', ${difference}) END`)}
      SELECT ship.migrate('by_difference', '{${second}}', 'set_price')`);
    assert.equal(await setCents({ part, cents: "500" }), undefined);
    await sql("DELETE FROM parts WHERE keeper = 'ben'");
    assert.equal(await stored("price"), "5.00");
    assert.equal((await diff("mutation set_cents")).is_break, false);
  });

  await t.test("a patch of a renamed column is migrated, with its other fields, as one update", async () => {
    const [change, ...declare] = RENAME.split("\n\n");
    const both = { key: { id: part }, set: { shelf: "B", name: "Rivet" } };
    await sql(
      `${change} SET LOCAL ship.allow_demotion = on; ALTER TABLE parts ADD CHECK ((bin = 'B') = (name = 'Rivet'))`,
    );
    assert.equal(await patch(both), "SY001");
    assert.match((await diff("patch public.parts.shelf")).remedy, /^Declare ship.migrate/);
    await sql(declare.join(""));
    assert.equal(await patch(both), undefined);
    assert.deepEqual([await stored("bin"), await stored("name")], ["B", "Rivet"]);
    assert.equal((await diff("patch public.parts.shelf")).is_break, false);

    await sql(`SELECT ship.migrate('shelf_to_bin', ARRAY[upper(' ${firstPatch} ')], 'patch:public.parts')`);
    assert.equal(await patch(both), undefined);
    assert.equal(await patch({ ...both, set: { shelf: "B" } }), "SY001");
    await sql(migration("shelf_to_bin", `'{"key": {"id": "${part.replace("1", "2")}"}, "set": {"bin": "C"}}'::jsonb`));
    assert.equal(await patch(both), "SY001");
  });

  await t.test("migrations are checked, follow DDL, and survive a dump", async () => {
    const unknown = `v1-${"0".repeat(24)}`;
    for (const [statement, message] of [
      ["SELECT ship.mutation('rename_part', supports_queued => '{v1-abc}')", /"v1-abc" in supports_queued is not/],
      [`SELECT ship.migrate('set_price', '{${unknown}}', 'set_price')`, /cannot be a migration/],
      [`SELECT ship.migrate('from_cents', '{${unknown}}', 'by_difference')`, /"by_difference" does not exist/],
      [`SELECT ship.migrate('from_cents', '{${await shown("set_price")}}', 'set_price')`, /lists no hash/],
      [RENAME.split("\n\n")[2].replace("shelf_to_bin", "from_cents"), /already migrated by "shelf_to_bin"/],
      ["ALTER FUNCTION from_cents SECURITY DEFINER", /cannot be a migration/],
      ["ALTER FUNCTION from_cents VOLATILE", /cannot be a migration/],
    ]) {
      await assert.rejects(sql(statement), message);
    }
    await sql("ALTER FUNCTION from_cents RENAME TO cents; SELECT ship.drop_migrate('shelf_to_bin')");
    assert.equal(await setCents({ part, cents: "700" }), undefined);
    const copy = await cluster.createDatabase();
    await cluster.psql(copy, await cluster.client("pg_dump", [database.url]));
    const VIEW = "SELECT array_agg(function ORDER BY function) FROM ship.migrations";
    assert.deepEqual(await copy.value(VIEW), ["by_difference(text,jsonb)", "cents(text,jsonb)"]);
    await copy.close();
    await sql("DROP FUNCTION cents");
    assert.equal(await setCents({ part, cents: "800" }), "SY001");
  });

  await t.test("another version of the protocol is asked to reload, whoever calls", async () => {
    const headers = { origin: ORIGIN, "access-control-request-method": "POST" };
    const { status, json, headers: answer } = await fanout.request("POST", "/v2/mutate", { headers });
    assert.deepEqual([status, json.error.code], [426, "reload_required"]);
    assert.equal(answer.get("access-control-allow-origin"), ORIGIN);
    assert.equal((await fanout.request("OPTIONS", "/v0/stream", { headers })).status, 200);
    assert.equal((await fanout.request("GET", "/vendor/x")).status, 404);
  });

  await t.test("what a request claims is bounded", async () => {
    for (const more of [{ id: "x".repeat(65) }, { kind: "ana's secret" }, { contract: "" }]) {
      assert.equal((await ana.post(ana.written + 1, [{ name: "rename_part", ...more }])).status, 400);
    }
    const body = { queries: [{ name: "absent" }], corrections: 1e9 };
    const moved = await counted(() => fanout.request("POST", "/v1/stream", { token: tokenFor("ana"), body }));
    assert.deepEqual(moved, { corrections: 1000 });
  });
});
