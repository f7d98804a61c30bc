import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { compose, fromJson, toJson, transform } from "../../compiled/runtime/features/text/op.js";
import { past } from "../../compiled/runtime/features/text/typing.js";

const vectors = JSON.parse(readFileSync(new URL("../../../shiprel/tests/text.json", import.meta.url)));

test("ops compose as they do in Postgres", () => {
  for (const [first, second, both] of vectors.composed) {
    assert.deepEqual(toJson(compose(fromJson(first), fromJson(second))), both);
  }
});

test("concurrent ops move past each other as they do in Postgres", () => {
  for (const vector of vectors.concurrent) {
    const [earlier, later] = [vector.earlier, vector.later].map(fromJson);
    const [earlierPast, laterPast] = [transform(earlier, later, false), transform(later, earlier, true)].map(toJson);
    assert.deepEqual({ ...vector, earlierPast, laterPast }, vector);
  }
});

test("an insert that continues a run stays with it, as it does in Postgres", () => {
  for (const vector of vectors.continued) {
    const [earlier, op, typed] = [vector.earlier, vector.later, vector.typed].map(fromJson);
    const [moved, earlierPast] = past({ op, typed }, earlier);
    assert.deepEqual({ ...vector, laterPast: toJson(moved.op), typedPast: toJson(moved.typed) }, vector);
    assert.deepEqual(compose(op, earlierPast), compose(earlier, moved.op));
  }
});
