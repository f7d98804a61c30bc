// What a write may point at, what its refusal tells, and which roles may make one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { boards, mutationOf } from "../fixtures/mutations.js";

const LINKS = `
  CREATE TABLE links (
    id int PRIMARY KEY, who text DEFAULT ship.user_id(), card_id int REFERENCES cards, board_id int REFERENCES boards,
    later_id int REFERENCES cards DEFERRABLE INITIALLY DEFERRED, twin_id int, twin_board_id int,
    FOREIGN KEY (twin_id, twin_board_id) REFERENCES cards (id, board_id));
  INSERT INTO links VALUES (1, 'ana', NULL, NULL, NULL, NULL, 2);
  SELECT ship.sync('links', owner => 'who');`;
const SCHEMA = `ALTER TABLE cards ADD UNIQUE (id, board_id); ${LINKS}`;

// Each is called with a target that is hidden, and with one that is missing.
const WRITES = {
  attach: "UPDATE cards SET up = target WHERE id = 1",
  attach_new: "INSERT INTO cards (id, board_id, up) VALUES (4, 1, target)",
  link: "INSERT INTO links (id, card_id) VALUES (2, target)",
  link_with_missing: "INSERT INTO links (id, card_id, twin_id, twin_board_id) VALUES (2, target, 7, 7)",
  link_later: "INSERT INTO links (id, later_id) VALUES (2, target)",
  link_half: "UPDATE links SET twin_id = target WHERE id IN (1, 1)",
  link_merging: "INSERT INTO links (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET card_id = target",
  link_many: "INSERT INTO links (id, card_id) SELECT one, one FROM unnest(targets) one",
  attach_counting: "UPDATE cards SET up = 1 WHERE id = 2; UPDATE cards SET up = up + step WHERE id = 2",
};

test("a target that one cannot read is refused exactly as a missing one", async (t) => {
  const head = (name) => `${name}(target int, targets int[], step int)`;
  const declared = Object.entries(WRITES).map(([name, body]) => mutationOf(head(name), body, ", kind => 'request'"));
  const { ana, mutate } = await boards(t, SCHEMA + declared.join(""));
  const calls = Object.keys(WRITES).map((name) => [
    name,
    (target) => ({ target, targets: [2, target], step: target - 1 }),
  ]);
  calls.push(["patch:public.cards", (up) => ({ key: { id: 1 }, set: { up } })]);
  for (const [name, argsFor] of calls) {
    const [hidden, missing] = await ana.write([9, 8].map((target) => ({ name, args: argsFor(target) })));
    assert.equal(hidden?.sqlstate, "23503", `${name}: ${hidden?.message}`);
    assert.deepEqual({ ...hidden, n: 0 }, { ...missing, n: 0 }, name);
    const inSql = (target) =>
      mutate(name, argsFor(target)).then(assert.fail, (error) => [error.message, error.detail, error.constraint]);
    assert.deepEqual(await inSql(9), await inSql(8), name);
  }
  for (const name of ["attach", "attach_new", "link", "link_merging", "link_many", "attach_counting"]) {
    assert.equal(await ana.mutate(name, { target: 3, targets: [3], step: 2 }), undefined, name);
  }
});

test("a target may be null, or come from the same statement or, if deferred, a later one", async (t) => {
  const { ana } = await boards(
    t,
    SCHEMA +
      mutationOf("detach(up int DEFAULT NULL)", "UPDATE cards SET up = detach.up WHERE id = 1") +
      mutationOf("pair()", "INSERT INTO cards (id, board_id, up) VALUES (4, 1, 5), (5, 1, 1)") +
      mutationOf("early()", "INSERT INTO links (id, later_id) VALUES (2, 6); INSERT INTO cards VALUES (6, 1)"),
  );
  for (const name of ["detach", "pair", "early"]) assert.equal(await ana.mutate(name), undefined, name);
});

test("moving my card onto your board is refused as for a board that is missing", async (t) => {
  const { ana, column } = await boards(
    t,
    mutationOf("move(board int)", "UPDATE cards SET board_id = board WHERE id = 1"),
  );
  const [hidden, missing] = await ana.write([2, 7].map((board) => ({ name: "move", args: { board } })));
  assert.equal(hidden.constraint, "cards_board_id_fkey");
  assert.deepEqual({ ...hidden, n: 0 }, { ...missing, n: 0 });
  assert.deepEqual(await column("board_id"), { 1: 1, 2: 1, 3: 1 });
});

test("a card that moves to another team while I wait for its lock is missing", async (t) => {
  const vote = mutationOf("vote(card int)", "UPDATE cards SET votes = votes + 1 WHERE id = card");
  const { ana, session, database, value } = await boards(t, vote);
  const mover = await session();
  await mover.sql("BEGIN; UPDATE cards SET board_id = 2 WHERE id = 1");
  const waiting = ana.mutate("vote", { card: 1 });
  await database.reaches("SELECT true FROM pg_locks WHERE NOT granted");
  await mover.sql("COMMIT");
  assert.deepEqual({ ...(await waiting), n: 2 }, await ana.mutate("vote", { card: 8 }));
  assert.equal(await value("SELECT votes::int FROM cards WHERE id = 1"), 0);
});

test("a failed check names its constraint, and no value of the row", async (t) => {
  const { ana } = await boards(t, mutationOf("unvote()", "UPDATE cards SET votes = votes - 1 WHERE id = 1"));
  const response = await ana.post(1, [{ name: "unvote", args: {} }]);
  assert.equal(response.json.refusals[0].constraint, "cards_votes_check");
  assert.doesNotMatch(response.text, /hunter2|Failing row/);
});

test("clients cannot write as a role that owns the table, until row security is forced on it", async (t) => {
  const { ana, sql, column } = await boards(
    t,
    `${mutationOf("vote(card int)", "UPDATE cards SET votes = votes + 1 WHERE id = card")}
     ${mutationOf("vote_all()", "UPDATE cards SET votes = votes + 1")}
     CREATE ROLE keeper; GRANT ship_user TO keeper;`,
    { env: { SHIP_ROLE: "keeper" } },
  );
  const writes = [
    { name: "vote", args: { card: 1 } },
    { name: "vote_all", args: {} },
    { name: "patch:public.cards", args: { key: { id: 1 }, inc: { votes: 1 } } },
  ];
  const outcomes = async () => (await ana.write(writes)).map((refusal) => refusal?.sqlstate);
  assert.deepEqual(await outcomes(), [undefined, undefined, undefined]);
  await sql("ALTER TABLE cards OWNER TO keeper");
  assert.deepEqual(await outcomes(), ["42501", "42501", "42501"]);
  await sql("ALTER TABLE cards FORCE ROW LEVEL SECURITY");
  assert.deepEqual(await outcomes(), [undefined, undefined, undefined]);
  assert.deepEqual(await column("votes"), { 1: 6, 2: 2, 3: 2 });
});
