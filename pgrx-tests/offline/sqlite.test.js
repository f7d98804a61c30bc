import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { library, spell } from "../../client/tests/support/library.js";
import { drained, loaded, when } from "../../client/tests/support/live.js";
import { Network } from "../../client/tests/support/network.js";
import { DRIVERS, sqliteFile } from "../../client/tests/support/sqlite.js";
import { notes } from "../fixtures/notes.js";
import { tokenFor } from "../harness/index.js";

test("law 5: a client in Node restarts offline from its SQLite file, and each write applies once", async (t) => {
  const { connect, fanout, folder, value } = await library(t);
  const { sqliteStorage } = await import(pathToFileURL(join(folder, "storage.js")));
  const [file, network] = [sqliteFile(), new Network()];
  function start() {
    const storage = sqliteStorage(DRIVERS.synchronous(t, file));
    return connect("ana", { url: fanout.url, storage, ...network.options });
  }
  const isStored =
    (count) =>
    ({ stored }) =>
      stored === count;

  // It is never closed, and so sends its write again beside the last client.
  const first = start();
  await loaded(first.query.reviewed_shelf({ wanted: 1 }));
  await first.storage.pin(first.query.book({ wanted: 201 }));
  await loaded(first.query.book({ wanted: 201 }));
  network.down();
  first.mutate.backdate({ book: 101 });
  await when(first.writes, isStored(1));

  const second = start();
  const page = second.query.book_page({ wanted: 101 });
  page.subscribe(() => {});
  await when(page, ({ state }) => state === "stale");
  second.mutate.backdate({ book: 101 });
  second.mutate.add_review({ id: 9, book: 101, stars: 1 });
  await when(second.writes, isStored(3));
  assert.deepEqual([spell(page), spell(second.query.book({ wanted: 201 }))], ["101*(2)(1 2 3 9*)", "201"]);
  await second.close();

  network.up();
  const third = start();
  await loaded(third.query.book_page({ wanted: 101 }));
  await drained(third);
  assert.deepEqual([await value("SELECT year FROM books WHERE id = 101"), third.writes.get().dead], [1899, []]);
});

for (const role of ["member", "admin"]) {
  test(`text that a member types offline waits in the SQLite file, and is sent by the ${role}`, async (t) => {
    const { module, fanout, folder, newPage, agreed } = await notes(t);
    const { sqliteStorage } = await import(pathToFileURL(join(folder, "storage.js")));
    const [id, file, network] = [await newPage("Door"), sqliteFile(), new Network()];
    async function start(role) {
      const storage = sqliteStorage(DRIVERS.asynchronous(t, file));
      const options = { url: fanout.url, token: () => tokenFor("ana", { role }), onDeadLetter: assert.fail, storage };
      const db = module.connect({ ...options, ...network.options, claims: ["role"] });
      t.after(() => db.close());
      return { db, text: await loaded(db.text.pages.body(id)) };
    }
    const first = await start("member");
    network.down();
    first.text.replace(4, 4, "s");
    await when(first.db.writes, ({ stored }) => stored === 1);
    first.text.replace(5, 5, " creak");
    await first.db.close();
    network.up();
    const second = await start(role);
    if (role === "admin") {
      assert.deepEqual([second.text.text(), (await second.db.storage.usage()).waiting], ["Door", 2]);
      await second.db.storage.sendWaiting();
    }
    await when(second.text, () => second.text.text() === "Doors creak");
    assert.equal(await agreed(id, second), "Doors creak");
    await second.db.close();
  });
}
