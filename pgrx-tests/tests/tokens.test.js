// Published keys, issuers, audiences and origins.
import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import jwt from "jsonwebtoken";
import { CREWS } from "../fixtures/index.js";
import { SECRET, secondsFromNow, tokenFor, world } from "../harness/index.js";

function keyNamed(kid, algorithm) {
  const pair =
    algorithm === "RS256"
      ? generateKeyPairSync("rsa", { modulusLength: 2048 })
      : generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    jwk: { ...pair.publicKey.export({ format: "jwk" }), kid, alg: algorithm, use: "sig" },
    sign: (claims = {}) =>
      jwt.sign({ sub: "ana", exp: secondsFromNow(600), ...claims }, pair.privateKey, { algorithm, keyid: kid }),
  };
}
const [first, second] = [keyNamed("first", "RS256"), keyNamed("second", "ES256")];

async function issuer(t, keys) {
  const state = { keys, requests: 0 };
  const server = createServer((_, response) => {
    state.requests++;
    response.writeHead(state.keys ? 200 : 500, { connection: "close" }).end(JSON.stringify({ keys: state.keys }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  state.env = { SHIP_JWT_SECRET: undefined, SHIP_JWKS_URL: `http://127.0.0.1:${server.address().port}/keys` };
  return state;
}

/** "ok", or the message of the refusal. */
async function verdict(fanout, token) {
  const { json } = await fanout.request("POST", "/v1/mutate", { token, body: { client: "c", first: 1, writes: [] } });
  return json.error?.message ?? "ok";
}

test("a new key works as soon as it is published, and the withdrawn one stops", async (t) => {
  const published = await issuer(t, [first.jwk, { kty: "unheard of" }]);
  const { fanout, subscribe } = await world(t, { schema: CREWS, env: published.env });
  assert.equal((await subscribe("ana", ["my_items"], { token: first.sign })).rows().length, 2);
  assert.match(await verdict(fanout, second.sign()), /not signed with a key/);

  published.keys = [second.jwk];
  assert.equal(await verdict(fanout, second.sign()), "ok");
  assert.match(await verdict(fanout, first.sign()), /not signed with a key/);
});

test("known keys outlast the issuer's outage, and unknown ones do not flood it", async (t) => {
  const published = await issuer(t, [first.jwk]);
  const { fanout } = await world(t, { env: published.env });
  published.keys = undefined;
  const verdicts = await Promise.all(Array.from({ length: 50 }, () => verdict(fanout, second.sign())));
  assert.deepEqual([...new Set(verdicts)], ["the token's key is unknown, and its issuer cannot be reached"]);
  assert.ok(published.requests <= 5, `${published.requests} requests`);
  assert.equal(await verdict(fanout, first.sign()), "ok");
});

test("published keys accept no shared secret, no unsigned token and no unknown audience", async (t) => {
  const secret = { kty: "oct", kid: "shared", k: Buffer.from(SECRET).toString("base64url") };
  const { fanout } = await world(t, { env: (await issuer(t, [{ ...first.jwk, alg: undefined }, secret])).env });
  const claims = { sub: "ana", exp: secondsFromNow(600) };
  assert.match(await verdict(fanout, jwt.sign(claims, SECRET, { keyid: "shared" })), /not signed with a key/);
  assert.match(await verdict(fanout, jwt.sign(claims, first.jwk.n, { keyid: "first" })), /algorithm/);
  assert.match(await verdict(fanout, jwt.sign(claims, null, { algorithm: "none", keyid: "first" })), /not a JWT/);
  assert.match(await verdict(fanout, first.sign({ aud: "another app" })), /SHIP_JWT_AUDIENCE/);
});

test("the issuer and the audience must be there and must match, once they are set", async (t) => {
  const { fanout } = await world(t, { env: { SHIP_JWT_ISSUER: "us", SHIP_JWT_AUDIENCE: "app" } });
  const cases = [
    [{ iss: "us", aud: ["other", "app"] }, /^ok$/],
    [{ iss: "them", aud: "app" }, /SHIP_JWT_ISSUER/],
    [{ iss: "us", aud: "other" }, /SHIP_JWT_AUDIENCE/],
    [{ aud: "app" }, /no "iss"/],
    [{ iss: "us" }, /no "aud"/],
    [{ iss: 7, aud: "app" }, /iss/],
  ];
  for (const [claims, expected] of cases) assert.match(await verdict(fanout, tokenFor("ana", claims)), expected);
});

test("the fanout does not start without exactly one usable source of keys", async (t) => {
  const { startFanout } = await world(t, { fanout: false });
  const empty = await issuer(t, []);
  await assert.rejects(startFanout({ SHIP_JWT_SECRET: undefined }), /set one of SHIP_JWT_SECRET and SHIP_JWKS_URL/);
  await assert.rejects(startFanout({ SHIP_JWKS_URL: empty.env.SHIP_JWKS_URL }), /set one of/);
  await assert.rejects(startFanout(empty.env), /lists no public key/);
  await assert.rejects(startFanout({ ...empty.env, SHIP_JWKS_URL: "http://127.0.0.2:1/keys" }), /must be https/);
});

test("no other origin may call the fanout, until it is listed", async (t) => {
  const { fanout, startFanout } = await world(t);
  const allowed = async (node, origin) => {
    const headers = {
      origin,
      "access-control-request-method": "POST",
      "access-control-request-headers": "authorization",
    };
    return (await node.request("OPTIONS", "/v1/stream", { headers })).headers.get("access-control-allow-origin");
  };
  assert.equal(await allowed(fanout, "https://app.example.com"), null);
  const open = await startFanout({ SHIP_CORS_ORIGINS: "https://App.example.com/, http://localhost:5173" });
  assert.equal(await allowed(open, "https://app.example.com"), "https://app.example.com");
  assert.equal(await allowed(open, "https://other.example.com"), null);
  await assert.rejects(startFanout({ SHIP_CORS_ORIGINS: "*" }), /an origin is a scheme/);
});
