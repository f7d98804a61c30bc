import type { Live } from "../../api/live.js";
import type { Failure } from "../../api/states.js";

/** A name is up to 32 lower-case letters, digits and underscores. A string has at most 4,096 bytes. */
export type Marks = Readonly<Record<string, true | string>>;

/** Null takes a mark off. */
export type MarkChanges = Readonly<Record<string, true | string | null>>;

/** A row that the text refers to. It stands there as one character, U+FFFC. */
export interface Reference {
  readonly table: string;
  readonly key: string;
}

export interface Run {
  readonly text: string;
  readonly marks: Marks;
  readonly reference?: Reference;
}

/** The text from `from` to `to` has been replaced by, or marked anew as, `length` units. */
export interface Splice {
  readonly from: number;
  readonly to: number;
  readonly length: number;
}

export interface Cursor {
  /** Tells apart the tabs and devices of one user. */
  readonly id: string;
  readonly user: string;
  readonly anchor: number;
  readonly head: number;
}

/** It is another object whenever the text, its marks or the others' cursors change. */
export interface TextState {
  readonly length: number;
  /** Postgres has all that was typed here. */
  readonly is_saved: boolean;
  /** What Postgres has refused. Each is in `db.writes` under its `id`, until it is dismissed. */
  readonly failed: readonly { readonly id: number; readonly text: string; readonly failure: Failure }[];
}

/** One row's collaborative text. Positions count UTF-16 units, as a string's do. It has text while it is subscribed to. */
export interface TextDocument extends Live<TextState> {
  text(from?: number, to?: number): string;
  runs(from?: number, to?: number): Run[];
  /** Whether an edit may begin or end there: it is in the text, and not inside a surrogate pair. */
  isBoundary(offset: number): boolean;
  replace(from: number, to: number, text: string, marks?: Marks): void;
  mark(from: number, to: number, changes: MarkChanges): void;
  /** Inserts a reference. */
  refer(at: number, reference: Reference): void;
  /** Shows the others this selection, which then follows the text. With no arguments, shows none. */
  select(anchor?: number, head?: number): void;
  cursors(): Cursor[];
  /** Tells of each change as it is made, before any subscriber hears. `listener` must not edit. */
  watch(listener: (splice: Splice) => void): () => void;
}
