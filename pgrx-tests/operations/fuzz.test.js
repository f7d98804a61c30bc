// Damaged requests, made from good ones by a seed.
import assert from "node:assert/strict";
import { test } from "node:test";
import { seeds } from "../../client/tests/support/host.js";
import { Random } from "../battery/random.js";
import { CREWS, itemsOf, rename } from "../fixtures/index.js";
import { tokenFor, world } from "../harness/index.js";

const DEEP = `${"[".repeat(5000)}${"]".repeat(5000)}`;
const VALUES = [
  DEEP,
  "null",
  "-1",
  "1e999",
  "18446744073709551616",
  "[]",
  "{}",
  '""',
  '"\\u0000"',
  '"\\ud800"',
  "true",
];
const LETTERS = [..."-0f\"\\{}[],:' é😀\0\n", "ffffffffffffffffff"];

function damaged(random, text) {
  const tokens = [...text.matchAll(/"(?:\\.|[^"\\])*"|\d+/g)];
  const [{ 0: token, index }, at] = [random.pick(tokens), random.below(text.length)];
  return random
    .pick([
      () => text.slice(0, index) + random.pick(VALUES) + text.slice(index + token.length),
      () => text.slice(0, index) + random.pick(tokens)[0] + text.slice(index + token.length),
      () => text.slice(0, at) + random.pick(LETTERS) + text.slice(at + random.below(3)),
      () => text.slice(0, at) + text.slice(at + random.between(1, 9)),
    ])()
    .toWellFormed();
}

test("a damaged request is answered or refused, and harms nothing", async (t) => {
  const schema = `${CREWS} SELECT ship.collab('items', 'notes'), ship.history('items');
    CREATE FUNCTION count_of(project text) RETURNS bigint STABLE RETURN (SELECT count(*) FROM items WHERE project_id = project);
    SELECT ship.query('count_of');`;
  const { fanout, subscribe, settle } = await world(t, { schema });
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  const edit = { document: "items_notes", key: "door", rev: 0, after: "", id: "e", op: [["a", { bold: true }], 0] };
  const writes = [rename("door", "Door"), { name: "ship:text", args: edit, kind: "request", id: "w" }];
  const good = (step) => ({
    stream: {
      client: "c",
      after: ana.replica.cursor,
      queries: ana.replica.resumeQueries({ withHashes: step % 2 === 0 }),
    },
    mutate: { client: `client ${step}`, first: 1, acknowledged: 0, writes },
    fetch: { name: "count_of", args: { project: "harbor" } },
    presence: { seat: `${"9f".repeat(8)}-1a`, n: 7, states: [{ query: 0, id: "tab", state: { x: "1" } }] },
  });
  const statuses = new Set();
  for (const seed of seeds(4)) {
    const random = new Random(seed);
    for (let step = 1000 * seed; step < 1000 * seed + 500; step++) {
      const [path, request] = random.pick(Object.entries(good(step)));
      const body = damaged(random, JSON.stringify(request));
      const response = await fetch(`${fanout.url}/v1/${path}`, {
        method: "POST",
        body,
        headers: { authorization: `Bearer ${tokenFor("ana")}` },
      });
      const answer = response.ok && path === "stream" ? String(await response.body.cancel()) : await response.text();
      assert.ok(
        response.status < 500 && !answer.includes('"XX000"'),
        `SEED=${seed}: ${body.slice(0, 500)} gave ${answer}`,
      );
      if (!response.ok) assert.ok(JSON.parse(answer).error.message);
      statuses.add(response.status);
    }
  }
  assert.ok(
    [200, 400, 410].every((status) => statuses.has(status)),
    String([...statuses]),
  );
  await settle(ana);
});
