// Each bad request gets the code of docs/reference/protocol.md and a message that names the cause, and changes nothing.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, ON_HAND, takePart } from "../fixtures/index.js";
import { secondsFromNow, tokenFor, Writer, world } from "../harness/index.js";

const WRITE = { client: "laptop", first: 1, writes: [takePart("hinges")] };
const READ = { queries: [{ name: "my_stock", args: {} }] };

function assertError({ status, json, text }, expectedStatus, code, cause) {
  assert.deepEqual([status, json?.error?.code], [expectedStatus, code], text);
  assert.match(json.error.message, cause);
}

async function assertUntouched({ sql, value }) {
  assert.equal(await value(ON_HAND, ["hinges"]), 5);
  assert.deepEqual(await sql("SELECT * FROM ship.clients WHERE settled > 0"), []);
}

test("a bad token is refused on every endpoint", async (t) => {
  const site = await world(t, { schema: CREWS });
  const unsigned = `${Buffer.from('{"alg":"none"}').toString("base64url")}.${tokenFor("ana").split(".")[1]}.`;
  const cases = {
    missing: [undefined, "bad_token", /Authorization|missing/i],
    "not a JWT": ["hello", "bad_token", /JWT|malformed/i],
    "signed with another secret": [tokenFor("ana", {}, "another secret"), "bad_token", /sign/i],
    unsigned: [unsigned, "bad_token", /HS256|alg|JWT/i],
    "with no sub": [tokenFor(undefined), "bad_token", /sub/],
    "with no exp": [tokenFor("ana", { exp: undefined }), "bad_token", /exp/],
    "not valid yet": [tokenFor("ana", { nbf: secondsFromNow(600) }), "bad_token", /nbf|yet/],
    expired: [tokenFor("ana", { exp: secondsFromNow(-2) }), "token_expired", /expired/],
  };
  for (const [name, [token, code, cause]] of Object.entries(cases)) {
    await t.test(name, async () => {
      assertError(await site.fanout.request("POST", "/v1/mutate", { token, body: WRITE }), 401, code, cause);
      assertError(await site.fanout.request("POST", "/v1/stream", { token, body: READ }), 401, code, cause);
      assertError(await site.fanout.request("POST", "/v1/queries", { token, body: {} }), 401, code, cause);
      assertError(await site.fanout.request("GET", "/v1/deltas?after=1-1&queries=[]", { token }), 401, code, cause);
    });
  }
  await assertUntouched(site);
});

test("a malformed request is refused", async (t) => {
  const site = await world(t, { schema: CREWS });
  const cases = {
    "a body that is not JSON": ["POST /v1/mutate", "{oops", 400, "bad_request", /line 1|JSON/],
    "no client": ["POST /v1/mutate", { ...WRITE, client: undefined }, 400, "bad_request", /client/],
    "a client with NUL": ["POST /v1/mutate", { ...WRITE, client: "a\0" }, 400, "bad_request", /client/],
    "a name with NUL": [
      "POST /v1/mutate",
      { ...WRITE, writes: [{ name: "a\0", args: {} }] },
      400,
      "bad_request",
      /name/,
    ],
    "write number 0": ["POST /v1/mutate", { ...WRITE, first: 0 }, 400, "bad_request", /first/],
    "a misspelt field": ["POST /v1/stream", { querys: [] }, 400, "bad_request", /quer(ys|ies)/],
    "a bad cursor": ["POST /v1/stream", { ...READ, after: "yesterday" }, 400, "bad_request", /cursor|after/],
    "bad hashes": [
      "POST /v1/stream",
      { queries: [{ name: "my_stock", args: {}, tag: "00", hashes: "xyz" }] },
      400,
      "bad_request",
      /hashes|tag/,
    ],
    "deltas with no cursor": ["GET /v1/deltas?queries=[]", undefined, 400, "bad_request", /after/],
    "a huge body": ["POST /v1/mutate", { ...WRITE, client: "x".repeat(9e6) }, 413, "too_large", /\d/],
    "too many queries": [
      "POST /v1/stream",
      { queries: Array(5000).fill(READ.queries[0]) },
      413,
      "too_large",
      /queries/,
    ],
    "an unknown endpoint": ["POST /v1/mutations", WRITE, 404, "not_found", /endpoint|mutations/],
    "the wrong method": ["GET /v1/mutate", undefined, 405, "wrong_method", /POST|GET|method/],
  };
  for (const [name, [line, body, ...error]] of Object.entries(cases)) {
    await t.test(name, async () => {
      assertError(await site.fanout.request(...line.split(" "), { token: tokenFor("ana"), body }), ...error);
    });
  }
  await assertUntouched(site);
});

test("a bad query is refused by its position", async (t) => {
  const { fanout } = await world(t, { schema: CREWS });
  const cases = {
    unknown: ["my_stonk", {}, /my_stonk/],
    "a function that was not declared": ["version", {}, /version/],
    "a mutation": ["take_part", { stock_id: "hinges" }, /take_part/],
    "a missing argument": ["low_stock", {}, /below/],
    "a null argument": ["low_stock", { below: null }, /below/],
    "an unknown argument": ["low_stock", { below: 1, above: 0 }, /above/],
    "an argument of the wrong type": ["low_stock", { below: "few" }, /below/],
  };
  for (const [title, [name, args, cause]] of Object.entries(cases)) {
    await t.test(title, async () => {
      const body = { queries: [...READ.queries, { name, args }] };
      const response = await fanout.request("POST", "/v1/stream", { token: tokenFor("ana"), body });
      assertError(response, 400, "query_refused", cause);
      assert.equal(response.json.error.query, 1);
    });
  }
});

test("a bad write is refused alone", async (t) => {
  const { sql, value, fanout } = await world(t, { schema: CREWS });
  const cases = {
    unknown: ["take_prat", {}, /take_prat/],
    "a query": ["my_stock", {}, /my_stock/],
    "a missing argument": ["take_part", {}, /stock_id/],
    "a null argument": ["take_part", { stock_id: null }, /stock_id/],
    "an unknown argument": ["take_part", { stock_id: "hinges", count: 2 }, /count/],
    "arguments in a list": ["take_part", ["hinges"], /object/],
    "a fraction for an integer": ["restock", { stock_id: "hinges", amount: 1.5 }, /amount/],
    "an integer out of range": ["restock", { stock_id: "hinges", amount: 2 ** 31 }, /amount/],
    "an increment that overflows": ["restock", { stock_id: "hinges", amount: 2 ** 31 - 1 }, /out of range/],
    "text with NUL": ["rename_item", { id: "door", title: "a\0b" }, /title/],
    "half a surrogate pair": ["rename_item", { id: "door", title: "\ud83d" }, /title/],
  };
  for (const [title, [name, args, cause]] of Object.entries(cases)) {
    await t.test(title, async () => {
      const [refusal, next] = await new Writer(fanout, "ana").write([{ name, args }, takePart("screws")]);
      assert.match(refusal.message, cause);
      assert.equal(next, undefined);
    });
  }
  assert.deepEqual(await sql("SELECT title FROM items WHERE id = 'door'"), [{ title: "Hang door" }]);
  assert.equal(await value(ON_HAND, ["hinges"]), 5);
  assert.equal(await value(ON_HAND, ["screws"]), 100 - Object.keys(cases).length);
});

test("a token's role claim does not choose the role", async (t) => {
  const { subscribe } = await world(t, { schema: CREWS });
  const cy = await subscribe("cy", ["my_stock"], { token: () => tokenFor("cy", { role: "postgres" }) });
  assert.deepEqual(cy.column("id"), ["rivets"]);
});
