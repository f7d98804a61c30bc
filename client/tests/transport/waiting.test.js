// Answers that a node gives late, and streams that it does not keep.
import assert from "node:assert/strict";
import { test } from "node:test";
import { tick } from "../support/host.js";
import { failsWith, showing } from "../support/world.js";

test("an answer that begins with spaces gives its rows, or the error in its body", async () => {
  const { db, host } = await showing();
  const [found, refused] = [db.fetch.titles(), db.fetch.titles()];
  await tick();
  const requests = host.open("v1/fetch");
  for (const _ of ["first", "second", "third", "fourth"]) {
    for (const request of requests) request.write(" ");
    host.open("v1/stream")[0].write(": waiting\n\n");
    await host.advance(12_000);
  }
  requests[0].answer(200, { rows: [] });
  requests[1].refuse(200, "query_refused");
  assert.deepEqual(await found, []);
  await assert.rejects(refused, failsWith("query_refused"));
});

test("when its link matches nothing, a query stays empty and is asked again now and then", async () => {
  const { world, host, all } = await showing([]);
  world.stream.event("error", { error: { code: "not_found", message: "the share link gives these queries nothing" } });
  await host.advance(14_000);
  assert.deepEqual([all.get().state, host.open("v1/stream")], ["success", []]);
  await host.advance(1000);
  assert.equal(host.open("v1/stream").length, 1);
});
