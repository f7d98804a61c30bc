import assert from "node:assert/strict";
import { test } from "node:test";
import { library, spell } from "../../client/tests/support/library.js";
import { failsWith, loaded, when } from "../../client/tests/support/live.js";

const call = (name, wanted, more) => [name, { wanted, ...more }];
const SHELF = call("on_shelf", 1);
const REVIEWED = call("reviewed_shelf", 1);
const NEWEST = call("newest", 2, { n: 3 });
const SEARCH = ["search", { words: "101" }];

/** Each is the queries that the client holds, a new query, and what that shows offline. */
const ANSWERS = {
  "a row of a list opens by its key": [[SHELF], call("book", 103), "103"],
  "a unique column is as good as the key": [[SHELF], call("book_named", "0-19"), "105"],
  "a list in a language's order has its rows": [
    [REVIEWED],
    call("by_title", 1),
    "105() 101(1 2 3) 102(4) 103() 104() 106()",
  ],
  "and lends them": [[call("by_title", 1)], call("book", 102), "102"],
  "under a limit it has them if they all fit": [[SHELF], call("first_titles", 1, { n: 6 }), "105 101 102 103 104 106"],
  "and otherwise shows no guess": [[SHELF], call("first_titles", 1, { n: 5 }), "failure"],
  "a row that no query holds cannot be opened": [[SHELF], call("book", 201), "failure"],
  "a row that a search found opens by its key": [[SEARCH], call("book", 101), "101"],
  "a row that a query has made up does not": [[["shouted"]], call("book", 101), "failure"],
  "some columns of a row do not": [[call("spines", 1)], call("book", 101), "failure"],
  "a narrower filter has all its rows": [[SHELF], call("filtered", 1, { lent: true, since: 1903 }), "104 106"],
  "a filter that is off selects everything": [[call("filtered", 1)], SHELF, "101 102 103 104 105 106"],
  "a wider filter has some": [[call("filtered", 1, { lent: true })], SHELF, "102 104 106 and perhaps more"],
  "the same range covers itself": [
    [call("filtered", 1, { since: 1904 })],
    call("filtered", 1, { since: 1904, lent: true }),
    "104 106",
  ],
  "another range does not": [
    [call("filtered", 1, { since: 1904 })],
    call("filtered", 1, { since: 1903 }),
    "104 105 106 and perhaps more",
  ],
  "an answer can be known to be empty": [[SHELF], call("filtered", 1, { since: 2000 }), ""],
  "a filter on another column has some": [[SHELF], call("by_author", 1), "103 106 and perhaps more"],
  "two queries cover a list of values": [
    [SHELF, call("on_shelf", 3)],
    call("on_shelves", [3, 1]),
    "101 102 103 104 105 106",
  ],
  "a list of values covers each of them": [[call("on_shelves", [1, 3])], call("on_shelf", 3), ""],
  "a query of live rows says nothing of the trash": [[SHELF], call("discards", 1), "failure"],
  "a list of columns comes from whole rows": [[SHELF], call("spines", 1), "101 102 103 104 105 106"],
  "includes come from those of another query": [[REVIEWED], call("book_page", 101), "101(2)(1 2 3)"],
  "includes that no query holds may be missing": [[SHELF], call("book_page", 101), "101()() and perhaps more"],
  "an include covers the query of its rows": [[REVIEWED], call("reviews_of", 103), ""],
  "an include is cut to its limit": [[REVIEWED], call("book_card", 101), "101(1 3)"],
  "a short include with a limit covers the query of its rows": [[call("book_card", 102)], call("reviews_of", 102), "4"],
  "a window's includes cover the rows that it shows": [[NEWEST], call("reviews_of", 289), ""],
  "and not its spare rows": [[NEWEST], call("reviews_of", 286), "failure"],
  "a window is cut from a query that covers it": [[SHELF], call("newest_lent", 1, { n: 2 }), "106 104"],
  "a window is cut from one with its order": [
    [call("newest", 2, { n: 10 })],
    call("newest_lent", 2, { n: 3 }),
    "290 288 286",
  ],
  "a window in another order shows no guess": [[NEWEST], call("oldest", 2, { n: 3 }), "failure"],
  "a window that has all its rows covers any order": [
    [call("newest", 1, { n: 9 })],
    call("oldest", 1, { n: 2 }),
    "101 102",
  ],
  "a filter through another table is judged by its rows": [[REVIEWED], call("praised", 1), "101"],
  "and shows the rows that it can judge": [
    [SHELF, call("reviews_of", 101)],
    call("praised", 1),
    "101 and perhaps more",
  ],
  "totals are counted from all the rows": [[SHELF], call("loans", 1), "false/3/1905 true/3/1906"],
  "and never from some": [[call("filtered", 1, { lent: true })], call("book_count", 1), "failure"],
  "only Postgres can search": [[SHELF], SEARCH, "failure"],
};

/** The server never hears of a query that is added to a stream. */
const withoutNewQueries = (url, request) => (url.endsWith("queries") ? new Promise(() => {}) : fetch(url, request));

test("local answers", async (t) => {
  const { reader, sql } = await library(t);

  for (const [name, [held, [wanted, args], shown]] of Object.entries(ANSWERS)) {
    await t.test(name, async () => {
      const { db, goOffline, reconnect, watch } = await reader(held);
      await goOffline();
      const query = watch(wanted, args);
      assert.equal(spell(query), shown);
      const { data, partial } = query.get();
      await reconnect();
      await loaded(query);
      if (partial === false) assert.deepEqual(query.get().data, data);
      await db.close();
    });
  }

  await t.test("a window that runs out of known rows shows those", async () => {
    const { goOffline, watch } = await reader([NEWEST]);
    await goOffline();
    assert.match(spell(watch("newest_lent", { wanted: 2, n: 80 })), /^290 288( 2\d\d)* and perhaps more$/);
  });

  await t.test("online, a row shows before any request is answered, and stays the same object", async () => {
    const { network, watch } = await reader([SHELF]);
    network.stall();
    const [list, book] = [watch(...SHELF), watch("book", { wanted: 101 })];
    assert.deepEqual(book.get(), { state: "refreshing", data: list.get().data[0], partial: false });
    network.up();
    assert.equal((await loaded(book)).get().data, list.get().data[0]);
  });

  await t.test("offline, a new row opens, takes children, and is whole", async () => {
    const { db, goOffline, reconnect, watch } = await reader([SHELF]);
    await goOffline();
    db.mutate.add_shelf({ id: 5 });
    const queries = [call("on_shelf", 5), call("book_count", 5), call("newest", 5, { n: 1 }), call("book_page", 501)];
    const shown = queries.map((each) => watch(...each));
    assert.deepEqual(shown.map(spell), ["", "0", "", "failure"]);
    db.mutate.add_book({ id: 501, shelf: 5 });
    db.mutate.add_review({ id: 7, book: 501, stars: 4 });
    assert.deepEqual(shown.map(spell), ["501*", "1*", "501*(7*)", "501*()(7*)"]);
    await reconnect();
    assert.deepEqual(shown.map(spell), ["501", "1", "501(7)", "501()(7)"]);
  });

  await t.test("a row stays in a local answer although its write settles first", async () => {
    const slow = await reader([call("on_shelf", 3)], { fetch: withoutNewQueries });
    const shelf = slow.watch("on_shelf", { wanted: 6 });
    await slow.db.writes.confirm(() => {
      slow.db.mutate.add_shelf({ id: 6 });
      slow.db.mutate.add_book({ id: 601, shelf: 6 });
    });
    await slow.db.writes.confirm(() => slow.db.mutate.backdate({ book: 601 }));
    assert.deepEqual([spell(shelf), shelf.get().data[0].value.year], ["601* and perhaps more", 1999]);
  });

  await t.test("law 3: a row stays in a local answer when a refused write to it is dismissed", async () => {
    const { db, watch } = await reader([SHELF], { fetch: withoutNewQueries });
    const book = watch("book", { wanted: 102 });
    const { failure } = await db.writes
      .confirm(() => db.mutate.move_book({ book: 102, target: 77 }))
      .catch((error) => error);
    assert.equal(book.get().data.state, "failed");
    db.writes.dismiss(failure.write);
    assert.equal(spell(book), "102");
  });

  await t.test("law 6: a local answer follows commits, and a revoked row leaves it", async () => {
    const { network, watch } = await reader([SHELF]);
    network.stall();
    const book = watch("book", { wanted: 101 });
    await sql("UPDATE books SET title = 'Middlemarch' WHERE id = 101");
    await when(book, ({ data }) => data.value.title === "Middlemarch");
    await sql("UPDATE shelves SET keeper = 'ben' WHERE id = 1");
    await when(book, ({ state }) => state === "loading");
    await sql("UPDATE shelves SET keeper = 'ana' WHERE id = 1");
  });

  await t.test("overlapping queries hold a row once", async () => {
    const all = [SHELF, call("on_shelves", [1]), call("filtered", 1)];
    const { watch } = await reader(all);
    const firsts = () => new Set(all.map((each) => watch(...each).get().data[0]));
    assert.equal(firsts().size, 1);
    await sql("UPDATE books SET title = 'Romola' WHERE id = 101");
    await when(watch(...SHELF), ({ data }) => data[0].value.title === "Romola");
    assert.equal(firsts().size, 1);
  });

  await t.test("confirm waits for the rows, offline too, and rejects with the first failure", async () => {
    const { db, goOffline, network, watch } = await reader([call("on_shelf", 3)]);
    const shelf = watch("on_shelf", { wanted: 3 });
    await goOffline();
    const confirmed = db.writes.confirm(() => {
      db.mutate.add_book({ id: 301, shelf: 3 });
      db.mutate.add_book({ id: 302, shelf: 3 });
      return "both";
    });
    db.mutate.add_book({ id: 101, shelf: 1 });
    network.up();
    assert.deepEqual([await confirmed, spell(shelf)], ["both", "301 302"]);

    const refused = db.writes.confirm(() => {
      db.mutate.add_book({ id: 301, shelf: 3 });
      db.mutate.add_book({ id: 303, shelf: 3 });
    });
    const { failure } = await refused.then(assert.fail, (error) => error);
    assert.deepEqual([failure.constraint, failure.write], ["books_pkey", db.writes.get().failed.at(-1).id]);
    assert.equal(await db.writes.confirm(() => "nothing"), "nothing");
    await assert.rejects(
      db.writes.confirm(() => db.mutate.backdate({})),
      { name: "InvalidArgument" },
    );

    await goOffline();
    const closed = assert.rejects(
      db.writes.confirm(() => db.mutate.backdate({ book: 301 })),
      failsWith("closed"),
    );
    await Promise.all([db.close(), closed]);
  });
});
