import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, itemsOf } from "../fixtures/index.js";
import { assertNeverSent, tokenFor, world } from "../harness/index.js";

const SHELVES = "INSERT INTO items SELECT 'shelf ' || n, 'harbor', 'Fit shelf' FROM generate_series(1, 2000) n";

/** Asks for what followed the replica's cursor. */
function deltas(fanout, replica, user, headers) {
  const query = new URLSearchParams({ after: replica.cursor, queries: JSON.stringify(replica.resumeQueries()) });
  return fanout.request("GET", `/v1/deltas?${query}`, { token: user && tokenFor(user), headers });
}

test("a short absence is replayed, with no row sent twice", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", ["my_items"]);
  ana.leave();
  ana.bytes = "";
  await sql(
    "UPDATE items SET title = 'Paint door' WHERE id = 'door'; UPDATE items SET title = 'Oil gate' WHERE id = 'gate'",
  );
  await settle(await ana.connect());
  assert.deepEqual(ana.starts, ["load", "replay"]);
  assertNeverSent(ana, "roof", "gate");
});

test("an absence longer than the node's history costs only the buckets that differ", async (t) => {
  const { sql, subscribe, settle } = await world(t, {
    schema: `${CREWS} ${SHELVES};`,
    env: { SHIP_HISTORY_BYTES: "65536" },
  });
  const [ana, cy] = await Promise.all(["ana", "cy"].map((user) => subscribe(user, ["my_items"])));
  const loaded = ana.bytes.length;
  ana.leave();
  await sql("UPDATE items SET title = 'Changed' WHERE id = 'shelf 7'; DELETE FROM items WHERE id = 'shelf 8'");
  for (let n = 0; n < 20; n++) await sql("UPDATE items SET notes = repeat($1, 10000) WHERE id = 'gate'", [n]);
  await settle(cy);

  await settle(await ana.connect());
  assert.deepEqual(ana.starts, ["load", "hashes"]);
  assert.ok(ana.bytes.length - loaded < loaded / 10, `${ana.bytes.length - loaded} bytes after a load of ${loaded}`);
});

test("another node resumes a client, and mends a replica that was damaged", async (t) => {
  const { subscribe, startFanout, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", ["my_items"]);
  ana.leave();
  ana.replica.scopes[0].change({ remove: [["door"]], put: [["ghost", "harbor", "Never existed", ""]] });
  ana.fanout = await startFanout();
  await settle(await ana.connect());
  assert.deepEqual(ana.column("id"), ["door", "roof"]);
});

test("adding a query loads that query alone", async (t) => {
  const { subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  ana.replica.add({ name: "my_stock" });
  ana.bytes = "";
  await ana.connect();
  assert.deepEqual(ana.column("id", "my_stock"), ["hinges", "screws"]);
  await settle(ana);
  assertNeverSent(ana, "door");
});

test("GET /v1/deltas replays what followed a cursor, privately and with revalidation", async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: CREWS });
  const [ana, ben] = await Promise.all(["ana", "ben"].map((user) => subscribe(user, ["my_items"])));
  ana.leave();
  await sql("DELETE FROM items WHERE id = 'roof'; UPDATE items SET title = 'Theirs' WHERE id = 'gate'");
  await ben.until(() => ben.rows().length === 1);

  const first = await deltas(fanout, ana.replica, "ana");
  assert.equal(first.headers.get("cache-control"), "private, no-cache");
  assert.doesNotMatch(first.text, /gate|door/);
  const unchanged = { "if-none-match": first.headers.get("etag") };
  assert.equal((await deltas(fanout, ana.replica, "ana", unchanged)).status, 304);

  await sql("UPDATE items SET title = 'Paint door' WHERE id = 'door'");
  await settle(ben);
  const second = await deltas(fanout, ana.replica, "ana", unchanged);
  assert.equal(second.status, 200);
  ana.replica.reader()(second.text);
  assert.deepEqual(ana.rows(), ben.rows());
});

test("GET /v1/deltas gives one user's URL to no other, and says when it cannot replay", async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: CREWS });
  const [ana, ben] = await Promise.all(["ana", "ben"].map((user) => subscribe(user, ["my_items"])));
  ana.leave();
  await sql("UPDATE items SET title = 'Paint door' WHERE id = 'door'");
  await settle(ben);

  assert.equal((await deltas(fanout, ana.replica, undefined)).status, 401);
  const asCy = await deltas(fanout, ana.replica, "cy");
  assert.equal(asCy.status, 410);
  assert.doesNotMatch(asCy.text, /door/);

  await fanout.restart();
  assert.equal((await deltas(fanout, ana.replica, "ana")).json.error.code, "cursor_expired");
});
