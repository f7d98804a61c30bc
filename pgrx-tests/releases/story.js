// What the maker of a release's fixture and the test that opens it share.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { chromium, generateClient, ROOT, tokenFor } from "../harness/index.js";
import { Line } from "../harness/line.js";

export const FOLDER = join(ROOT, "pgrx-tests/releases");

/** The same as `id` in the schema. */
export const id = (word) =>
  createHash("md5")
    .update(word)
    .digest("hex")
    .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");

/** The writes of a client that has acknowledged none: one is refused, and one returns a value. */
export const UNACKNOWLEDGED = [
  { name: "restock", args: { part: "screws", amount: 7 }, id: "by a client" },
  { name: "rename_item", args: { item: id("gate"), new_title: "Not hers" } },
  { name: "log_call", args: { contact: 3, number: "555-0103" } },
];

export const runAs = (database, user, text, values) =>
  database.as(user, async (client) => Object.values((await client.query(text, values)).rows[0] ?? {})[0]);

const changes = (table, key) =>
  `SELECT at, user_id, mutation, action, field, old_state, old_value, new_state, new_value FROM ship.changes('${table}', ${key})`;

const READINGS = [
  ..."members projects items stock contacts samples items_properties items_values"
    .split(" ")
    .map((name) => `TABLE ${name}`),
  "SELECT name::text, columns, members, via, owner, token, public, writable, server_fills, soft_delete FROM ship.tables",
  "SELECT name, kind, undo, contract_hash FROM ship.mutations",
  "SELECT name FROM ship.queries WHERE name !~ '^items_notes'",
  ..."depends migrations presences trees property_bags templates collabs histories pii_columns retentions legal_holds"
    .split(" ")
    .map((view) => `SELECT count(*) FROM ship.${view}`),
  "SELECT id, ship.plain_text('items', 'notes', id) FROM items",
  changes("items", "id('door')"),
  changes("samples", 1),
  ...[1, 2, 3].map((contact) => changes("contacts", contact)),
];

/** All that SQL tells of the database, as the rows of each query. */
export async function readings(database, queries = READINGS) {
  const [all, session] = [{}, await database.session()];
  await session.sql("SET TimeZone = 'UTC'");
  for (const query of queries) {
    all[query] = (await session.sql(`SELECT to_json(found)::text AS row FROM (${query}) found`))
      .map(({ row }) => row)
      .sort();
  }
  return all;
}

/** A page of the fanout's origin with the generated client. `connect()` makes its globals `db`, `stock` and `note`. */
export async function device(t, database, fanout) {
  const [{ folder }, { browser, errors }] = [await generateClient(database), await chromium(t)];
  const [line, page] = [await Line.start(t, fanout.url), await browser.newPage()];
  page.on("pageerror", (error) => errors.push(error));
  await page.route("**/blank", (route) => route.fulfill({ contentType: "text/html", body: "" }));
  await page.route("**/indexeddb.js", (route) => route.fulfill({ path: join(FOLDER, "indexeddb.js") }));
  await page.route("**/sync/**", (route) =>
    route.fulfill({ path: join(folder, route.request().url().split("/sync/")[1]) }),
  );
  await page.goto(`${line.url}/blank`);
  const connect = () =>
    page.evaluate(
      async ([token, item]) => {
        const letters = [];
        const { connect } = await import("/sync/index.js");
        const db = connect({ url: "/", token: () => token, onDeadLetter: (letter) => letters.push(letter) });
        const [stock, note] = [db.query.my_stock(), db.text.items.notes(item)];
        for (const query of [stock, note, db.query.my_items()]) query.subscribe(() => {});
        Object.assign(globalThis, { db, stock, note, letters });
      },
      [tokenFor("ana"), id("latch")],
    );
  return { page, line, connect, errors };
}
