import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeHost, tick } from "../support/host.js";
import { gate } from "../support/proxy.js";
import { schema } from "../support/schema.js";
import { DOOR, ROOF, World } from "../support/world.js";

const tokenOf = (claims) => `e30.${Buffer.from(JSON.stringify({ sub: "ana", ...claims })).toString("base64url")}.x`;

async function tenant(claims, options) {
  const world = new World(undefined, tokenOf({ org: "a", uti: 1 }), { ...schema, claims }, options);
  const all = world.watch("all_items");
  await world.load([DOOR]);
  async function renew(changes) {
    world.token = tokenOf({ org: "a", uti: 2, ...changes });
    await world.disconnect();
  }
  return { world, all, renew };
}

test("law 5: a write waits for the claims that it was made under, and rows show only under theirs", async () => {
  const { world, all, renew } = await tenant(["org"]);
  await world.disconnect();
  world.db.mutate.restock({ id: 1 });
  await renew({ org: "b" });
  assert.deepEqual([all.get().state, world.db.writes.get().queued], ["loading", []]);
  await world.load([ROOF]);
  assert.deepEqual([all.summary(), world.host.open("v1/mutate")], [["Roof confirmed"], []]);
  await renew();
  assert.deepEqual(all.summary(), ["Door saving"]);
  world.commit([], { settled: 0 });
  await tick();
  assert.equal(world.post.token, world.token);
});

for (const [name, claims, options, isKept] of [
  ["that the database does not read changes nothing", ["org"], {}, true],
  ["matters if the database may read any", null, {}, false],
  ["does not then, if the app names those that do", null, { claims: ["org"] }, true],
]) {
  test(`a claim ${name}`, async () => {
    const { all, renew } = await tenant(claims, options);
    await renew();
    assert.equal("data" in all.get(), isKept);
  });
}

test("the last token opens its user's rows while the next is on its way, and is never sent", async () => {
  const { world: first } = await tenant([]);
  await first.db.close();
  const { opened: token, open: give } = gate();
  const world = new World(first.host, token, undefined, { lastToken: first.token });
  const all = world.watch("all_items");
  await tick();
  assert.deepEqual([all.summary(), world.host.open("v1/stream")], [["Door confirmed"], []]);
  give(tokenOf({ sub: "ben" }));
  await tick();
  assert.deepEqual([all.get().state, world.stream.token], ["loading", await token]);
});

test("a last token that is no JWT is ignored", async () => {
  const world = new World(new FakeHost(), undefined, undefined, { lastToken: "<html>" });
  const all = world.watch("all_items");
  await world.load([DOOR]);
  assert.equal(all.get().state, "success");
});
