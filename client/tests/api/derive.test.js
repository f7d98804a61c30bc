import assert from "node:assert/strict";
import { test } from "node:test";
import { Live } from "../../compiled/runtime/api/live.js";
import { tick } from "../support/host.js";
import { DOOR, ROOF, showing, World } from "../support/world.js";

test("a derived value has the state of its least current source, and keeps its sources subscribed", async () => {
  const world = new World();
  const { query } = world.db;
  const share = Live.derive(
    [query.items_in({ status: "done" }), query.all_items()],
    (done, all) => done.length / all.length,
  );
  const percent = Live.derive(share, (value) => `${100 * value}%`);
  assert.deepEqual(percent.get(), { state: "idle" });
  const seen = [];
  const stop = percent.subscribe(({ state, data }) => seen.push(`${state} ${data}`));
  await world.load([], [DOOR, ROOF]);
  world.db.mutate.move({ id: 1, status: "done" });
  world.stream.end("connection reset");
  assert.deepEqual(seen, ["loading undefined", "success 0%", "success 50%", "stale 50%"]);
  stop();
  await world.host.advance(5000);
  assert.equal(percent.get().state, "idle");
});

test("a fold runs only when its data changes, and an equal result calls nobody", async () => {
  const { world, db } = await showing();
  let [folds, calls] = [0, 0];
  const count = Live.derive(db.query.all_items(), (items) => ++folds && items.length);
  for (const _ of ["one subscriber", "another"]) count.subscribe(() => calls++);
  world.commit();
  world.commit([{ put: [[1, "Gate", "open", 1]] }]);
  await tick();
  assert.deepEqual([count.get().data, folds, calls], [2, 2, 2]);
});
