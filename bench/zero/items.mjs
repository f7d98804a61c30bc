// The benchmark's query and mutation, as Zero declares them.
import * as zero from "@rocicorp/zero";

const texts = Object.fromEntries(
  ["id", "project_id", "title", "status", "sort_key"].map((name) => [name, zero.string()]),
);
const items = zero
  .table("items")
  .columns({ ...texts, qty: zero.number() })
  .primaryKey("id");
export const schema = zero.createSchema({ tables: [items] });

const tables = zero.createBuilder(schema);
export const queries = zero.defineQueries({
  items: zero.defineQuery(({ args }) => tables.items.where("project_id", args)),
});
export const mutators = zero.defineMutators({
  rename: zero.defineMutator(({ tx, args }) => tx.mutate.items.update(args)),
});
