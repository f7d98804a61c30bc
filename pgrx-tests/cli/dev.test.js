import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import pg from "pg";
import { liveQueryOf } from "../fixtures/index.js";
import {
  copyOfBuild,
  Fanout,
  ORDINARY_USER,
  Program,
  poll,
  SHIP,
  Subscriber,
  scratchFolder,
  shipDev,
} from "../harness/index.js";

const NOTES = `
CREATE TABLE notes (id int PRIMARY KEY, user_id text NOT NULL, body text NOT NULL);
SELECT ship.sync('notes', owner => 'user_id');
${liveQueryOf("notes", "my_notes")}
`;
const FILES = ["--schema=schema.sql", "--seed=seed.sql"];
const BODIES = "SELECT array_agg(body ORDER BY id) FROM notes";

/** Fills a folder as a user's project, saved by an editor that writes a BOM and CRLF. */
function project(cwd = scratchFolder()) {
  const save = (name, text) => writeFileSync(join(cwd, name), `\ufeff${text.replaceAll("\n", "\r\n")}`);
  save("schema.sql", NOTES);
  save("seed.sql", "\\copy notes FROM 'notes.csv' CSV\n");
  writeFileSync(join(cwd, "notes.csv"), "1,ana,Seeded\n2,ben,Private\n");
  return { cwd, save };
}

async function subscribe(t, dev, user) {
  const token = await (await fetch(`${dev.url}/dev/token?sub=${user}`)).text();
  const subscriber = new Subscriber(Object.assign(new Fanout(), { url: dev.url }), user, [{ name: "my_notes" }], {
    token: () => token,
  });
  t.after(() => subscriber.leave());
  return subscriber.connect();
}

const postmasterOf = async ({ database }) =>
  Number.parseInt(await database.value("SELECT pg_read_file('postmaster.pid')"), 10);

/** A zombie has ended; in a container, nothing may be there to reap it. */
function isRunning(pid) {
  try {
    return !/^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch {
    return false;
  }
}

const STARTERS = {
  "an ordinary user, and stops on Ctrl+C": { signal: "SIGINT", as: ORDINARY_USER, home: scratchFolder },
  "this user, from a home of mode 700, and stops on SIGTERM": {
    signal: "SIGTERM",
    as: {},
    home: () => mkdtempSync(join(scratchFolder(), "home")),
  },
};

for (const [story, { signal, as, home }] of Object.entries(STARTERS)) {
  test(`ship dev syncs as ${story}, leaving nothing behind`, async (t) => {
    const { cwd } = project(home());
    const TMPDIR = scratchFolder();
    const dev = await shipDev(t, FILES, { ...as, cwd, ship: join(await copyOfBuild(cwd), "ship"), env: { TMPDIR } });
    const ana = await subscribe(t, dev, "ana");
    assert.deepEqual(ana.column("body"), ["Seeded"]);
    await dev.database.sql("UPDATE notes SET body = 'From psql'");
    await ana.until(() => ana.column("body").includes("From psql"));

    const postmaster = await postmasterOf(dev);
    assert.deepEqual(await dev.process.stop(signal), { code: 0, signal: null });
    assert.equal(isRunning(postmaster), false);
    assert.deepEqual(readdirSync(TMPDIR), []);
  });
}

test("kill -9 of ship dev takes its Postgres along, and --data keeps the rows", async (t) => {
  const { cwd } = project(mkdtempSync(join(scratchFolder(), "home")));
  const start = () => shipDev(t, [...FILES, "--data=data"], { cwd });
  const first = await start();
  await first.database.sql("UPDATE notes SET body = 'Kept' WHERE id = 1");
  await assert.rejects(start(), /another ship dev is using it/);
  const postmaster = await postmasterOf(first);
  await first.process.stop("SIGKILL");
  await poll(() => !isRunning(postmaster), "Postgres to stop");

  assert.deepEqual(await (await start()).database.value(BODIES), ["Kept", "Private"]);
});

test("ship dev serves the app, the client and tokens to localhost alone, over a private Postgres", async (t) => {
  const { cwd } = project();
  mkdirSync(join(cwd, "app"));
  writeFileSync(join(cwd, "app/index.html"), "<h1>Notes</h1>");
  const dev = await shipDev(t, [...FILES, "--app=app", "--out=src/sync"], { cwd, env: { SHIP_JWT_SECRET: undefined } });
  const fetched = (path) => fetch(dev.url + path);
  const statusOf = async (path, headers) => {
    const [response] = await once(get(dev.url, { path, headers }), "response");
    return response.resume().statusCode;
  };

  assert.equal(await (await fetched("/")).text(), "<h1>Notes</h1>");
  const index = await fetched("/sync/index.js");
  assert.match(index.headers.get("content-type"), /javascript/);
  assert.equal(await index.text(), readFileSync(join(cwd, "src/sync/index.js"), "utf8"));
  assert.deepEqual((await subscribe(t, dev, "ben")).column("body"), ["Private"]);

  assert.equal(await statusOf("/dev/token"), 400);
  const token = await (await fetch(`${dev.url}/dev/token?sub=ana&org=acme`)).text();
  assert.equal(JSON.parse(Buffer.from(token.split(".")[1], "base64url")).org, "acme");
  assert.equal(await statusOf("/dev/token?sub=ana", { host: "rebound.example" }), 403);
  assert.equal(await statusOf("/dev/token?sub=ana", { origin: "https://elsewhere.example" }), 403);
  assert.equal(await statusOf("/../schema.sql"), 404);
  assert.equal((await (await fetched("/v1/nothing")).json()).error.code, "not_found");

  const settings = "SELECT ARRAY[current_setting('listen_addresses'), current_setting('fsync')]";
  assert.deepEqual(await dev.database.value(settings), ["127.0.0.1", "on"]);
  await assert.rejects(new pg.Client(dev.database.url.replace(/:\w+@/, ":guess@")).connect(), { code: "28P01" });
});

test("ship dev --no-fanout gives a seeded Postgres that a fanout of one's own can use", async (t) => {
  const dev = new Program(SHIP, ["dev", ...FILES, "--no-fanout"], { cwd: project().cwd });
  t.after(() => dev.stop());
  const [, databaseUrl] = await dev.printed(/^DATABASE_URL=(\S+)\n/);
  const fanout = new Fanout(databaseUrl);
  t.after(() => fanout.kill());
  await fanout.start();
  const ana = await new Subscriber(fanout, "ana", [{ name: "my_notes" }]).connect();
  ana.leave();
  assert.deepEqual(ana.column("body"), ["Seeded"]);
});

/** Saves a schema and waits for the verdict. Returns what was printed as errors. */
async function edit({ process }, save, schema, { works }) {
  const [out, errors] = [process.stdout.length, process.stderr.length];
  save("schema.sql", schema);
  await (works ? process.printed(/Reloaded/, "stdout", out) : process.printed(/Still running/, "stderr", errors));
  return process.stderr.slice(errors);
}

test("a saved schema reloads with its rows, and a broken one is reported by line while the old one runs", async (t) => {
  const { cwd, save } = project();
  const schema = `CREATE EXTENSION ship_sync; CREATE ROLE editor; ${NOTES} CREATE TABLE colors AS SELECT 'red' AS name;`;
  save("schema.sql", schema);
  const dev = await shipDev(t, FILES, { cwd });
  const ana = await subscribe(t, dev, "ana");
  await dev.database.sql("UPDATE notes SET body = 'Edited' WHERE id = 1");

  const errors = await edit(dev, save, schema.replace("int PRIMARY", "intt PRIMARY"), { works: false });
  assert.match(errors, /schema\.sql:2: ERROR: +type "intt" does not exist/);
  await ana.until(() => ana.column("body").includes("Edited"));
  await ana.mutate("a write before the reload");

  const wider = `${schema.replace("body text", "pinned boolean DEFAULT true, body text")} CREATE TABLE sizes AS SELECT 1;`;
  await edit(dev, save, wider, { works: true });
  await ana.until(() => ana.rows()[0].pinned);
  assert.equal((await ana.mutate("a write after the reload")).n, 2);
  assert.deepEqual(await dev.database.value(BODIES), ["Edited", "Private"]);
  assert.deepEqual(await dev.database.sql("TABLE colors"), [{ name: "red" }]);
  assert.equal((await dev.database.sql("TABLE sizes")).length, 1);
  assert.match(await (await fetch(`${dev.url}/sync/index.d.ts`)).text(), /pinned/);
});

test("a schema that the rows do not fit reseeds a temporary database, and is refused with --data", async (t) => {
  const { cwd, save } = project();
  const [temporary, kept] = await Promise.all([
    shipDev(t, FILES, { cwd }),
    shipDev(t, [...FILES, "--data=data"], { cwd }),
  ]);
  for (const { database } of [temporary, kept]) await database.sql("UPDATE notes SET body = 'Edited' WHERE id = 1");

  const errors = await edit(kept, save, NOTES.replace("body text", "renamed text"), { works: false });
  assert.match(errors, /rows do not fit.*"body"/s);
  assert.deepEqual(await kept.database.value(BODIES), ["Edited", "Private"]);
  await temporary.process.printed(/Reloaded/);
  assert.equal(await temporary.database.value("SELECT renamed FROM notes WHERE id = 1"), "Seeded");
});

test("with --data, a reload neither keeps rows that break a new foreign key nor loses another database", async (t) => {
  const { cwd, save } = project();
  const schema = `${NOTES} CREATE TABLE tags (note int);`;
  save("schema.sql", schema);
  const dev = await shipDev(t, [...FILES, "--data=data"], { cwd });
  await dev.database.sql("INSERT INTO tags VALUES (1), (NULL), (99)");
  const stricter = schema.replace("(note int)", "(note int REFERENCES notes)");
  assert.match(await edit(dev, save, stricter, { works: false }), /public.tags violates foreign key "tags_note_fkey"/);

  await dev.database.sql("DELETE FROM tags WHERE note = 99");
  await dev.database.sql("CREATE DATABASE scratch");
  assert.match(await edit(dev, save, `${stricter} -- again`, { works: false }), /would lose "scratch"/);
  await dev.database.sql("DROP DATABASE scratch");
  await edit(dev, save, stricter, { works: true });
  assert.equal(await dev.database.value("SELECT count(*)::int FROM tags"), 2);
});

test("ship dev names what stops it from starting, and leaves nothing behind", async (t) => {
  const { cwd, save } = project();
  save("bad.sql", "SELECT 1;\nSELECT nonsense;\n");
  const TMPDIR = scratchFolder();
  for (const [args, cause, env] of [
    [["--schema=absent.sql"], /cannot read absent\.sql/],
    [["--schema=bad.sql"], /the schema failed.*bad\.sql:2: ERROR: +column "nonsense"/],
    [["--seed=bad.sql"], /the seed failed.*bad\.sql:2/],
    [["--app=notes.csv"], /notes\.csv is not a folder/],
    [["--data=."], /holds other files/],
    [[], /SHIP_JWT_SECRET.*32/, { SHIP_JWT_SECRET: "short" }],
  ]) {
    await assert.rejects(shipDev(t, args, { cwd, env: { TMPDIR, ...env } }), cause);
  }
  assert.deepEqual(readdirSync(TMPDIR), []);
});

test("the fanout's settings apply, and the tokens that it hands out satisfy them", async (t) => {
  const { cwd, save } = project();
  save(
    "schema.sql",
    `CREATE ROLE member;
    CREATE TABLE notes (id int PRIMARY KEY, user_id text NOT NULL, body text NOT NULL);
    CREATE FUNCTION enter() RETURNS void LANGUAGE plpgsql
      AS $$ BEGIN PERFORM set_config('app.me', ship.user_id(), true); END $$;
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY; GRANT SELECT ON notes TO member;
    CREATE POLICY own ON notes TO member USING (user_id = current_setting('app.me'));
    SELECT ship.depends('enter', '{}'), ship.sync('notes'); ${liveQueryOf("notes", "my_notes")}`,
  );
  const origin = "http://app.test:5173";
  const env = {
    SHIP_ROLE: "member",
    SHIP_PRE_REQUEST: "public.enter",
    SHIP_CORS_ORIGINS: origin,
    SHIP_JWT_ISSUER: "us",
    SHIP_JWT_AUDIENCE: "notes",
  };
  const dev = await shipDev(t, FILES, { cwd, env });
  assert.deepEqual((await subscribe(t, dev, "ana")).column("body"), ["Seeded"]);
  const headers = { origin, "access-control-request-method": "POST" };
  const preflight = await fetch(`${dev.url}/v1/stream`, { method: "OPTIONS", headers });
  assert.equal(preflight.headers.get("access-control-allow-origin"), origin);
  const allowed = async (path, origin) =>
    (await fetch(dev.url + path, { headers: { origin } })).headers.get("access-control-allow-origin");
  for (const path of ["/dev/token?sub=ana", "/sync/index.js"]) {
    assert.deepEqual([await allowed(path, origin), await allowed(path, "http://localhost:1")], [origin, null], path);
  }
});
