import assert from "node:assert/strict";
import { test } from "node:test";
import { drained, loaded, when } from "../../client/tests/support/live.js";
import { k, outlines } from "../fixtures/outlines.js";

const draw = (nodes) =>
  nodes.map(({ entry, children }) => entry.value.title + (children.length ? `(${draw(children)})` : "")).join(" ");
const advised = (constraint) => ({ name: "InvalidArgument", constraint });

test("a tree in the client", async (t) => {
  const { sql, stored, plant, paths, connect, fanout } = await outlines(t);
  async function open(t, user) {
    const client = await connect(t, user);
    const tree = client.db.tree.pages;
    const nodes = await loaded(tree.nodes(client.db.query.pages_of({ book: k("atlas") })));
    const move = (page, parent) => client.db.mutate.move_page({ page: k(page), parent: k(parent) });
    return { ...client, tree, nodes, move, drawn: () => draw(nodes.get().data) };
  }

  await t.test("a cycle or a parent in another scope throws at the call, counting queued moves", async (t) => {
    await plant("atlas", "a a/b c");
    await plant("diary", "x");
    const { db, module, tree, move } = await open(t, "ana");
    await loaded(db.query.pages_of({ book: k("diary") }));
    move("c", "b");
    assert.throws(() => move("a", "c"), advised("cycle"));
    assert.throws(() => db.table.pages.update(k("a"), { parent_id: module.set(k("a")) }), advised("cycle"));
    assert.throws(() => move("a", "x"), advised("scope"));
    const ring = { book: k("atlas"), ids: [k("p"), k("q")], parents: [k("q"), k("p")], titles: ["p", "q"] };
    assert.throws(() => db.mutate.add_pages(ring), advised("cycle"));
    const targets = [k("c").toUpperCase(), k("x"), k("not held"), null];
    assert.deepEqual(
      targets.map((parent) => tree.canMove(k("a"), parent)),
      [false, false, true, true],
    );
    assert.equal(db.writes.get().queued.length, 1);
    await drained(db);
  });

  await t.test("of two crossing moves one fails with cycle, and every row shows throughout", async (t) => {
    await plant("atlas", "a b");
    const [ana, ben] = [await open(t, "ana"), await open(t, "ben")];
    const frames = [];
    ana.nodes.subscribe(({ data }) => frames.push(draw(data)));
    ana.line.fate = ({ url }) => url === "/v1/mutate" && "cut";
    ana.move("a", "b");
    ben.move("b", "a");
    await when(ana.nodes, ({ data }) => data[0].is_detached);
    ana.line.mend();
    const [{ failure }] = (await drained(ana.db)).failed;
    assert.deepEqual([failure.sqlstate, failure.constraint], ["23514", "cycle"]);
    assert.deepEqual([...new Set(frames)].slice(1), ["b(a)", "a(b)"]);
    assert.equal(ana.nodes.get().data[0].entry.state, "failed");
  });

  await t.test("a batch is accepted if its parents are inside it, and a request if not", async (t) => {
    await plant("atlas", "a");
    const { db } = await open(t, "ana");
    const add = (titles, parents) =>
      db.mutate.add_pages({ book: k("atlas"), ids: titles.map(k), parents: parents.map((it) => it && k(it)), titles });
    add(["b", "c"], [null, "b"]);
    add(["d", "e"], ["a", "d"]);
    assert.deepEqual(
      db.writes.get().queued.map(({ kind }) => kind),
      ["accepted", "request"],
    );
    await drained(db);
    assert.equal(await paths("atlas"), "a a/d a/d/e b b/c");
    const metrics = await fanout.monitor();
    assert.match(metrics, /demotions_total\{cause="weaker_kind"\} 0/);
  });

  await t.test("siblings are in Postgres's order, and a row lands between two that tie", async (t) => {
    await plant("atlas", "a b c d e f");
    await sql(
      `UPDATE pages SET sort_key = ('{a0,Zz,\uff5e,😀,a0,a0}'::text[])[ascii(title) - 96] WHERE book_id = k('atlas')`,
    );
    const { db, module, tree, nodes, drawn } = await open(t, "ana");
    const order = () =>
      stored("SELECT string_agg(title, ' ' ORDER BY sort_key, id) FROM pages WHERE book_id = k('atlas')");
    assert.equal(drawn(), await order());
    const resort = (key, sort) => db.table.pages.update(key, { sort_key: module.set(sort) });
    const [moved, ...others] = nodes.get().data;
    resort(moved.key, tree.place(others, 1, resort));
    const wanted = draw(others.toSpliced(1, 0, moved));
    assert.deepEqual([drawn(), nodes.get().data[1].entry.state], [wanted, "saving"]);
    await drained(db);
    assert.deepEqual([drawn(), await order()], [wanted, wanted]);
  });

  await t.test("undoing a move puts the row back, unless that would now make a cycle", async (t) => {
    await plant("atlas", "a a/b c");
    const { db, move } = await open(t, "ana");
    move("b", "c");
    await drained(db);
    db.history.undo();
    await drained(db);
    assert.equal(await paths("atlas"), "a a/b c");

    move("b", "c");
    await drained(db);
    await sql("UPDATE pages SET parent_id = k('b') WHERE id = k('a')");
    db.history.undo();
    const { failed, dead } = await drained(db);
    assert.deepEqual(
      [...failed, ...dead].map(({ failure }) => failure.constraint),
      ["cycle"],
    );
    assert.equal(await paths("atlas"), "c c/b c/b/a");
  });
});
