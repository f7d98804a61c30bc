import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { when } from "../../client/tests/support/live.js";
import { Attendee, ROOMS, viewers } from "../fixtures/rooms.js";
import { assertNeverSent, generateClient, tokenFor, world } from "../harness/index.js";

/** A proxy that gives each request to the next of `fanouts`. Returns its URL. */
async function roundRobin(t, fanouts) {
  let turn = 0;
  const server = createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const cut = () => outgoing.destroy();
    const upstream = request(
      fanouts[turn++ % fanouts.length].url + url,
      { method, headers, agent: false },
      (response) => response.on("error", cut).pipe(outgoing.writeHead(response.statusCode, response.headers)),
    );
    incoming.pipe(upstream).on("error", cut);
    outgoing.on("close", () => upstream.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("presence on two nodes with only Postgres between them", async (t) => {
  const made = await world(t, { schema: ROOMS });
  const { sql, value, database, fanout: first } = made;
  const second = await made.startFanout();
  async function attend(t, user, project, fanout) {
    const attendee = await Attendee.in(made, user, viewers(project), { fanout });
    t.after(() => attendee.subscriber.leave());
    return attendee;
  }

  await t.test("any node takes a post, a later node catches up, and no state is in the WAL", async (t) => {
    const from = await value("SELECT pg_current_wal_insert_lsn()");
    const long = (letter) => ({ item: `only in memory ${letter.repeat(240)}` });
    const states = Object.fromEntries(Array.from({ length: 16 }, (_, id) => [id, long("😀")]));
    const ana = await attend(t, "ana", "harbor", first);
    await ana.show(states, { fanout: second });
    const expected = Object.fromEntries(Object.keys(states).map((id) => [`ana/${id}`, long("😀")]));
    await ana.sees(expected);
    const ben = await attend(t, "ben", "harbor", second);
    await ben.sees(expected);
    await ana.show({}, { fanout: second });
    await ben.sees({});

    await sql("UPDATE items SET title = 'surely in the WAL'");
    const isLogged = (text) =>
      value(
        `SELECT bool_or(position($1::bytea IN pg_read_binary_file('pg_wal/' || name)) > 0) FROM pg_ls_waldir()
         WHERE name BETWEEN pg_walfile_name($2) AND pg_walfile_name(pg_current_wal_insert_lsn())`,
        [text, from],
      );
    assert.deepEqual([await isLogged("surely in the WAL"), await isLogged("only in memory")], [true, false]);
  });

  await t.test("law 6: who loses access on one node is gone from the other, and hears no more", async (t) => {
    const [ana, ben] = [await attend(t, "ana", "depot", first), await attend(t, "ben", "depot", second)];
    await ben.show({ b: {} }, { fanout: first });
    await ana.sees({ "ben/b": {} });
    await sql("DELETE FROM crew_members WHERE user_id = 'ben'");
    await ana.show({ a: { item: "secret" } }, { fanout: second });
    await ana.sees({ "ana/a": { item: "secret" } });
    await ben.subscriber.mutate("a write that marks the end of the stream");
    assertNeverSent(ben.subscriber, "secret");
    await sql("INSERT INTO crew_members VALUES ('north', 'ben')");
    await ana.sees({ "ana/a": { item: "secret" }, "ben/b": {} });

    await sql(`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
      WHERE datname = current_database() AND query LIKE 'SELECT ship.notify%'`);
    await ana.show({ a: { item: "said while the nodes were apart" } });
    await ben.sees({ "ana/a": { item: "said while the nodes were apart" }, "ben/b": {} });
  });

  await t.test("generated clients behind a round-robin proxy follow each other, also when a node dies", async (t) => {
    const nodes = [first, second];
    const [{ module }, url] = await Promise.all([generateClient(database), roundRobin(t, nodes)]);
    await sql("INSERT INTO projects VALUES ('pier', 'north')");
    const [ana, ben] = ["ana", "ben"].map((user) => {
      const db = module.connect({ url, token: () => tokenFor(user), onDeadLetter: () => {} });
      t.after(() => db.close());
      const room = db.presence.viewers({ id: "pier" });
      return { room, me: room.join() };
    });
    async function bothSay(item) {
      for (const { me } of [ana, ben]) me.set({ item });
      for (const { room } of [ana, ben])
        await when(room, (peers) => peers.length === 1 && peers[0].state.item === item);
    }
    for (const item of ["one", "two", "three"]) await bothSay(item);
    await nodes.pop().kill();
    await bothSay("four");
    ben.me.leave();
    await when(ana.room, (peers) => !peers.length);
  });
});

test("a silent client, or a dead node's, is gone after the liveness period, and one that answers stays", async (t) => {
  const env = { SHIP_PRESENCE_SECONDS: "5" };
  const made = await world(t, { schema: ROOMS, env });
  const [doomed, { module }] = await Promise.all([made.startFanout(env), generateClient(made.database)]);
  const db = module.connect({ url: made.fanout.url, token: () => tokenFor("ana"), onDeadLetter: () => {} });
  t.after(() => db.close());
  const room = db.presence.viewers({ id: "harbor" });
  room.join();
  const [silent, stranded] = await Promise.all(
    [made.fanout, doomed].map((fanout) => Attendee.in(made, "ben", viewers("harbor"), { fanout })),
  );
  await Promise.all([silent.show({ silent: {} }), stranded.show({ stranded: {} })]);
  await when(room, (peers) => peers.length === 2);
  await doomed.kill();
  await when(room, (peers) => peers.length === 0);
  await silent.subscriber.until(() =>
    Object.keys(silent.peers())
      .join()
      .match(/^ana\/\w+$/),
  );
  assert.doesNotMatch(silent.subscriber.bytes, /\["ana","\w+",null\]/);
});
