// Every example of docs/reference/mutations.md has the kind that it claims.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, world } from "../harness/index.js";

const PAGE = readFileSync(join(ROOT, "docs/reference/mutations.md"), "utf8");
const [PARAMETERS] = PAGE.match(/^\(k uuid.*\)$/m);
const PARTS = /^```sql\n(?<script>[^`]*)```$|^\| `(?<body>(?:INSERT|UPDATE|DELETE) .*?)` \| (?<kind>\w+) \|/gm;

test("each example has its kind, and one contract in both body styles", async (t) => {
  const { sql } = await world(t, { fanout: false });
  const declare = async (body) => {
    await sql(`CREATE FUNCTION example${PARAMETERS} RETURNS void ${body}`);
    const [row] = await sql(`SELECT ship.mutation('example');
      SELECT kind, reasons, contract_hash FROM ship.mutations WHERE name = 'example'`).catch((error) => {
      assert.match(error.message, /"example" cannot be a mutation/);
      return [{ kind: "error", reasons: [error.detail] }];
    });
    await sql("DROP FUNCTION example");
    return row;
  };
  const seen = new Set();
  for (const { script, body, kind } of Array.from(PAGE.matchAll(PARTS), (match) => match.groups)) {
    if (script) {
      await sql(script);
      continue;
    }
    const atomic = await declare(`BEGIN ATOMIC ${body}; END`);
    assert.equal(atomic.kind, kind, `${body}: ${atomic.reasons}`);
    assert.equal(atomic.reasons.length === 0, kind === "accepted", body);
    assert.deepEqual(await declare(`LANGUAGE sql AS $$ ${body} $$`), atomic, body);
    seen.add(kind);
  }
  assert.deepEqual([...seen].sort(), ["accepted", "error", "request", "server"]);
});
