import type { Schema, Table } from "../../schema/schema.js";

/** What the schema calls a table. */
export function labelOf({ tables }: Schema, table: Table): string {
  return Object.keys(tables).find((label) => tables[label] === table) as string;
}
