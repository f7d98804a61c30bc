// The database goes back in time under its clients.
import assert from "node:assert/strict";
import { test } from "node:test";
import { drained, loaded, valuesOf, when } from "../../client/tests/support/live.js";
import { CREWS } from "../fixtures/index.js";
import { freePort } from "../harness/cluster.js";
import { Database } from "../harness/database.js";
import { generateClient, tokenFor, world } from "../harness/index.js";

for (const follows of [false, true]) {
  const event = follows ? "the promotion of a standby that was behind" : "the restore of an older copy";
  test(`after ${event}, replicas converge, queues survive, and a lost write is reported`, async (t) => {
    const { cluster, database, startFanout } = await world(t, { schema: CREWS, settings: {}, fanout: false });
    const port = follows ? await freePort() : cluster.port;
    const fanout = await startFanout({}, follows ? database.url.replace("@", `@127.0.0.1:${port},`) : database.url);
    const [{ module }, letters] = [await generateClient(database), []];
    const db = module.connect({
      url: fanout.url,
      token: () => tokenFor("ana"),
      onDeadLetter: (letter) => letters.push(letter),
    });
    t.after(() => db.close());
    const items = await loaded(db.query.my_items());
    const add = (id) => db.mutate.add_item({ id, project_id: "harbor", title: id });
    add("kept");
    await drained(db);

    const copy = await cluster.backup({ follows, port });
    t.after(() => copy.stop());
    add("lost");
    await drained(db);
    await cluster.stop();
    await fanout.freeze();
    add("queued");
    await copy.resume();
    if (follows) await copy.promote();
    const restored = new Database(copy.url(new URL(database.url).pathname.slice(1)));
    t.after(() => restored.close());
    // Its WAL passes the client's cursor.
    for (let round = 0; round < 50; round++) await restored.sql("UPDATE items SET notes = repeat($1, 999)", [round]);
    await fanout.thaw();

    await drained(db);
    const expected = "door,kept,queued,roof";
    await when(
      items,
      () =>
        String(
          valuesOf(items)
            .map(({ id }) => id)
            .sort(),
        ) === expected,
    );
    assert.equal(
      await restored.value("SELECT string_agg(id, ',' ORDER BY id) FROM items WHERE id <> 'gate'"),
      expected,
    );
    assert.deepEqual(
      letters.map(({ kind, count }) => [kind, count]),
      [["lost", 1]],
    );
  });
}
