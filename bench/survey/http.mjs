// Probes through the protocol, with a client that only counts rows.
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import { constant, expect, filled, found, linear, timed, times, typical } from "./probe.mjs";

/** Signing one takes longer than most of these probes. */
const tokens = new Map();

async function post({ url, tokenFor, user, signal }, path, body) {
  if (!tokens.has(user)) tokens.set(user, tokenFor(user));
  const response = await new Promise((resolve, reject) => {
    const options = { method: "POST", headers: { authorization: `Bearer ${tokens.get(user)}` }, signal };
    request(`${url}/v1/${path}`, options, resolve).on("error", reject).end(JSON.stringify(body));
  });
  if (response.statusCode !== 200) throw new Error(JSON.stringify(await json(response)));
  return response.on("error", () => {});
}

const rowsIn = ({ put, remove }) => (put ?? remove).length;

/** Resolves when that many rows have come, with the function that waits for a commit with more. */
async function subscribe(tools, queries, rows) {
  let [staged, unclaimed, commits, wake] = [0, 0, 0];
  const onEvent = ({ event, data }) => {
    if (event === "error") throw new Error(data);
    if (event === "rows") staged += rowsIn(JSON.parse(data));
    if (event !== "commit") return;
    [unclaimed, staged, commits] = [unclaimed + staged, 0, commits + 1];
    wake?.();
  };
  (await post(tools, "stream", { queries })).setEncoding("utf8").on("data", createParser({ onEvent }).feed);
  async function next(least = 1) {
    while (!commits || unclaimed < least) await new Promise((resolve) => (wake = resolve));
    const count = unclaimed;
    unclaimed = 0;
    return count;
  }
  expect(await next(0), rows);
  return next;
}

const ofOrg = (table, org) => [{ name: `${table}_of`, args: { org } }];
const cardsIn = (lists) => lists.map((list) => ({ name: "cards_in", args: { list } }));
const stepsOf = (key) =>
  ["lists", "lists.cards", "lists.cards.remarks"].map((include) => ({ name: "board", args: { key }, include }));

/** Streams of that many other members of the org. */
async function colleagues(tools, org, count, queries, rows) {
  const users = times(count, (n) => `${tools.user} ${n}`);
  await tools.sql("INSERT INTO staff SELECT $1, unnest($2::text[])", org, users);
  return Promise.all(users.map((user) => subscribe({ ...tools, user }, queries, rows)));
}

/** From the start of a statement until every stream has had rows. */
const toStreams = ({ sql }, streams, text, ...values) =>
  typical(() => Promise.all([sql(text, ...values), ...streams.map((next) => next())]), 9);

const NEW_CARD = "INSERT INTO cards (list_id) VALUES ($1)";
const VOTE = "UPDATE cards SET votes = votes + 1 WHERE id = $1";

/** Leaves that many small orgs, and one with ten cards for each of those. */
async function amongTenants(tools, count) {
  await tools.sql("SELECT count(found('small ' || n, 1, 3)) FROM generate_series(1, $1) n", count);
  await tools.sql("SELECT FROM found('huge', $1, 100)", count / 10);
  return found(tools, 1, 3);
}

export const PROBES = {
  wide_rows: linear(30, async (columns, tools) => {
    const { org } = await filled(tools, `wide_${columns}`, 1000);
    return typical(() => subscribe(tools, ofOrg(`wide_${columns}`, org), 1000), 3);
  }),

  large_values: linear(100_000, async (bytes, tools) => {
    const { org } = await filled(tools, "files", 20, { body: `(SELECT prose(${bytes}))` });
    return typical(() => subscribe(tools, ofOrg("files", org), 20), 3);
  }),

  many_queries: linear(100, async (count, tools) => {
    const { lists } = await found(tools, count, 5);
    return typical(() => subscribe(tools, cardsIn(lists), 5 * count), 3);
  }),

  commit_among_queries: constant(100, async (count, tools) => {
    const { lists, cards } = await found(tools, count, 5);
    return toStreams(tools, [await subscribe(tools, cardsIn(lists), 5 * count)], VOTE, cards[0]);
  }),

  small_query_in_large_org: constant(1000, async (count, tools) => {
    const [card] = (await found(tools, count / 10, 10)).cards;
    await tools.sql("INSERT INTO remarks (card_id) VALUES ($1)", card);
    return typical(() => subscribe(tools, [{ name: "remarks_on", args: { card } }], 1));
  }),

  row_by_key_in_large_org: constant(1000, async (count, tools) => {
    const [card] = (await found(tools, count / 10, 10)).cards;
    const [{ id }] = await tools.sql("INSERT INTO remarks (card_id) VALUES ($1) RETURNING id", card);
    return typical(() => subscribe(tools, [{ name: "remark", args: { key: id } }], 1));
  }),

  missing_key_in_large_org: constant(1000, async (count, tools) => {
    await found(tools, count / 10, 10);
    return typical(() => subscribe(tools, [{ name: "remark", args: { key: crypto.randomUUID() } }], 0));
  }),

  insert_beside_open_child_query: constant(1000, async (count, tools) => {
    const { lists, cards } = await found(tools, count / 10, 10);
    const next = await subscribe(tools, [...cardsIn([lists[0]]), { name: "remarks_on", args: { card: cards[0] } }], 10);
    return toStreams(tools, [next], NEW_CARD, lists[0]);
  }),

  member_of_many_orgs: linear(100, async (count, tools) => {
    await tools.sql("SELECT count(found($1, 1, 1)) FROM generate_series(1, $2)", tools.user, count);
    return typical(() => subscribe(tools, [{ name: "my_boards" }], count), 3);
  }),

  hot_row: linear(16, async (clients, tools) => {
    const [card] = (await found(tools)).cards;
    const writes = [{ name: "vote", args: { card, amount: 1 } }];
    const vote = async (client) => {
      for (let first = 1; first <= 10; first++)
        await json(await post(tools, "mutate", { client: `${client}`, first, writes }));
    };
    const time = await timed(() => Promise.all(times(clients, vote)));
    expect((await tools.sql("SELECT votes FROM cards WHERE id = $1", card))[0].votes, 10 * clients);
    return time;
  }),

  asking_load: linear(100, async (topics, tools) => {
    const { org } = await filled(tools, "memos", 5 * topics, { desk: `n % ${topics}` });
    return typical(() => subscribe(tools, ofOrg("memos", org), 5 * topics), 3);
  }),

  asking_new_topic: linear(100, async (subscribers, tools) => {
    const { org } = await filled(tools, "memos", 1, { desk: 0 });
    const streams = await colleagues(tools, org, subscribers, ofOrg("memos", org), 1);
    return toStreams(tools, streams, "INSERT INTO memos (org_id, desk) VALUES ($1, random() * 1e9)", org);
  }),

  asking_known_topic: linear(100, async (subscribers, tools) => {
    const { org, ids } = await filled(tools, "memos", 1, { desk: 0 });
    const streams = await colleagues(tools, org, subscribers, ofOrg("memos", org), 1);
    return toStreams(tools, streams, "UPDATE memos SET body = random() WHERE id = $1", ids[0]);
  }),

  include_insert_to_many: linear(100, async (subscribers, tools) => {
    const { org, board, lists } = await found(tools, 5, 20);
    return toStreams(tools, await colleagues(tools, org, subscribers, stepsOf(board), 105), NEW_CARD, lists[0]);
  }),

  insert_in_large_include: constant(1000, async (count, tools) => {
    const { board, lists } = await found(tools, count / 50, 50);
    return toStreams(tools, [await subscribe(tools, stepsOf(board), count + count / 50)], NEW_CARD, lists[0]);
  }),

  move_in_large_include: constant(1000, async (count, tools) => {
    const { org, board, lists } = await found(tools, count / 50, 50);
    const [{ id }] = await tools.sql("INSERT INTO boards (org_id) VALUES ($1) RETURNING id", org);
    const next = await subscribe(tools, stepsOf(board), count + count / 50);
    const move = "UPDATE lists SET board_id = CASE board_id WHEN $1 THEN $2::uuid ELSE $1 END WHERE id = $3";
    return toStreams(tools, [next], move, board, id, lists[0]);
  }),

  new_parent_of_unfiltered_query: constant(1000, async (count, tools) => {
    const { lists, cards } = await found(tools, count / 50, 50);
    await tools.sql("INSERT INTO remarks (card_id) SELECT unnest($1::uuid[])", cards);
    const insert = `WITH card AS (${NEW_CARD} RETURNING id) INSERT INTO remarks (card_id) TABLE card`;
    return toStreams(tools, [await subscribe(tools, [{ name: "my_remarks" }], count)], insert, lists[0]);
  }),

  fetch: linear(1000, async (count, tools) => {
    const [list] = (await found(tools, 1, count)).lists;
    return typical(
      async () =>
        expect((await json(await post(tools, "fetch", { name: "titles", args: { list } }))).rows.length, count),
      3,
    );
  }),

  small_tenant: constant(1000, async (tenants, tools) => {
    const { lists } = await amongTenants(tools, tenants);
    return typical(() => subscribe(tools, [{ name: "my_boards" }, ...cardsIn(lists)], 4));
  }),
};
