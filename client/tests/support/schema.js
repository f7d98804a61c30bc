// A schema in the form that the generator writes.

import { includes } from "../../compiled/runtime/features/includes.js";
import { fetched, server } from "../../compiled/runtime/features/server-calls.js";
import * as sql from "../../compiled/runtime/values/sql.js";

const status = sql.enumeration(["open", "blocked", "done"]);
const items = { columns: { id: sql.integer, title: sql.varchar(20), status, count: sql.integer }, key: ["id"] };
const id = { type: sql.integer };
const update = (args, change) => [{ verb: "update", table: items, key: [args.id], ...change }];
const mutation = (kind, params, ops, checks = []) => ({
  kind,
  contract: "first",
  params,
  checks,
  ops: ({ args }) => ops(args),
});

export const COLUMNS = Object.keys(items.columns);

const all_items = { params: {}, table: items, where: () => true, order: [{ column: "title" }, { column: "id" }] };

export const schema = {
  tables: { items },
  queries: {
    all_items,
    chained: {
      ...all_items,
      includes: includes(items, [{ path: "count", name: "count", on: [["count", "id"]], query: all_items }]),
    },
    items_in: {
      params: { status: { type: status } },
      table: items,
      where: (row, { args }) => sql.eq(sql.text, row.status, args.status),
      order: [{ column: "count", descending: true }, { column: "id" }],
    },
  },
  mutations: {
    add: mutation("accepted", { id, title: { type: sql.text } }, (args) => [
      { verb: "insert", table: items, set: { id: args.id, title: args.title, status: "open", count: 0 } },
    ]),
    rename: mutation(
      "accepted",
      { id, title: { type: sql.text } },
      (args) => update(args, { set: { title: args.title } }),
      [{ constraint: "items_title_check", holds: ({ args }) => sql.ne(sql.text, args.title, "") }],
    ),
    move: mutation("accepted", { id, status: { type: status } }, (args) =>
      update(args, { set: { status: args.status } }),
    ),
    restock: mutation("accepted", { id, by: { type: sql.integer, default: 1 } }, (args) =>
      update(args, { add: { count: args.by } }),
    ),
    refit: mutation("accepted", { id }, (args) => update(args, { set: { title: "New" }, add: { count: 1 } })),
    close: mutation("request", { id }, (args) => update(args, { set: { status: "done" }, subtract: { count: 1 } })),
    remove: mutation("request", { id }, (args) => [{ verb: "delete", table: items, key: [args.id] }]),
    note: { ...mutation("accepted", { text: { type: sql.text } }, () => []), undo: "none" },
    block: {
      ...mutation("accepted", { id, status: { type: status, default: "blocked" } }, (args) =>
        update(args, { set: { status: args.status } }),
      ),
      undo: { by: "refit" },
    },
    sign: { ...mutation("accepted", { id }, (args) => update(args, { set: { title: "Signed" } })), onlineOnly: true },
    recount: server({ params: {}, columns: [["total", sql.bigint]], scalar: true }),
  },
  fetches: { titles: fetched({ params: {}, columns: [["title", sql.text]], many: true }) },
  patches: {},
};
