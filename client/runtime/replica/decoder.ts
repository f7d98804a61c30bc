import type { Cell } from "../protocol/messages.js";
import type { Cells, Layout } from "../protocol/wire.js";
import { identifier, type Row, type RowId, type Table } from "../schema/schema.js";

/** Reads rows by the server's layout, which may have columns that this client has never heard of. */
export interface Decoder {
  readonly layout: Layout;
  readonly row: (cells: Cells) => Row;
  readonly id: (row: Row) => RowId;
  readonly idOfKey: (key: Cells) => RowId;
}

/** Throws if the layout lacks something that the client was generated with. */
export function decoder(table: Table, layout: Layout): Decoder {
  const keyColumns = layout.key.map((at) => layout.columns[at] as string);
  if (keyColumns.length !== table.key.length || keyColumns.some((column) => !table.key.includes(column))) {
    throw new Error("the primary key has changed");
  }
  const id = identifier(table);
  const key = reader(table, table.key, keyColumns);
  const row = reader(table, Object.keys(table.columns), layout.columns);
  return { layout, row, id, idOfKey: (cells) => id(key(cells)) };
}

function reader(table: Table, wanted: readonly string[], sent: readonly string[]): (cells: Cells) => Row {
  const fields = wanted.map((name) => {
    const at = sent.indexOf(name);
    if (at < 0) throw new Error(`column "${name}" no longer syncs`);
    return { name, at, read: table.columns[name]?.read };
  });
  // Copies of one object share a shape, and already own a column that is named `__proto__`.
  const blank: Row = JSON.parse(JSON.stringify(Object.fromEntries(wanted.map((name) => [name, null]))));
  return (cells) => {
    const row = { ...blank };
    for (const { name, at, read } of fields) {
      const cell = cells[at] as Cell;
      row[name] = read && cell !== null ? read(cell) : cell;
    }
    return row;
  };
}
