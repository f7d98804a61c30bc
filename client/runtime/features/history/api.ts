import type { PropertyType, PropertyValues } from "../properties/api.js";

/** The history of a table's rows. Each call asks the server, and rejects with `CallFailed` if it cannot. */
export interface RowHistory<Row, Key> {
  /** A page of one row's changes, newest first. It is empty if the row is missing, or its history is not yours. */
  changes(key: Key, options?: ChangeOptions<Row>): Promise<ChangePage<Row>>;
  /** The row as it was at a time, or null if you could not find it there. */
  asOf(key: Key, at: string | Date): Promise<PastRow<Row> | null>;
}

export interface ChangeOptions<Row> {
  /** Only the changes of this field. */
  readonly field?: keyof Row & string;
  /** From 1 to 1,000, and by default 100. */
  readonly limit?: number;
  /** The `next` of the page before. */
  readonly before?: string | null;
}

export interface ChangePage<Row> {
  readonly changes: readonly RowChange<Row>[];
  /** Null on the last page. Any other page may be short. */
  readonly next: string | null;
}

export interface RowChange<Row> {
  readonly id: string;
  /** When Postgres applied it. */
  readonly at: string;
  /** When a client made it, by that device's clock, which nothing checks. Null if it came from SQL. */
  readonly device_at: string | null;
  /** The `sub` claim of whoever made it. */
  readonly user: string | null;
  /** Null for plain SQL. */
  readonly mutation: string | null;
  /** After a `reset` any field may differ. Before the time of `expired`, nothing is known. Neither has fields. */
  readonly action: "insert" | "update" | "delete" | "reset" | "expired";
  /** An insert has no `before`, and a delete no `after`. */
  readonly fields: {
    readonly [Field in keyof Row]?: { readonly before?: Past<Row[Field]>; readonly after?: Past<Row[Field]> };
  };
  /** The values of the row's user-defined fields that changed, by the id of their property. */
  readonly properties: Readonly<Record<string, PropertyChange>>;
}

/** In a multi-select, `before` lists the options that were taken away, and `after` those that were added. */
export type PropertyChange = {
  [Type in PropertyType]: {
    readonly type: Type;
    readonly before: Past<PropertyValues[Type] | null>;
    readonly after: Past<PropertyValues[Type] | null>;
  };
}[PropertyType];

export type PastRow<Row> = { readonly [Field in keyof Row]: Past<Row[Field]> };

/** A value, or why there is none: you may not see it, it has been erased, or the log no longer has it. */
export type Past<T> =
  { readonly state: "value"; readonly value: T } | { readonly state: "redacted" | "purged" | "expired" };
