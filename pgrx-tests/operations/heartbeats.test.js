// A proxy may end a response that is silent for 15 s. These wait side by side, since each takes most of that.
import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { takePart } from "../fixtures/index.js";
import { as, firstWrites, GATED, post, slow } from "../fixtures/neighbours.js";
import { tokenFor, world } from "../harness/index.js";

test("no request that waits is silent for 15 s", { concurrency: true }, async (t) => {
  const made = await world(t, { schema: GATED });
  const { fanout, session, subscribe } = made;
  const ana = await subscribe("ana", ["my_projects"]);
  ana.leave();
  const holder = await session();
  await holder.sql("BEGIN; LOCK projects; SELECT FROM stock FOR UPDATE");

  const inTime = async (answer) => {
    const silence = once(AbortSignal.timeout(15_000), "abort").then(() => assert.fail("15 s of silence"));
    return Promise.race([answer, silence]);
  };
  const send = (user, path, body) => inTime(post(t, fanout, path, as(user), body).answer);

  await Promise.all([
    t.test("a write that waits on a lock is handed back", async () => {
      const { status, error } = await send("ana", "mutate", firstWrites(takePart("hinges")));
      assert.deepEqual([status, error.code], [503, "unavailable"]);
    }),
    t.test("a stream says that it waits for its first rows", async () => {
      const { response } = await send("ana", "stream", { queries: [{ name: "my_projects" }] });
      assert.equal(String(await once(response, "data")), ": waiting\n\n");
    }),
    t.test("a replay that waits on a lock is handed back", async () => {
      const query = new URLSearchParams({
        after: ana.replica.cursor,
        queries: JSON.stringify(ana.replica.resumeQueries()),
      });
      const { json } = await inTime(fanout.request("GET", `/v1/deltas?${query}`, { token: tokenFor("ana") }));
      assert.equal(json.error.code, "unavailable");
    }),
    t.test("a slow mutation's answer begins with spaces", async () => {
      const release = await slow(made, "ben");
      const { response } = await send("ben", "mutate", firstWrites({ name: "slow_job" }));
      await release();
      assert.equal(await text(response), ' {"settled":1,"results":[{"n":1,"rows":[[true]]}]}');
    }),
    t.test("a slow fetch that then fails has its error in the body", async () => {
      await slow(made, "cy");
      const { response } = await send("cy", "fetch", { name: "slow_report" });
      await made.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query ~ '^SELECT ship.fetch'");
      assert.equal(JSON.parse(await text(response)).error.sqlstate, "57014");
    }),
  ]);
});
