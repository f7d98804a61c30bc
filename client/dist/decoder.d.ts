import type { Cells, Layout } from "./protocol.js";
import { type Row, type RowId, type Table } from "./schema.js";
/** Reads rows by the server's layout, which may have columns that this client has never heard of. */
export interface Decoder {
    readonly layout: Layout;
    readonly row: (cells: Cells) => Row;
    readonly id: (row: Row) => RowId;
    readonly idOfKey: (key: Cells) => RowId;
}
/** Throws if the layout lacks something that the client was generated with. */
export declare function decoder(table: Table, layout: Layout): Decoder;
