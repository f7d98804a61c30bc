// Published keys, issuers, audiences and origins.
import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import jwt from "jsonwebtoken";
import { CREWS } from "../fixtures/index.js";
import { SECRET, secondsFromNow, tokenFor, world } from "../harness/index.js";

const CURVES = { ES256: "P-256", ES384: "P-384", ES512: "P-521" };
const RSA = generateKeyPairSync("rsa", { modulusLength: 2048 });
const pairFor = (algorithm) => (CURVES[algorithm] ? generateKeyPairSync("ec", { namedCurve: CURVES[algorithm] }) : RSA);

function keyNamed(kid, algorithm, pair = pairFor(algorithm)) {
  return {
    jwk: { ...pair.publicKey.export({ format: "jwk" }), kid, alg: algorithm, use: "sig" },
    sign: (claims = {}) =>
      jwt.sign({ sub: "ana", exp: secondsFromNow(600), ...claims }, pair.privateKey, {
        algorithm,
        allowInsecureKeySizes: true,
        ...(kid && { keyid: kid }),
      }),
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
  assert.match(await verdict(fanout, jwt.sign(claims, SECRET, { keyid: "shared" })), /needs SHIP_JWT_SECRET/);
  assert.match(await verdict(fanout, jwt.sign(claims, first.jwk.n, { keyid: "first" })), /algorithm/);
  assert.match(
    await verdict(fanout, jwt.sign(claims, null, { algorithm: "none", keyid: "first" })),
    /algorithm \(alg\) other than/,
  );
  assert.match(await verdict(fanout, first.sign({ aud: "another app" })), /SHIP_JWT_AUDIENCE/);
});

test("a secret and published keys work together, while a provider moves from one to the other", async (t) => {
  const published = await issuer(t, []);
  const { fanout } = await world(t, { env: { SHIP_JWKS_URL: published.env.SHIP_JWKS_URL } });
  const claims = { sub: "ana", exp: secondsFromNow(600) };
  assert.equal(await verdict(fanout, jwt.sign({ ...claims, aud: "ours" }, SECRET, { keyid: "legacy" })), "ok");
  assert.match(await verdict(fanout, first.sign()), /not signed with a key/);

  published.keys = [first.jwk];
  assert.equal(await verdict(fanout, first.sign()), "ok");
  assert.equal(await verdict(fanout, jwt.sign(claims, SECRET, { algorithm: "HS512" })), "ok");
  assert.match(await verdict(fanout, first.sign({ aud: "another app" })), /SHIP_JWT_AUDIENCE/);
  assert.match(await verdict(fanout, jwt.sign(claims, first.jwk.n, { keyid: "first" })), /wrong signature/);
});

/** A token that the library would not write. */
function signedByHand(header, digest, key, encoding = "base64url") {
  const parts = [header, { sub: "ana", exp: secondsFromNow(600) }].map((part) => Buffer.from(JSON.stringify(part)));
  const message = parts.map((part) => part.toString(encoding)).join(".");
  return `${message}.${sign(digest, Buffer.from(message), { key, dsaEncoding: "ieee-p1363" }).toString(encoding)}`;
}

test("keys work in every algorithm, however an issuer spells their numbers", async (t) => {
  const SPELLINGS = {
    plain: (bytes) => bytes.toString("base64url"),
    padded: (bytes) => bytes.toString("base64"),
    "leading zero": (bytes) => Buffer.concat([Buffer.of(0), bytes]).toString("base64url"),
    "no zeros": (bytes) => bytes.subarray(bytes.findIndex(Boolean)).toString("base64url"),
  };
  const algorithms = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", ...Object.keys(CURVES)];
  const [keys, tokens] = [[], new Map()];
  for (const algorithm of algorithms) {
    let pair;
    do pair = pairFor(algorithm);
    while (algorithm === "ES512" && Buffer.from(pair.publicKey.export({ format: "jwk" }).x, "base64url")[0] !== 0);
    for (const [spelling, spell] of Object.entries(SPELLINGS)) {
      const { jwk, sign } = keyNamed(`${algorithm} ${spelling}`, algorithm, pair);
      for (const name of ["n", "e", "x", "y"]) jwk[name] &&= spell(Buffer.from(jwk[name], "base64url"));
      keys.push(jwk);
      tokens.set(jwk.kid, sign());
    }
  }
  for (const [alg, digest, pair] of [
    ["EdDSA", null, generateKeyPairSync("ed25519")],
    ["ES256K", "sha256", generateKeyPairSync("ec", { namedCurve: "secp256k1" })],
  ]) {
    keys.push(keyNamed("shared name", alg, pair).jwk);
    tokens.set(alg, signedByHand({ alg, kid: "shared name" }, digest, pair.privateKey));
  }
  tokens.set("padded token", signedByHand({ alg: "RS256", kid: "RS256 plain" }, "sha256", RSA.privateKey, "base64"));
  tokens.set("no kid", keyNamed(undefined, "PS384").sign());

  const { fanout } = await world(t, { env: (await issuer(t, keys)).env });
  for (const [name, token] of tokens) {
    assert.equal(await verdict(fanout, token), "ok", name);
    const [header, , signature] = token.split(".");
    assert.match(
      await verdict(fanout, `${header}.${tokenFor("ben").split(".")[1]}.${signature}`),
      /wrong signature/,
      name,
    );
  }
});

test("a token that no published key can verify is told why", async (t) => {
  const weak = keyNamed("weak", "RS256", generateKeyPairSync("rsa", { modulusLength: 1024 }));
  const encrypts = keyNamed("encrypts", "RS256");
  const keys = [first.jwk, second.jwk, weak.jwk, { ...encrypts.jwk, use: "enc" }];
  const { fanout } = await world(t, { env: (await issuer(t, keys)).env });
  const cases = [
    [weak.sign(), /"weak" has 1024 bits/],
    [encrypts.sign(), /"encrypts" is not published for signatures/],
    [keyNamed("first", "PS256").sign(), /published for RS256, not PS256/],
    [keyNamed("second", "ES384").sign(), /not of the type that ES384 needs/],
    [signedByHand({ alg: "RS256", kid: "first", crit: ["b64"] }, "sha256", RSA.privateKey), /crit/],
    [first.sign({ nbf: secondsFromNow(60) + 0.5 }), /not valid yet/],
    ["a.b.c.d.e", /encrypted/],
  ];
  for (const [token, expected] of cases) assert.match(await verdict(fanout, token), expected);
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

test("the fanout does not start without a usable source of keys", async (t) => {
  const { startFanout } = await world(t, { fanout: false });
  const empty = await issuer(t, []);
  await assert.rejects(startFanout({ SHIP_JWT_SECRET: undefined }), /set SHIP_JWT_SECRET or SHIP_JWKS_URL/);
  await assert.rejects(startFanout(empty.env), /lists no public key/);
  empty.keys = [{ ...first.jwk, n: "*" }];
  await assert.rejects(startFanout(empty.env), /the key "first" has an "n" that is not base64/);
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
