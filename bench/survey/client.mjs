// Probes through the generated client, which run in Node and in Chromium. Their tools have `db`, `inc` and `set`.
import { constant, expect, filled, found, linear, timed, tree, typical, when } from "./probe.mjs";

const loaded = async (source) => {
  const { data, failure } = await when(source, ({ state }) => state === "success" || state === "failure");
  if (failure) throw new Error(failure.message);
  return data;
};
const settled = (db) => when(db.writes, ({ queued }) => !queued.length);

/** From a write until it is confirmed. */
const confirmed = (db, write) =>
  typical((round) => {
    write(round);
    return settled(db);
  });

async function openLists(tools, count) {
  const made = await found(tools, count + 15, 5);
  const open = async (list) => expect((await loaded(tools.db.query.cards_in({ list }))).length, 5);
  const time = await timed(() => Promise.all(made.lists.slice(0, count).map(open)));
  return { ...made, open, time };
}

async function openCards(tools, count) {
  const { lists, cards } = await found(tools, 1, count);
  const query = tools.db.query.cards_in({ list: lists[0] });
  await loaded(query);
  return { list: lists[0], cards, query };
}

/** A board with that many cards in lists of 50, and two remarks on each card. */
async function openBoard(tools, count) {
  const made = await found(tools, count / 50, 50);
  await tools.sql(
    "INSERT INTO remarks (card_id) SELECT card FROM unnest($1::uuid[]) card, generate_series(1, 2)",
    made.cards,
  );
  await tools.sql("ANALYZE remarks");
  const query = tools.db.query.board({ key: made.board });
  const time = await timed(() => loaded(query));
  const cards = query.get().data.included.lists.flatMap(({ included }) => included.cards);
  expect(cards.flatMap(({ included }) => included.remarks).length, 2 * count);
  return { ...made, time };
}

async function queueOnOneRow(tools, count, amount) {
  const { cards, query } = await openCards(tools, 1);
  const time = await timed(() => {
    for (let n = 0; n < count; n++) tools.db.mutate.vote({ card: cards[0], amount });
    return settled(tools.db);
  });
  expect(query.get().data[0].value.votes, amount * count);
  return time;
}

async function openPage(tools, bytes) {
  const { ids } = await filled(tools, "pages", 1, { body: `prose(${bytes})` });
  const text = tools.db.text.pages.body(ids[0]);
  const time = await timed(async () => expect((await loaded(text)).length, bytes - 1));
  return { text, time };
}

export const PROBES = {
  wide_rows: linear(30, async (columns, tools) => {
    const { org } = await filled(tools, `wide_${columns}`, 1000);
    return timed(async () => expect((await loaded(tools.db.query[`wide_${columns}_of`]({ org }))).length, 1000));
  }),

  patch_a_wide_row: linear(30, async (columns, tools) => {
    const [table, { db, inc }] = [`wide_${columns}`, tools];
    const { org, ids } = await filled(tools, table, 100);
    await loaded(db.query[`${table}_of`]({ org }));
    return confirmed(db, () => db.table[table].update(ids[0], { c0: inc(1) }));
  }),

  large_values: linear(100_000, async (bytes, tools) => {
    const { org } = await filled(tools, "files", 20, { body: `(SELECT prose(${bytes}))` });
    return timed(async () => expect((await loaded(tools.db.query.files_of({ org }))).length, 20));
  }),

  write_a_large_value: linear(20_000, async (bytes, tools) => {
    const [{ org, ids }, { db, set }] = [await filled(tools, "files", 1, { body: `prose(${bytes})` }), tools];
    const [{ value }] = await loaded(db.query.files_of({ org }));
    return confirmed(db, (round) => db.table.files.update(ids[0], { body: set(round + value.body) }));
  }),

  many_queries: linear(90, async (count, tools) => (await openLists(tools, count)).time),

  one_more_query: constant(90, async (count, tools) => {
    const { lists, open } = await openLists(tools, count);
    return typical((round) => open(lists[count + round]));
  }),

  write_among_queries: constant(90, async (count, tools) => {
    const { cards } = await openLists(tools, count);
    return confirmed(tools.db, () => tools.db.mutate.vote({ card: cards[0], amount: 1 }));
  }),

  hot_row: linear(500, (count, tools) => queueOnOneRow(tools, count, 1)),

  hot_row_refused: linear(500, (count, tools) => queueOnOneRow(tools, count, -1)),

  deep_includes: linear(1000, async (count, tools) => (await openBoard(tools, count)).time),

  edit_in_deep_includes: constant(1000, async (count, tools) => {
    const { cards } = await openBoard(tools, count);
    return confirmed(tools.db, () => tools.db.mutate.vote({ card: cards[0], amount: 1 }));
  }),

  insert_in_deep_includes: constant(1000, async (count, tools) => {
    const { lists } = await openBoard(tools, count);
    return confirmed(tools.db, () => tools.db.mutate.add_card({ key: crypto.randomUUID(), list: lists[0] }));
  }),

  undo_rows: linear(1000, async (count, tools) => {
    const [{ cards, query }, { db }] = [await openCards(tools, count), tools];
    db.mutate.retitle({ ids: cards, words: "Same" });
    await settled(db);
    const time = await timed(() => db.history.undo() && settled(db));
    expect(query.get().data.filter(({ value }) => value.title === "Same").length, 0);
    return time;
  }),

  undo_a_batch: linear(100, async (count, tools) => {
    const [{ cards, query }, { db }] = [await openCards(tools, count), tools];
    db.history.batch("Vote", () => cards.map((card) => db.mutate.vote({ card, amount: 1 })));
    await settled(db);
    const time = await timed(() => db.history.undo() && settled(db));
    expect(query.get().data.filter(({ value }) => value.votes).length, 0);
    return time;
  }),

  history: linear(100, async (count, tools) => {
    const [card] = (await found(tools)).cards;
    await tools.sql(
      `DO $$ BEGIN FOR n IN 1..${count} LOOP UPDATE cards SET votes = n WHERE id = '${card}'; COMMIT; END LOOP; END $$`,
    );
    return typical(
      async () => expect((await tools.db.past.cards.changes(card, { limit: count })).changes.length, count),
      3,
    );
  }),

  open_a_document: linear(100_000, async (bytes, tools) => (await openPage(tools, bytes)).time),

  key_in_a_document: constant(100_000, async (bytes, tools) => {
    const { text } = await openPage(tools, bytes);
    return typical(() => {
      text.replace(bytes / 2, bytes / 2, "x");
      return when(text, ({ data }) => data.is_saved);
    });
  }),

  edit_in_a_tree: constant(1000, async (count, tools) => {
    const [{ org, ids }, { db, set }] = [await tree(tools, count, 4), tools];
    expect((await loaded(db.tree.nodes.nodes(db.query.nodes_of({ org })))).length, 1);
    return confirmed(db, (round) => db.table.nodes.update(ids.at(-1), { title: set(`${round}`) }));
  }),

  edit_among_properties: constant(1000, async (count, tools) => {
    const [{ list, cards }, { db }] = [await openCards(tools, count), tools];
    const bag = db.properties.cards;
    const hours = bag.define(list, { name: "Hours", type: "number" });
    for (const card of cards) bag.set(card, hours, 1);
    await settled(db);
    expect((await loaded(bag.values([hours]))).size, count);
    return confirmed(db, (round) => bag.set(cards[0], hours, round));
  }),
};
