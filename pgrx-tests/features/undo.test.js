import assert from "node:assert/strict";
import { test } from "node:test";
import { boards } from "../fixtures/boards.js";
import { Writer } from "../harness/index.js";

test("undo and redo over the wire", async (t) => {
  const { ana, ben, cy, story, state, card, sql, session, database, fanout, subscribe, settle } = await boards(t);
  const has = async (id, fields) => assert.deepEqual(await card(id), { ...(await card(id)), ...fields });

  await story("an undo is a new write, which syncs, and a redo takes it back", async () => {
    const watcher = await subscribe("ben", ["my_cards"]);
    const before = await state();
    const write = await ana.does("retitle", { ids: ["c", "d"], title: "Same" });
    const after = await state();
    for (let round = 0; round < 2; round++) {
      await ana.undoes(write);
      assert.deepEqual(await state(), before);
      await settle(watcher);
      await ana.redoes(write);
      assert.deepEqual(await state(), after);
    }
    watcher.leave();
  });

  await story("a later edit by someone else survives, field by field", async () => {
    const write = await ana.sets("c", { title: "Ana's", status: "late" });
    await ben.sets("c", { title: "Ben's" });
    await ana.undoes(write);
    await has("c", { title: "Ben's", status: "open" });
    await ana.redoes(write);
    await has("c", { title: "Ben's", status: "late" });
  });

  await story("so does one in plain SQL, and a mutation that set the same value", async () => {
    const write = await ana.sets("c", { title: "Ana's", status: "late" });
    await sql("UPDATE cards SET title = 'By hand' WHERE id = 'c'");
    await ben.sets("c", { status: "late" });
    await ana.undoes(write);
    await has("c", { title: "By hand", status: "late" });
  });

  await story("an edit that its author has undone no longer counts", async () => {
    const write = await ana.sets("c", { title: "Ana's" });
    await ben.undoes(await ben.sets("c", { title: "Ben's" }), await ben.sets("c", { title: "Ana's" }));
    await ana.undoes(write);
    assert.equal((await card("c")).title, "One");
  });

  await story("an undo waits for an edit that is under way, and gives way to it", async () => {
    const write = await ana.sets("c", { title: "Same" });
    const other = await session();
    await other.sql(`BEGIN; SELECT ship.mutate('retitle', '{"ids": ["c"], "title": "Same"}')`);
    const undone = ana.undoes(write);
    await database.reaches("SELECT true FROM pg_locks WHERE NOT granted");
    await other.sql("COMMIT");
    await undone;
    assert.equal((await card("c")).title, "Same");
  });

  await story("undoing an Inc is a credit, once, also from two clients at a time", async () => {
    const write = await ana.adds("c", { votes: -2 });
    await ben.adds("c", { votes: 10 });
    const tabs = [1, 2, 3].map(() => new Writer(fanout, "ana"));
    const refusals = await Promise.all(tabs.map((tab) => tab.mutate("ship:undo", { writes: [write, write] })));
    assert.deepEqual(refusals, [undefined, undefined, undefined]);
    assert.equal((await card("c")).votes, 15);
  });

  await story("a batch is atomic, and half of a transfer is never taken back", async () => {
    const writes = [await ana.does("pass_vote", { giver: "c", taker: "d" }), await ana.sets("c", { title: "Kept" })];
    await ben.sets("d", { votes: 0 });
    assert.equal((await ana.cannot("undo", writes, "23514")).constraint, "cards_votes_check");
    await sql("DELETE FROM cards WHERE id = 'd'");
    await ana.cannot("undo", writes, "P0002");
    await has("c", { title: "Kept", votes: 4 });
  });

  await story("writes and their undo can come in one request, and those that did not apply are skipped", async () => {
    const retitle = (id, card) => ({ name: "retitle", args: { ids: [card], title: id }, id });
    const undo = { name: "ship:undo", args: { writes: ["z", "refused", "lost", "y"] } };
    const refusals = await ana.write([retitle("y", "c"), retitle("refused", "none"), retitle("z", "c"), undo]);
    assert.deepEqual(
      refusals.map((refusal) => refusal?.sqlstate),
      [undefined, "P0002", undefined, undefined],
    );
    assert.equal((await card("c")).title, "One");
  });

  await story("nobody undoes another's write, or learns that it exists", async () => {
    await ana.write([{ name: "retitle", args: { ids: ["c"], title: "Mine" }, id: "hers" }]);
    await ben.undoes("hers");
    await cy.undoes("hers");
    assert.equal((await card("c")).title, "Mine");
  });

  await story("access is checked again, with one answer for missing and not yours", async () => {
    await ana.does("add_remark", { id: "r", card: "c" });
    const writes = [await ana.sets("c", { title: "x" }), await ana.does("add_card", { id: "e", board: "b" })];
    writes.push(await ana.does("drop_remark", { id: "r" }));
    const refusals = async () => {
      const all = [];
      for (const write of writes) all.push({ ...(await ana.mutate("ship:undo", { writes: [write] })), n: 0 });
      return all;
    };
    await sql("DELETE FROM seats WHERE user_id = 'ana'");
    const [before, hidden] = [await state(), await refusals()];
    assert.deepEqual(await state(), before);
    assert.deepEqual(
      hidden.map(({ sqlstate }) => sqlstate),
      ["P0002", "P0002", "23503"],
    );
    await sql("INSERT INTO seats VALUES ('red', 'ana'); DELETE FROM cards");
    assert.deepEqual(await refusals(), hidden);
  });

  await story("an undo does not point at a row that the user can no longer read", async () => {
    await sql("INSERT INTO labels VALUES ('l', 'b'); UPDATE cards SET label = 'l'");
    const write = await ana.sets("c", { label: null });
    await sql("UPDATE labels SET board = 'far'");
    assert.equal((await ana.cannot("undo", [write], "23503")).constraint, "cards_label_fkey");
  });

  await story("a deleted row comes back with all that its foreign keys took", async () => {
    await sql(`
      INSERT INTO boards VALUES ('b2', 'red'); INSERT INTO labels VALUES ('l', 'b');
      INSERT INTO cards (id, board, label, title) VALUES ('e', 'b2', 'l', 'Elsewhere'), ('f', 'b', 'l', 'Here');
      INSERT INTO remarks VALUES ('r2', 'c', 'r1', 'Reply'), ('r1', 'c', NULL, 'First')`);
    const before = await state();
    const write = await ana.does("drop_board", { id: "b" });
    await ana.undoes(write);
    assert.deepEqual(await state(), before);

    await ben.sets("d", { board: "b2" });
    await ana.redoes(write);
    assert.deepEqual(Object.keys((await state()).cards), ["d", "e"]);
  });

  await story("an inserted row goes to its trash, and comes back under its key", async () => {
    const write = await ana.does("add_card", { id: "e", board: "b" });
    for (let round = 0; round < 2; round++) {
      await ana.undoes(write);
      assert.notEqual((await card("e")).trashed_at, null);
      await ana.redoes(write);
      assert.equal((await card("e")).trashed_at, null);
    }
    await ana.undoes(write);
    await sql("DELETE FROM cards WHERE id = 'e'");
    await ana.cannot("redo", [write], "P0002");
  });

  await story("an inserted row stays if others have edited it, or hung rows under it", async () => {
    const writes = [await ana.does("add_board", { id: "new" })];
    for (const id of ["edited", "agreed", "hung", "free"])
      writes.push(await ana.does("add_card", { id, board: "new" }));
    await sql("UPDATE cards SET title = 'By hand' WHERE id = 'edited'");
    await ben.sets("agreed", { title: "New" });
    await ben.does("add_remark", { id: "r", card: "hung" });
    await ana.undoes(...writes);
    const live = await sql("SELECT id FROM cards WHERE board = 'new' AND trashed_at IS NULL ORDER BY id");
    assert.deepEqual(live, [{ id: "agreed" }, { id: "edited" }, { id: "hung" }]);
  });

  await story("a row that the user cannot see holds its parent back too", async () => {
    const write = await ana.does("add_label", { id: "l", board: "b" });
    await sql("INSERT INTO cards (id, board, label, title) VALUES ('theirs', 'far', 'l', '')");
    await ana.undoes(write);
    assert.equal((await card("theirs")).label, "l");
  });

  await story("rows that I have withdrawn go with their parent, and a row that another trashed keeps it", async () => {
    const before = await state();
    const writes = [await ana.does("add_board", { id: "new" }), await ana.does("add_card", { id: "e", board: "new" })];
    const after = await state();
    for (let round = 0; round < 2; round++) {
      for (const write of writes.toReversed()) await ana.undoes(write);
      assert.deepEqual(await state(), before);
      await ana.redoes(...writes);
      assert.deepEqual(await state(), after);
    }
    await ben.sets("e", { trashed_at: "2027-01-01T00:00:00Z" });
    await ana.undoes(...writes);
    assert.ok(await card("e"));
  });

  await story("a redo that is now illegal fails", async () => {
    const [closed, spent] = [await ana.does("close_card", { card: "c" }), await ana.adds("c", { votes: -5 })];
    const added = await ana.does("add_remark", { id: "r", card: "c" });
    await ana.undoes(closed, spent, added);
    await ben.sets("c", { status: "blocked", votes: 1 });
    await ben.does("add_remark", { id: "r", card: "d" });
    await ana.cannot("redo", [closed], "55000", /cannot redo mutation "close_card": what it depended on has changed/);
    await ana.cannot("redo", [spent], "23514");
    await ana.cannot("redo", [added], "23505");
  });

  await story("a write that spans rows of the log is undone whole, or not at all", async () => {
    await sql("INSERT INTO remarks SELECT n, 'c', NULL, repeat('x', 4000) FROM generate_series(1, 200) n");
    const before = await state();
    const write = await ana.does("drop_board", { id: "b" });
    await ana.undoes(write);
    assert.deepEqual(await state(), before);

    const again = await ana.does("drop_board", { id: "b" });
    await sql("DELETE FROM ship.log WHERE id = (SELECT id FROM ship.log ORDER BY id DESC OFFSET 1 LIMIT 1)");
    await ana.cannot("undo", [again], "55000", /the log does not have all/);
  });

  await story("a client can send only a short list of ids", async () => {
    for (const args of [{}, { writes: "1" }, { writes: [1] }, { writes: [], ops: [] }]) {
      assert.equal((await ana.mutate("ship:undo", args)).sqlstate, "22023");
    }
    await ana.cannot("undo", Array.from({ length: 1001 }, String), "54000", /1000 writes/);
  });
});
