import assert from "node:assert/strict";
import { test } from "node:test";
import { Authority, select, sorted } from "./support/authority.js";
import { FakeHost, seeded, seeds, tick } from "./support/host.js";
import { World } from "./support/world.js";

const STATUSES = ["open", "blocked", "done"];
const QUERIES = [{ name: "all_items" }, ...STATUSES.map((status) => ({ name: "items_in", args: { status } }))];

/** One client against the model, on a network that loses, repeats and delays. */
class Run {
  watched = new Map();
  sent = [];
  /** Requests that the client gave up on, which may yet arrive. */
  strays = [];
  /** The commit that the client last folded. */
  at = 0;

  constructor(seed) {
    this.random = seeded(seed);
    this.world = new World(new FakeHost(seed));
    this.server = new Authority([1, 2, 3, 4].map((id) => ({ id, title: "m", status: "open", count: id % 3 })));
  }

  pick(choices) {
    return choices[Math.floor(this.random() * choices.length)];
  }

  anyWrite() {
    const [id, title] = [this.pick([1, 2, 3, 4, 5, 6]), this.pick([..."abcdefgh"])];
    const status = this.pick(STATUSES);
    const all = { add: { title }, rename: { title }, move: { status }, restock: { by: 2 }, close: {}, remove: {} };
    const name = this.pick(Object.keys(all));
    return { name, args: { id, ...all[name] } };
  }

  write() {
    const write = this.anyWrite();
    this.sent.push(write);
    this.world.db.mutate[write.name](write.args);
  }

  toggleQuery() {
    const query = this.pick(QUERIES);
    this.watched.get(query)?.stop();
    if (!this.watched.delete(query)) this.watched.set(query, this.world.watch(query.name, query.args));
  }

  answerPost(fate) {
    const [post] = this.world.host.open("v1/mutate");
    if (!post) return;
    if (fate === "delayed") this.strays.push(post.body);
    const answer = fate === "delayed" || this.server.mutate(post.body);
    if (fate === "answered") post.answer(200, answer);
    else post.end("connection reset");
  }

  sendCommit(torn) {
    const [stream] = this.world.host.open("v1/stream");
    if (!stream) return;
    const text = this.server.next(stream, this.pick([1, 1, 3]));
    const cut = Math.floor(this.random() * (text.length - 1));
    stream.write(text.slice(0, cut));
    if (torn) return stream.end("connection reset");
    stream.write(text.slice(cut));
    const at = Number(/"cursor":"(\d+)"/.exec(text)[1]);
    assert.ok(at >= this.at, "law 2: the client resumed from before what it had shown");
    this.at = at;
  }

  step() {
    const { db, host } = this.world;
    const { failed, dead } = db.writes.get();
    return this.pick([
      () => this.write(),
      () => this.write(),
      () => this.toggleQuery(),
      () => this.server.outside(this.anyWrite()),
      () => this.answerPost(this.pick(["answered", "answered", "lost", "delayed"])),
      () => this.strays.length && this.server.mutate(this.pick(this.strays)),
      () => this.sendCommit(this.random() < 0.2),
      () => this.sendCommit(false),
      () => db.writes.dismiss(this.pick([...failed, ...dead])?.id),
      () => host.advance(this.pick([300, 6000])),
    ])();
  }

  check() {
    const { rows, settled } = this.server.history[this.at];
    const { queued, failed, dead } = this.world.db.writes.get();
    assert.equal(queued.length, this.sent.length - settled, "law 4: the queue is at the same commit as the rows");
    const touched = new Set([...queued, ...failed, ...dead].map(({ args }) => args.id));
    for (const [query, watched] of this.watched) {
      const { data } = watched.get();
      assert.equal(watched.seen.at(-1), watched.get());
      if (!data) continue;
      const values = data.map(({ value }) => value);
      assert.deepEqual(values, sorted(values, query.name));
      assert.equal(new Set(values.map(({ id }) => id)).size, values.length);
      const untouched = (list) => list.filter(({ id }) => !touched.has(id));
      assert.deepEqual(untouched(values), untouched(select(rows, query)), "laws 2 and 4: rows are of one commit");
      for (const { state, value } of data)
        assert.equal(["confirmed", "corrected"].includes(state), !touched.has(value.id));
      for (const { id } of select(rows, query)) {
        const moved = queued.some(({ kind, args }) => kind === "accepted" && args.id === id);
        assert.ok(moved || values.some((value) => value.id === id), "law 3: a row vanished on a guess");
      }
    }
  }

  async quiesce() {
    for (let round = 0; round < this.server.history.length + 5 && (round < 5 || this.behind()); round++) {
      await this.world.host.advance(15_000);
      this.answerPost("answered");
      this.sendCommit(false);
    }
    const { db } = this.world;
    for (const { id } of [...db.writes.get().failed, ...db.writes.get().dead]) db.writes.dismiss(id);
  }

  behind() {
    return this.at < this.server.history.length - 1 || this.server.decided.length < this.sent.length;
  }
}

test("laws 2 to 5 hold at every step of a random run, and law 7 once it is quiet", async () => {
  for (const seed of seeds(150)) {
    const run = new Run(seed);
    try {
      for (let step = 0; step < 150; step++) {
        await run.step();
        if (run.random() < 0.7) await tick();
        run.check();
      }
      await run.quiesce();
      assert.deepEqual(run.server.decided, run.sent, "law 5: each write was decided once, in order");
      for (const [query, watched] of run.watched) {
        const values = watched.get().data.map(({ value }) => value);
        assert.deepEqual(values, select(run.server.rows, query), "law 7");
      }
      assert.deepEqual(run.world.host.reported, []);
    } catch (cause) {
      throw new Error(`replay with SEED=${seed}`, { cause });
    }
  }
});
