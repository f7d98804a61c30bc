import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, itemsOf, liveQueryOf } from "../fixtures/index.js";
import { assertNeverSent, secondsFromNow, tokenFor, world } from "../harness/index.js";

const REVOKE = "DELETE FROM crew_members WHERE user_id = 'ben'";
const SECRET = "INSERT INTO items VALUES ('safe', 'harbor', 'The combination')";
const EVERYTHING = ["my_crews", "my_projects", "my_items", "my_stock"];

for (const [order, statements] of Object.entries({ before: [SECRET, REVOKE], after: [REVOKE, SECRET] })) {
  test(`a secret written ${order} a revocation, in its transaction, arrives neither live nor by catch-up`, async (t) => {
    const { sql, fanout, subscribe, settle } = await world(t, { schema: CREWS });
    const [ana, online, offline] = await Promise.all(
      ["ana", "ben", "ben"].map((user) => subscribe(user, ["my_items"])),
    );
    offline.leave();

    await sql(statements.join(";"));
    await sql("UPDATE items SET title = 'Another combination' WHERE id = 'door'");
    await settle(ana, online);
    const query = new URLSearchParams({
      after: offline.replica.cursor,
      queries: JSON.stringify(offline.replica.resumeQueries()),
    });
    const deltas = await fanout.request("GET", `/v1/deltas?${query}`, { token: tokenFor("ben") });
    await settle(await offline.connect());

    assert.deepEqual(ana.column("id"), ["door", "roof", "safe"]);
    assert.equal(deltas.json.error.code, "cursor_expired");
    for (const ben of [online, offline]) {
      assert.deepEqual(ben.rows(), []);
      assertNeverSent(ben, "safe", "combination");
    }
  });
}

test("a stream ends when its token expires, and a new token resumes it", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  let token = tokenFor("ben", { exp: secondsFromNow(4) });
  const ben = await subscribe("ben", ["my_items"], { token: () => token });
  await ben.until(() => ben.errors.length > 0);
  assert.equal(ben.errors[0].code, "token_expired");

  await sql(SECRET);
  await settle(await subscribe("ana", ["my_items"]));
  const refused = ben.errors.length;
  await ben.until(() => ben.errors.length > refused);
  assertNeverSent(ben, "safe");

  token = tokenFor("ben");
  await settle(ben);
  assert.deepEqual(ben.starts, ["load", "replay"]);
  assert.deepEqual(ben.column("id"), ["door", "roof", "safe"]);
});

test("someone who is removed and added back misses what came and went between", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const [ana, ben] = await Promise.all(["ana", "ben"].map((user) => subscribe(user, ["my_items"])));
  ben.leave();
  await sql(REVOKE);
  await sql(SECRET);
  await sql("DELETE FROM items WHERE id = 'safe'");
  await sql("INSERT INTO crew_members VALUES ('north', 'ben')");
  await settle(ana, await ben.connect());
  assertNeverSent(ben, "safe");
});

test("an insert that commits after its project has moved goes only to the new crew", async (t) => {
  const { sql, session, subscribe, settle } = await world(t, { schema: CREWS });
  const [ana, cy] = await Promise.all(["ana", "cy"].map((user) => subscribe(user, [itemsOf("harbor"), "my_items"])));
  const slow = await session();
  await slow.sql(`BEGIN; ${SECRET}`);
  await sql("UPDATE projects SET crew_id = 'south' WHERE id = 'harbor'");
  await slow.sql("COMMIT");

  await settle(ana, cy);
  assert.deepEqual(cy.column("id"), ["door", "safe"]);
  assert.deepEqual(ana.rows(), []);
  assertNeverSent(ana, "safe");
});

test("deleting a crew empties its members' replicas in one step, online and offline", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const [ana, ben, cy] = await Promise.all(["ana", "ben", "cy"].map((user) => subscribe(user, EVERYTHING)));
  const counts = [ana, ben, cy].map((client) =>
    client.watch(() => EVERYTHING.flatMap((name) => client.rows(name)).length),
  );
  ben.leave();

  await sql("DELETE FROM crews WHERE id = 'north'");
  await settle(ana, cy, await ben.connect());
  assert.deepEqual(counts, [[7, 0], [7, 0], [4]]);
  assertNeverSent(cy, "north", "harbor", "door", "hinges");
});

test("another crew's delete sends nothing, not even the key", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const [ana, cy] = await Promise.all(["ana", "cy"].map((user) => subscribe(user, ["my_items", itemsOf("quarry")])));
  await sql("DELETE FROM items WHERE id = 'gate'");
  await settle(ana, cy);
  assert.deepEqual(cy.rows(), []);
  assertNeverSent(ana, "gate", "remove");
});

test("a row that moves to another crew as it is renamed sends only its key", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const [ana, cy] = await Promise.all(["ana", "cy"].map((user) => subscribe(user, ["my_items"])));
  await sql("UPDATE items SET project_id = 'quarry', title = 'Theirs now' WHERE id = 'door'");
  await settle(ana, cy);
  assert.match(ana.bytes, /"remove":\[\["door"\]\]/);
  assertNeverSent(ana, "quarry", "Theirs now");
  assertNeverSent(cy, "harbor", "Hang door");
});

test("joining a crew backfills live queries, also those that were empty", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const dee = await subscribe("dee", [itemsOf("harbor"), ...EVERYTHING]);
  assert.deepEqual(dee.rows(), []);
  await sql("UPDATE items SET title = 'Scrubbed' WHERE id = 'door'; INSERT INTO crew_members VALUES ('north', 'dee')");
  await settle(dee);
  assert.deepEqual(dee.column("title"), ["Scrubbed"]);
  assertNeverSent(dee, "Hang door");

  await sql(
    "INSERT INTO projects VALUES ('mill', 'north'); INSERT INTO items VALUES ('wheel', 'mill', 'Grease wheel')",
  );
  await settle(dee);
  assert.deepEqual(dee.column("id", "my_items"), ["door", "roof", "wheel"]);
});

test("an owner's rows follow the owner column, even when it does not sync", async (t) => {
  const { sql, subscribe } = await world(t, {
    schema: `
      CREATE TABLE notes (id int PRIMARY KEY, body text NOT NULL, user_id text NOT NULL);
      SELECT ship.sync('notes', owner => 'user_id', columns => '{id,body}');
      ${liveQueryOf("notes", "my_notes")}`,
  });
  const [ana, ben] = await Promise.all(["ana-owner", "ben-owner"].map((user) => subscribe(user, ["my_notes"])));
  await sql("INSERT INTO notes VALUES (1, 'Draft', 'ana-owner')");
  await ana.until(() => ana.rows().length === 1);
  await sql("UPDATE notes SET user_id = 'ben-owner', body = 'Handed over'");
  await ana.until(() => ana.rows().length === 0);
  await ben.until(() => ben.rows().length === 1);

  assert.deepEqual(ben.rows(), [{ id: 1, body: "Handed over" }]);
  assertNeverSent(ana, "Handed over", "-owner");
  assertNeverSent(ben, "Draft", "-owner");
});

test("a write to another crew's row is refused exactly as one to a missing row", async (t) => {
  const { value, subscribe } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", []);
  const refusalOf = async (name, args) => {
    const refusal = await ana.mutate(name, args);
    assert.ok(refusal, `${name} was applied`);
    return { ...refusal, n: undefined };
  };
  assert.deepEqual(
    await refusalOf("rename_item", { id: "gate", title: "Mine" }),
    await refusalOf("rename_item", { id: "nothing", title: "Mine" }),
  );
  assert.deepEqual(
    await refusalOf("move_item", { id: "door", project_id: "quarry" }),
    await refusalOf("move_item", { id: "door", project_id: "nowhere" }),
  );
  assert.deepEqual(await value("SELECT array_agg(title) FROM items WHERE project_id = 'quarry'"), ["Weld gate"]);
});
