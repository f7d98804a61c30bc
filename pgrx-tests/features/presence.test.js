import assert from "node:assert/strict";
import { test } from "node:test";
import { Attendee, ROOMS, viewers } from "../fixtures/rooms.js";
import { assertNeverSent, poll, tokenFor, world } from "../harness/index.js";

test("presence on one node", async (t) => {
  const made = await world(t, { schema: ROOMS });
  const { sql, value, fanout, database } = made;
  let projects = 0;
  /** A new room of the north crew's, with these users' streams in it. */
  async function room(t, ...users) {
    const id = `room ${++projects}`;
    await sql("INSERT INTO projects VALUES ($1, 'north')", [id]);
    const all = await Promise.all(users.map((user) => Attendee.in(made, user, viewers(id))));
    t.after(() => all.forEach(({ subscriber }) => void subscriber.leave()));
    return [id, ...all];
  }
  const post = (body, token = tokenFor("ana")) => fanout.request("POST", "/v1/presence", { token, body });

  await t.test("readers of a row see each other, the latest state wins, and leaving shows at once", async (t) => {
    const [id, ana, ben] = await room(t, "ana", "ben");
    await ana.show({ a: { item: "door", user: "ben" } });
    await ben.sees({ "ana/a": { item: "door", user: "ben" } });
    await ana.show({ a: { item: "newer" } }, { n: 9 });
    await ana.show({ a: { item: "older" } }, { n: 8 });
    await ben.show({ b: {} });
    const late = await Attendee.in(made, "ben", viewers(id));
    await late.sees({ "ana/a": { item: "newer" }, "ben/b": {} });
    await ana.show({}, { n: 10 });
    await late.sees({ "ben/b": {} });
    ben.subscriber.leave();
    await late.sees({});
    assertNeverSent(late.subscriber, "older");
  });

  await t.test("law 6: an outsider neither sees nor is seen, from their own stream or another's", async (t) => {
    const [id, ana, ben] = await room(t, "ana", "ben");
    const cy = new Attendee(await made.subscribe("cy", [viewers(id), viewers("quarry")]));
    await cy.show({ c: { item: "intruder" } });
    await cy.show({ c: { item: "impostor" } }, { seat: await ana.seat(), n: 99 });
    await ana.show({ a: { item: "secret" } });
    await cy.show({ c: { item: "intruder" } }, { previous: await ana.seat() });
    await ben.show({ b: {} });
    await ben.sees({ "ana/a": { item: "secret" }, "ben/b": {} });
    await cy.subscriber.mutate("a write that marks the end of the stream");
    assertNeverSent(cy.subscriber, "secret", "ana", id);
    assertNeverSent(ben.subscriber, "intruder", "impostor");
  });

  await t.test("law 6: a state does not overtake a revocation that the node has yet to read", async (t) => {
    const [, ana, ben] = await room(t, "ana", "ben");
    await ben.show({ b: {} });
    await ana.sees({ "ben/b": {} });
    const walsender = await value("SELECT active_pid FROM pg_replication_slots WHERE database = current_database()");
    process.kill(walsender, "SIGSTOP");
    try {
      await sql("DELETE FROM crew_members WHERE user_id = 'ben'");
      const since = await value("SELECT now()::text");
      await ana.show({ a: { item: "secret" } });
      const waits = "SELECT true FROM pg_stat_activity WHERE query LIKE 'SELECT ship.barrier%' AND query_start > $1";
      await poll(() => ben.subscriber.bytes.includes("secret") || value(waits, [since]), "the node to act on the post");
      await ben.show({ b: { item: "too late" } });
    } finally {
      process.kill(walsender, "SIGCONT");
    }
    await ana.sees({ "ana/a": { item: "secret" } });
    await ben.subscriber.mutate("a write that marks the end of the stream");
    assertNeverSent(ben.subscriber, "secret");
    await sql("INSERT INTO crew_members VALUES ('north', 'ben')");
    await ben.sees({ "ana/a": { item: "secret" }, "ben/b": { item: "too late" } });
  });

  await t.test("a room follows its row when that moves to another crew", async (t) => {
    const [id, ana, cy] = await room(t, "ana", "cy");
    await ana.show({ a: { item: "north's" } });
    await ana.sees({ "ana/a": { item: "north's" } });
    await sql("UPDATE projects SET crew_id = 'south' WHERE id = $1", [id]);
    await cy.show({ c: { item: "south's" } });
    await cy.sees({ "cy/c": { item: "south's" } });
    await ana.subscriber.mutate("a write that marks the end of the stream");
    assertNeverSent(ana.subscriber, "south's");
    assertNeverSent(cy.subscriber, "north's");
  });

  await t.test("a peer that moves to a new stream does not blink, and the old seat goes with it", async (t) => {
    const [id, ana, ben] = await room(t, "ana", "ben");
    await ana.show({ a: {}, other: {} });
    await ben.sees({ "ana/a": {}, "ana/other": {} });
    const next = await Attendee.in(made, "ana", viewers(id));
    await next.show({ a: {} }, { previous: await ana.seat() });
    await ben.sees({ "ana/a": {} });
    assertNeverSent(ben.subscriber, '["ana","a",null]');
  });

  await t.test("a stream that is behind skips to the latest", async (t) => {
    const [, ana] = await room(t, "ana");
    const slow = new Attendee(await made.subscribe("ben", [viewers(`room ${projects}`), "my_items"]));
    t.after(() => slow.subscriber.leave());
    await slow.seat();
    slow.subscriber.stall();
    await sql("INSERT INTO items SELECT n, 'depot', repeat('x', 1 << 20) FROM generate_series(1, 20) n");
    await ana.subscriber.mutate("a write that follows the rows");
    for (const item of ["first", "second", "last"]) {
      await ana.show({ a: { item } });
      await ana.sees({ "ana/a": { item } });
    }
    slow.subscriber.unstall();
    await slow.subscriber.until(() => slow.subscriber.bytes.slice(-1000).includes('"last"'));
    assertNeverSent(slow.subscriber, '"first"', '"second"');
  });

  await t.test("a state stays one line, and each limit is named", async (t) => {
    const [, ana] = await room(t, "ana");
    const seat = await ana.seat();
    const refusal = async (fields) =>
      Object.values((await post({ seat, n: 0, states: [], ...fields })).json.error).join(": ");
    const one = (state) => ({ states: [{ query: 0, id: "a", state }] });
    assert.equal(await refusal(one({ item: "é".repeat(507) })), "too_large: a state has at most 1024 bytes, not 1025");
    assert.match(await refusal(one([])), /^bad_request.*JSON object/);
    assert.match(await refusal({ seat: "mine" }), /^bad_request.*"seat"/);
    assert.match(await refusal({ states: Array(65).fill(one({}).states[0]) }), /^too_large.*at most 64 states/);
    await post(`{"seat":"${seat}","n":0,"states":[{"query":0,"id":"\\n\\n","state":{\r\n\n"item":"\\ndata: x"}}]}`);
    await ana.sees({ "ana/\n\n": { item: "\ndata: x" } });

    await ana.show(Object.fromEntries(Array.from({ length: 17 }, (_, id) => [id, {}])));
    await ana.subscriber.until(() => ana.events().some(({ full }) => full) && Object.keys(ana.peers()).length === 16);
    const burst = () =>
      Promise.all(Array.from({ length: 110 }, () => post({ seat, n: 0, states: [] }, tokenFor("eager"))));
    const busy = await poll(async () => (await burst()).find(({ status }) => status === 429), "a refusal");
    assert.match(busy.json.error.message, /100 times a second/);
  });

  await t.test("other roles can neither hear the nodes nor speak to them", async () => {
    for (const text of ["TABLE ship.bus", "SELECT ship.listen()", "SELECT ship.notify('{x}')"]) {
      await assert.rejects(
        database.as("ana", (client) => client.query(text)),
        { code: "42501" },
      );
    }
  });
});
