import assert from "node:assert/strict";
import { test } from "node:test";
import { drained, loaded, when } from "../../client/tests/support/live.js";
import { boards } from "../fixtures/boards.js";
import { generateClient, tokenFor } from "../harness/index.js";
import { Line } from "../harness/line.js";

const MORE = `
  CREATE FUNCTION flag(card text, why text) RETURNS void
  BEGIN ATOMIC UPDATE cards SET status = why WHERE id = card; END;
  CREATE FUNCTION unflag(card text) RETURNS void
  BEGIN ATOMIC UPDATE cards SET status = 'cleared' WHERE id = card; END;
  CREATE FUNCTION double_all() RETURNS void LANGUAGE plpgsql AS $$ BEGIN UPDATE cards SET votes = 2 * votes; END $$;
  CREATE FUNCTION as_owner() RETURNS void SECURITY DEFINER LANGUAGE sql AS $$ UPDATE public.cards SET votes = 0 $$;
  SELECT ship.mutation('unflag', undo => 'NONE'), ship.mutation('flag', undo => 'unflag');
  SELECT ship.mutation('double_all', kind => 'server'), ship.mutation('as_owner', kind => 'server');`;

test("undo's policies, and its callers", async (t) => {
  const { ana, ben, story, card, sql, database, fanout } = await boards(t, MORE);
  const { module } = await generateClient(database);

  await story("a compensating mutation is called with the first one's arguments, and none means none", async () => {
    const write = await ana.does("flag", { card: "c", why: "late" });
    await ana.undoes(write);
    assert.equal((await card("c")).status, "cleared");
    await ana.redoes(write);
    assert.equal((await card("c")).status, "late");
    await ana.cannot("undo", [await ana.does("unflag", { card: "c" })], "55000", /it has no undo/);
    await ana.cannot("undo", [await ana.does("as_owner")], "55000", /it has no undo/);
  });

  await story("a policy is checked, shown, and cannot lose its compensation", async () => {
    const shown = await sql(
      "SELECT undo, undo_reason ~ 'DEFINER' AS why FROM ship.mutations WHERE name ~ 'flag|as_owner|double' ORDER BY name",
    );
    assert.deepEqual(
      shown.map(({ undo, why }) => `${undo} ${why}`),
      ["none true", "derived null", "unflag null", "none null"],
    );
    await assert.rejects(sql("SELECT ship.mutation('as_owner', kind => 'server', undo => 'derived')"), {
      detail: /DEFINER/,
    });
    await assert.rejects(sql("SELECT ship.mutation('unflag', undo => 'flag')"), { detail: /"why"/ });
    await assert.rejects(sql("SELECT ship.drop_mutation('unflag')"), { code: "2BP01" });
    await assert.rejects(sql("DROP FUNCTION unflag"), /"flag" cannot be undone/);
  });

  await story("ship.undo turns the caller's own writes, by key or the latest first", async () => {
    const retitle = (title, key = "NULL") =>
      `SELECT ship.mutate('retitle', '{"ids": ["c"], "title": "${title}"}', key => ${key})`;
    await database.as("ana", async (client) => {
      const titleAfter = async (text) =>
        (await client.query(`${text}; SELECT title FROM cards WHERE id = 'c'`)).at(-1).rows[0].title;
      assert.equal(await titleAfter(`${retitle("A", "'a'")}; ${retitle("B")}; SELECT ship.undo()`), "A");
      assert.equal(await titleAfter("SELECT ship.undo()"), "One");
      assert.equal(await titleAfter("SELECT ship.redo()"), "A");
    });
    await assert.rejects(
      database.as("ben", (client) => client.query("SELECT ship.undo('a')")),
      { code: "P0002" },
    );
    await database.as("ana", (client) => client.query("SELECT ship.undo('a')"));
    assert.equal((await card("c")).title, "One");
  });

  await story("a client is told what its undo left alone, and why", async (t) => {
    const db = module.connect({ url: fanout.url, token: () => tokenFor("ana"), onDeadLetter: assert.fail });
    t.after(() => db.close());
    async function undone(write, meanwhile) {
      db.history.batch(write);
      await drained(db);
      await meanwhile();
      return db.history.undo().result;
    }
    const retitle = (ids) => () => db.mutate.retitle({ ids, title: "Ana's" });
    const bens = (id) => () => ben.sets(id, { title: `Ben's ${ben.written}` });
    const changed = (id, ...fields) => [{ reason: "changed", table: "cards", key: { id }, fields }];
    assert.deepEqual(await undone(retitle(["c"]), () => {}), { state: "applied", skipped: [] });
    assert.deepEqual(await undone(retitle(["c"]), bens("c")), { state: "skipped", skipped: changed("c", "title") });
    assert.deepEqual(await undone(retitle(["c", "d"]), bens("d")), {
      state: "partial",
      skipped: changed("d", "title"),
    });
    const add = () => db.mutate.add_card({ id: "e", board: "b" });
    assert.deepEqual(await undone(add, bens("e")), { state: "skipped", skipped: changed("e") });
    assert.deepEqual(await undone(retitle(["c", "d"]), () => sql("UPDATE cards SET board = 'far' WHERE id = 'd'")), {
      state: "partial",
      skipped: [{ reason: "missing", table: "cards" }],
    });
    const { state, skipped } = await undone(retitle(["c"]), () => sql("DELETE FROM ship.trail"));
    assert.deepEqual([state, skipped[0].reason], ["skipped", "unknown"]);
  });

  await story("laws 1 and 7: a client undoes offline, and Postgres rebases that on what others did", async (t) => {
    const line = await Line.start(t, fanout.url);
    const db = module.connect({ url: line.url, token: () => tokenFor("ana"), onDeadLetter: assert.fail });
    t.after(() => db.close());
    const cards = await loaded(db.query.my_cards());
    const shown = () => cards.get().data.map(({ value }) => `${value.title} ${value.votes}`);
    await db.mutate.double_all();
    db.history.undo();
    await drained(db);
    assert.deepEqual(shown(), ["One 5", "Two 5"]);

    db.history.batch("Both", () => {
      db.mutate.retitle({ ids: ["c", "d"], title: "Mine" });
      db.table.cards.update("c", { votes: module.inc(3) });
    });
    await drained(db);
    line.cut();
    db.mutate.add_card({ id: "e", board: "b" });
    for (const _ of ["the card", "the batch"]) db.history.undo();
    assert.deepEqual(shown().slice(0, 2), ["One 5", "Two 5"]);
    await ben.sets("d", { title: "Ben's" });
    await ben.adds("c", { votes: 10 });
    line.mend();
    assert.deepEqual((await drained(db)).failed, []);
    assert.deepEqual(shown(), ["One 15", "Ben's 5"]);
    for (const _ of ["the batch", "the card"]) db.history.redo();
    await when(cards, ({ data }) => data.length === 3 && data.every(({ state }) => state !== "pending"));
    assert.deepEqual(shown(), ["Mine 18", "Ben's 5", "New 0"]);
  });
});
