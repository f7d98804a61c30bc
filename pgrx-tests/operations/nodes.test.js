// Several nodes, with and without NATS.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { test } from "node:test";
import { CREWS, itemsOf } from "../fixtures/index.js";
import { notes } from "../fixtures/notes.js";
import { poll, world } from "../harness/index.js";
import { nginx } from "../harness/nginx.js";
import { Nats } from "../harness/servers.js";

for (const hasNats of [false, true]) {
  test(`text and cursors cross a round-robin proxy, ${hasNats ? "with" : "without"} NATS`, async (t) => {
    const env = hasNats ? { SHIP_NATS_URL: (await Nats.start(t)).url } : {};
    const { fanout, startFanout, value, newPage, typist, agreed } = await notes(t, { env });
    const nodes = [fanout, await startFanout(env), await startFanout(env)];
    const [url, id] = [await nginx(t, ...nodes.map(({ url }) => url)), await newPage(".")];
    const people = [];
    for (const user of ["ana", "ben", "cleo", "dara", "eli"]) people.push(await typist(t, user, id, { url }));
    for (const { text } of people) {
      text.replace(0, 0, "ab");
      text.select(0);
    }
    assert.equal(await agreed(id, ...people), "ababababab.");
    await poll(() => people.every(({ text }) => text.cursors().length === 4), "all cursors");
    const streams = await Promise.all(nodes.map((node) => node.metric("ship_streams")));
    assert.ok(streams.filter(Boolean).length > 1, String(streams));
    assert.equal(await value("SELECT readers::int FROM ship.status"), hasNats ? 1 : 3);
  });
}

test("one reader for three nodes", async (t) => {
  const nats = await Nats.start(t);
  const { sql, database, startFanout, subscribe, settle } = await world(t, { schema: CREWS, fanout: false });
  const nodes = [];
  for (let count = 0; count < 3; count++) nodes.push(await startFanout({ SHIP_NATS_URL: nats.url }));
  const people = await Promise.all(nodes.map((fanout) => subscribe("ana", [itemsOf("harbor")], { fanout })));
  const write = (title) => sql("UPDATE items SET title = $1", [title]);
  const reader = () => nodes.find(({ process }) => /through="slot"\n$/.test(process.stderr.replace(/.*WARN.*\n/g, "")));

  await t.test("a commit of many chunks arrives whole, and NATS can neither read nor repeat it", async (t) => {
    const spy = connect(nats.port, "127.0.0.1");
    t.after(() => spy.destroy());
    let heard = "";
    spy.setEncoding("latin1").on("data", (text) => {
      heard += text;
    });
    await once(spy, "connect");
    spy.write('CONNECT {"user":"ship","pass":"pass@word","verbose":false,"echo":false}\r\nSUB > 1\r\n');
    await poll(() => heard.includes("MSG ship."), "a heartbeat");
    await write("a secret title");
    await sql("UPDATE items SET notes = repeat('x', 1500000) WHERE id = 'door'");
    await settle(...people);
    await poll(() => heard.length > 1_500_000, "the chunks");
    assert.doesNotMatch(heard, /secret title|xxxxxxxx/);

    await write("a later title");
    const again = [...heard.matchAll(/MSG (\S+) 1 (\d+)\r\n/g)]
      .slice(0, 5)
      .map(({ 0: head, 1: subject, 2: size, index }) => {
        const payload = heard.slice(index + head.length).slice(0, Number(size));
        return `PUB ${subject} ${size}\r\n${payload}\r\nPUB ${subject} ${size}\r\n\x7f${payload.slice(1)}\r\n`;
      });
    spy.write(`${again.join("")}PING\r\n`, "latin1");
    await poll(() => heard.includes("PONG"), "NATS to take them");
    await settle(...people);
    assert.deepEqual(
      people.map(({ starts }) => starts.length),
      [1, 1, 1],
    );
  });

  await t.test("what is written while NATS is dead arrives", async () => {
    await nats.kill();
    await write("in the dark");
    await nats.resume();
    await settle(...people);
  });

  await t.test("another node takes over from a reader that dies", async () => {
    const first = reader();
    await first.kill();
    await write("with no reader");
    await settle(...people.filter(({ fanout }) => fanout !== first));
    await first.start();
    await settle(...people);
    await database.reaches("SELECT readers = 1 FROM ship.status");
  });

  await t.test("and from one that hangs, which then follows", async () => {
    const hung = reader();
    hung.freeze();
    await write("past a frozen reader");
    await settle(...people.filter(({ fanout }) => fanout !== hung));
    hung.thaw();
    await write("after the thaw");
    await settle(...people);
    await database.reaches("SELECT readers = 1 FROM ship.status");
  });
});
