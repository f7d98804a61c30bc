import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { LayeredMap } from "../../compiled/runtime/features/properties/layered-map.js";

test("every version of a layered map stays equal to a copy of a plain one", () => {
  const edits = fc.array(fc.tuple(fc.nat(40), fc.option(fc.nat(), { nil: undefined })), { maxLength: 3 });
  const property = fc.property(fc.array(edits, { maxLength: 60, size: "max" }), (turns) => {
    const versions = [[new LayeredMap(), new Map()]];
    for (const turn of turns) {
      const [layered, plain] = versions.at(-1);
      const next = [...new Map([...plain, ...turn])].filter(([, value]) => value !== undefined);
      versions.push([layered.with(new Map(turn)), new Map(next)]);
    }
    for (const [layered, plain] of versions) {
      for (let key = 0; key <= 40; key++) {
        assert.deepEqual([layered.get(key), layered.has(key)], [plain.get(key), plain.has(key)]);
      }
      assert.deepEqual([layered.size, new Map(layered)], [plain.size, plain]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
