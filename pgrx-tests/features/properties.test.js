import assert from "node:assert/strict";
import { test } from "node:test";
import { drained, loaded, valuesOf } from "../../client/tests/support/live.js";
import { k, outlines } from "../fixtures/outlines.js";

const NOTHING_LEFT = { queued: [], failed: [], dead: [] };
const cell = (values, page, { id }) => values.get().data.get(k(page))?.[id];

test("property bags", async (t) => {
  const { sql, value, plant, as, connect } = await outlines(t, "SELECT ship.properties('pages');");
  await plant("atlas", "a b c");
  async function open(t, user) {
    const client = await connect(t, user);
    const bag = client.db.properties.pages;
    return { ...client, bag, define: (type) => bag.define(k("atlas"), { name: type, type }) };
  }

  await t.test("law 1: a value of each type is set and cleared offline, and is the same once confirmed", async (t) => {
    const { db, bag, line, define } = await open(t, "ana");
    const definitions = await loaded(bag.definitions(k("atlas")));
    const given = {
      text: "'); DROP",
      number: 12.5,
      boolean: false,
      date: "2027-01-31",
      timestamp: new Date(0),
      select: null,
    };
    const all = Object.keys(given).map(define);
    const values = await loaded(bag.values(all));
    line.cut();
    given.select = bag.addOption(all.at(-1), "red");
    for (const property of all) for (const page of "ab") bag.set(k(page), property, given[property.type]);
    const wanted = Object.values({ ...given, number: "12.5", timestamp: "1970-01-01T00:00:00.000000Z" });
    const shown = (state) => wanted.map((value, at) => ({ type: all[at].type, value, state }));
    assert.deepEqual(
      all.map((property) => cell(values, "a", property)),
      shown("saving"),
    );
    line.mend();
    assert.deepEqual(await drained(db), NOTHING_LEFT);
    assert.deepEqual(
      all.map((property) => cell(values, "a", property)),
      shown("confirmed"),
    );
    assert.deepEqual(
      valuesOf(definitions).map(({ name }) => name),
      Object.keys(given),
    );
    assert.equal(definitions.get().data.at(-1).included.pages_options[0].value.label, "red");

    const untouched = values.get().data.get(k("b"));
    for (const property of all) bag.set(k("a"), property, null);
    await drained(db);
    assert.deepEqual([...values.get().data.keys()], [k("b")]);
    assert.equal(values.get().data.get(k("b")), untouched);
    for (const wrong of [
      () => bag.set(k("a"), all[1], "many"),
      () => bag.set(k("a"), all[0]),
      () => bag.choose(k("a"), all[0], {}),
    ]) {
      assert.throws(wrong, { name: "InvalidArgument" });
    }
  });

  await t.test("law 6: a client gets the values of its visible properties, on rows that it may read", async (t) => {
    const [ana, ben, cy] = [await open(t, "ana"), await open(t, "ben"), await open(t, "cy")];
    const [shown, other] = [ana.define("text"), ana.define("text")];
    ana.bag.set(k("a"), shown, "seen");
    ana.bag.set(k("a"), other, "unseen");
    await drained(ana.db);
    assert.deepEqual(Object.keys((await loaded(ben.bag.values([shown]))).get().data.get(k("a"))), [shown.id]);
    assert.equal((await loaded(cy.bag.values([shown]))).get().data.size, 0);
    assert.deepEqual(valuesOf(await loaded(cy.bag.definitions(k("atlas")))), []);
    await plant("codex", "theirs");
    for (const page of ["a", "theirs"]) cy.bag.set(k(page), shown, "forced");
    assert.deepEqual(
      (await drained(cy.db)).dead.map(({ failure }) => failure.sqlstate),
      ["23503", "23503"],
    );
  });

  await t.test("a multi-select change is one write, and two people's changes merge", async (t) => {
    const [ana, ben] = [await open(t, "ana"), await open(t, "ben")];
    const tags = ana.define("multi_select");
    const [red, green, blue] = ["red", "green", "blue"].map((label) => ana.bag.addOption(tags, label));
    ana.bag.choose(k("a"), tags, { add: [red] });
    await drained(ana.db);
    const values = await loaded(ana.bag.values([tags]));
    ana.line.cut();
    ana.bag.choose(k("a"), tags, { add: [green, green], remove: [red] });
    assert.deepEqual([ana.db.writes.get().queued.length, cell(values, "a", tags).value], [1, [green]]);
    ben.bag.choose(k("a"), tags, { add: [blue], remove: [red] });
    await drained(ben.db);
    ana.line.mend();
    assert.deepEqual(await drained(ana.db), NOTHING_LEFT);
    assert.deepEqual(cell(values, "a", tags).value, [green, blue].sort());
  });

  await t.test("Postgres holds every writer to a property's type, which never changes in place", async () => {
    const insert = (columns, cells) =>
      sql(
        `INSERT INTO pages_values (row_id, property_id, ${columns}) SELECT k('c'), id, ${cells} FROM pages_properties WHERE type = 'number'`,
      );
    await assert.rejects(insert("type, text_value", "'text', 'x'"), { code: "23503" });
    await assert.rejects(insert("type, text_value", "'number', 'x'"), { code: "23514" });
    await assert.rejects(as("ana", "UPDATE pages_properties SET type = 'text'"), {
      constraint: "type",
      hint: /pages_retype/,
    });
  });

  await t.test("a type change adds, migrates and archives in one step, and loses nothing", async (t) => {
    const { db, bag, define } = await open(t, "ana");
    const definitions = await loaded(bag.definitions(k("atlas")));
    const label = (id) =>
      definitions
        .get()
        .data.flatMap(({ included }) => included.pages_options)
        .find(({ value }) => value.id === id).value.label;
    async function retyped(from, type, stranded) {
      const made = await bag.retype(from, type);
      const ids = valuesOf(definitions).map(({ id }) => id);
      assert.deepEqual([made.stranded, ids.includes(made.property.id), ids.includes(from.id)], [stranded, true, false]);
      const values = await loaded(bag.values([made.property]));
      const cells = [..."abc"].map((page) => cell(values, page, made.property)?.value);
      return [
        made.property,
        type.endsWith("select") ? cells.map((ids) => [ids ?? []].flat().map(label).sort().join()) : cells,
      ];
    }
    const filled = (texts) => {
      const property = define("text");
      for (const [at, text] of texts.entries()) bag.set(k("abc"[at]), property, text);
      return property;
    };
    const first = filled([" 1.50", "many", "1.50"]);
    const [number, numbers] = await retyped(first, "number", 1);
    assert.deepEqual(numbers, ["1.50", undefined, "1.50"]);
    assert.equal(await value("SELECT count(*)::int FROM pages_values WHERE property_id = $1", [first.id]), 3);
    await assert.rejects(bag.retype(first, "date"), ({ failure }) => failure.sqlstate === "P0002");
    const [tags, labels] = await retyped(number, "multi_select", 0);
    assert.deepEqual(labels, ["1.50", "", "1.50"]);
    bag.choose(k("a"), tags, { add: [bag.addOption(tags, "red")] });
    const [same, kept] = await retyped(tags, "multi_select", 0);
    assert.deepEqual(kept, ["1.50,red", "", "1.50"]);
    assert.deepEqual((await retyped(same, "select", 1))[1], ["1.50", "", "1.50"]);
    const [time] = await retyped(filled(["2027-01-31 23:30-02", "2027-02-30", "tomorrow"]), "timestamp", 2);
    assert.deepEqual((await retyped(time, "date", 0))[1], ["2027-02-01", undefined, undefined]);
    assert.deepEqual((await retyped(filled(["yes", "0"]), "boolean", 0))[1], [true, false, undefined]);

    const [top, archived, ...rest] = valuesOf(definitions);
    bag.rename(top, "renamed");
    bag.archive(archived);
    assert.deepEqual(await drained(db), NOTHING_LEFT);
    assert.deepEqual(valuesOf(definitions), [{ ...top, name: "renamed" }, ...rest]);
  });

  await t.test(
    "the declaration can be run again and undone, keeps its rows, and takes no table of another's",
    async () => {
      const [manifest, count] = [
        await value("SELECT ship.manifest()"),
        await value("SELECT count(*) FROM pages_values"),
      ];
      await assert.rejects(sql("DROP FUNCTION pages_choose"), { hint: /ship.drop_properties/ });
      await sql("SELECT ship.properties('pages', scope => 'BOOK_ID'); SELECT ship.drop_properties('pages')");
      assert.deepEqual(
        await sql("SELECT FROM ship.property_bags UNION ALL SELECT FROM ship.tables WHERE name::text LIKE 'pages\\_%'"),
        [],
      );
      await sql("SELECT ship.properties('pages')");
      assert.deepEqual(
        [await value("SELECT ship.manifest()"), await value("SELECT count(*) FROM pages_values")],
        [manifest, count],
      );

      await assert.rejects(sql("SELECT ship.properties('books', scope => 'name')"), { detail: /no such scope/ });
      await assert.rejects(sql("SELECT ship.properties('books', name => 'pages')"), { detail: /another table/ });
      await assert.rejects(sql("CREATE TABLE books_options (); SELECT ship.properties('books')"), { code: "42P07" });
    },
  );

  await t.test("a table with an odd name, an integer key and an owner has properties too", async () => {
    const name = `'"My App"."it''s {values} $body$ ""x"""'`;
    await sql(`CREATE SCHEMA "My App"; CREATE TABLE "My App"."it's {values} $body$ ""x""" (id bigint PRIMARY KEY, who text);
      SELECT ship.sync(${name}, owner => 'who'); SELECT ship.properties(${name})`);
    const mutate = (user, part, args) =>
      as(user, "SELECT ship.mutate($1, $2)", [`it's {values} $body$ "x"_${part}`, args]);
    const property = { id: k("p"), scope_id: "ana", name: "p", type: "text", sort_key: "V" };
    await assert.rejects(mutate("ben", "add_property", property), { code: "42501" });
    await mutate("ana", "add_property", property);
    assert.deepEqual(await mutate("ana", "retype", { property: k("p"), new_id: k("q"), new_type: "date" }), [
      { mutate: 0 },
    ]);
  });
});
