import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { when } from "../../client/tests/support/live.js";
import { Attendee, ROOMS, viewers } from "../fixtures/rooms.js";
import { generateClient, ROOT, run, tokenFor, world } from "../harness/index.js";
import { Line } from "../harness/line.js";

const TYPED = `
  CREATE TYPE mood AS ENUM ('calm', 'busy');
  CREATE TYPE "Every thing" AS (big bigint, ratio real, mood mood, tags text[], extra jsonb, bytes bytea, "__proto__" integer);
  CREATE FUNCTION typed() RETURNS crews STABLE LANGUAGE sql AS 'SELECT * FROM crews';
  SELECT ship.presence('typed', '"Every thing"');`;

const items = (room) => room.get().map(({ user, state }) => `${user} ${state.item}`);
const shows = (room, ...expected) => when(room, () => String(items(room).sort()) === String(expected));

test("presence in the generated client", async (t) => {
  const made = await world(t, { schema: ROOMS + TYPED });
  const { module } = await generateClient(made.database);
  let projects = 0;
  async function pair(t) {
    const id = `room ${++projects}`;
    await made.sql("INSERT INTO projects VALUES ($1, 'north')", [id]);
    const open = async (user) => {
      const line = await Line.start(t, made.fanout.url);
      const db = module.connect({ url: line.url, token: () => tokenFor(user), onDeadLetter: () => {} });
      t.after(() => db.close());
      const room = db.presence.viewers({ id });
      room.subscribe(() => {});
      return { db, line, room };
    };
    return { id, ana: await open("ana"), ben: await open("ben") };
  }

  await t.test("a burst is throttled to its first and last state, and leaving or closing is seen", async (t) => {
    const { ana, ben } = await pair(t);
    const [me, bens] = [ana.room.join({ item: "start" }), ben.room.join({ item: "still" })];
    await Promise.all([shows(ben.room, "ana start"), shows(ana.room, "ben still")]);
    const [still, seen] = [ana.room.get(), new Set()];
    ben.room.subscribe(() => seen.add(String(items(ben.room))));
    for (let step = 0; step <= 1000; step++) me.set({ item: `step ${step}` });
    await shows(ben.room, "ana step 1000");
    seen.delete("ana step 0");
    assert.deepEqual([...seen], ["ana start", "ana step 1000"]);
    assert.equal(ana.room.get(), still);
    bens.leave();
    bens.set({ item: "after leaving" });
    await shows(ana.room);
    await ana.db.close();
    await shows(ben.room);
  });

  await t.test("an oversized state is dropped whole, with one diagnostic, and a wrong one throws", async (t) => {
    const { ana, ben } = await pair(t);
    const { mock } = t.mock.method(console, "error", () => {});
    const me = ana.room.join({ item: "small" });
    for (const length of [507, 508]) me.set({ item: "é".repeat(length) });
    assert.throws(() => me.set({ typing: "yes" }), { name: "InvalidArgument", message: /"typing"/ });
    assert.throws(() => me.set({ colour: "red" }), { name: "InvalidArgument", message: /"colour"/ });
    await shows(ben.room, "ana small");
    const said = mock.calls.map((call) => call.arguments[0]);
    assert.deepEqual(said, ["viewers: a state of 1025 bytes was dropped, since the limit is 1024"]);
    me.set({ item: "x".repeat(1013) });
    await shows(ben.room, `ana ${"x".repeat(1013)}`);
  });

  await t.test("values keep their types, and one that is not of its type arrives as null", async (t) => {
    const { ana, ben } = await pair(t);
    const state = {
      big: 2n ** 62n + 1n,
      ratio: Number.NaN,
      mood: "busy",
      tags: ["a", null],
      bytes: Uint8Array.of(255),
    };
    Object.assign(state, { extra: '{"n": 123456789012345678901}' });
    Object.defineProperty(state, "__proto__", { value: 7, enumerable: true });
    const me = ana.db.presence.typed().join(state);
    const room = ben.db.presence.typed();
    assert.deepEqual((await when(room, (peers) => peers.length))[0].state, state);
    me.leave();
    const forger = await Attendee.in(made, "ana", { name: "typed" });
    await forger.show({ f: { big: "x", mood: "<b>", tags: { length: 1e9 }, ratio: 2, more: 1 } });
    const [peer] = await when(room, (peers) => peers[0]?.id === "f");
    assert.deepEqual(Object.values(peer.state), [null, 2, null, null, null, null, null]);
  });

  await t.test("peers do not blink when queries change, are none offline, and are back after it", async (t) => {
    const { id, ana, ben } = await pair(t);
    const watcher = await Attendee.in(made, "ben", viewers(id));
    const me = ana.room.join({ item: "here" });
    ben.room.join({ item: "too" });
    await shows(ana.room, "ben too");
    const counts = new Set();
    ana.room.subscribe((peers) => counts.add(peers.length));
    await when(ana.db.query.my_stock(), ({ state }) => state === "success");
    me.set({ item: "moved" });
    await watcher.subscriber.until(() => watcher.subscriber.bytes.includes("moved"));
    assert.doesNotMatch(watcher.subscriber.bytes, /,null\]/);
    assert.deepEqual([...counts], [1]);
    ana.line.cut();
    await shows(ana.room);
    me.set({ item: "said offline" });
    ana.line.mend();
    await Promise.all([shows(ben.room, "ana said offline"), shows(ana.room, "ben too")]);
  });

  await t.test("law 6: peers go in the step that takes the room's row", async (t) => {
    const { id, ana, ben } = await pair(t);
    ana.room.join({ item: "here" });
    await shows(ben.room, "ana here");
    const counts = new Set();
    const row = ben.db.query.viewers({ id });
    row.subscribe(({ data }) => data || counts.add(ben.room.get().length));
    await made.sql("DELETE FROM crew_members WHERE user_id = 'ben'");
    await when(row, ({ data }) => !data);
    assert.deepEqual([...counts], [0]);
  });

  await t.test("the declaration is checked, follows DDL, and has a view and an inverse", async () => {
    const refuses = (text, detail) => assert.rejects(made.sql(text), { detail });
    await refuses("SELECT ship.presence('my_items', 'viewer')", /a room is one row/);
    await refuses("SELECT ship.presence('viewers', 'mood')", /no composite type "mood"/);
    await refuses("DROP TYPE viewer", /no composite type "viewer"/);
    await refuses("ALTER TYPE viewer RENAME TO other", /no composite type "viewer"/);
    await made.sql("ALTER TYPE viewer ADD ATTRIBUTE zoom integer; ALTER SCHEMA public RENAME TO app");
    const { folder } = await generateClient(made.database);
    assert.match(readFileSync(join(folder, "index.d.ts"), "utf8"), /zoom: number \| null/);
    await made.sql("SELECT ship.drop_presence('app.typed'); DROP TYPE app.\"Every thing\"");
    const listed = await made.sql("TABLE ship.presences");
    assert.deepEqual(listed, [{ name: "viewers", function: "app.viewers(text)", state: "app.viewer" }]);
  });
});

test("the example in docs/guides/presence.md runs, and a share link is in no room", async (t) => {
  const read = (path) => readFileSync(join(ROOT, path), "utf8");
  const [sql, js] = ["sql", "js"].map(
    (name) => read("docs/guides/presence.md").match(RegExp(`\`\`\`${name}\n(.*?)\`\`\``, "s"))[1],
  );
  const made = await world(t, {
    schema: read("examples/punchlist/schema.sql") + read("examples/punchlist/seed.sql") + sql,
  });
  const [{ id, share_token }] = await made.sql(`SELECT id, share_token FROM projects WHERE crew_id IN (
    SELECT crew_id FROM crew_members WHERE user_id = 'ana' INTERSECT SELECT crew_id FROM crew_members WHERE user_id = 'ben')`);
  const { folder, module } = await generateClient(made.database);
  const linked = [undefined, () => tokenFor("stranger")].map((token) => {
    const db = module.connect({ url: made.fanout.url, share: share_token, token, onDeadLetter: () => {} });
    t.after(() => db.close());
    const room = db.presence.site_plan({ project_id: id });
    room.join({ x: 1 });
    room.subscribe((peers) => peers.length && seen.push(peers));
    return when(db.query.site_plan({ project_id: id }), ({ data }) => data);
  });
  const seen = [];
  await Promise.all(linked);
  writeFileSync(join(folder, "../manual.mjs"), js);
  const env = { SHIP_URL: made.fanout.url, ANA: tokenFor("ana"), BEN: tokenFor("ben"), PROJECT: id };
  const stdout = await run(process.execPath, [join(folder, "../manual.mjs")], { env });
  assert.deepEqual([stdout.trimEnd(), seen], [js.match(/Prints: (.*)/)[1], []]);
});
