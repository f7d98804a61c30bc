import type { FailedWrite, WriteList } from "../../api/client.js";
import type { Synced } from "../../api/states.js";
import type { Core, Untyped } from "../../core/internals.js";
import { bind, bindValues, type Call } from "../../schema/call.js";
import type { Query } from "../../schema/schema.js";
import { hex } from "../../values/text.js";
import { identical } from "../../values/type.js";
import type { Edits } from "./edits.js";

/** The name of the write that carries an edit. */
export const WRITE = "ship:text";

/** What the generator says of a column of `ship.collab`. */
export interface Column {
  readonly name: string;
  readonly edits: Query;
  /** The edits from a version on. Those that are folded have blanks for their text, and no marks. */
  readonly from: Query;
}

/** What connects one document to the client: its rows, and its writes in the queue. */
export class Binding {
  readonly core: Core;
  readonly db: Untyped;
  readonly column: Column;
  readonly call: Call;
  readonly key: unknown;
  readonly keyJson: string;
  /** Begins the id of each edit that is made here. */
  readonly author: string;
  #made = 0;
  #failed: { readonly list: WriteList; readonly own: FailedWrite[] } | undefined;

  constructor(core: Core, db: Untyped, column: Column, key: unknown) {
    this.core = core;
    this.db = db;
    this.column = column;
    this.call = bind(`${column.name}_edits_of`, column.edits.params, { row_id: key });
    this.key = this.call.args.row_id;
    this.keyJson = bindValues("", column.edits.params, this.call.args)[1].slice('{"row_id":'.length, -1);
    this.author = `${hex(core.host.randomBytes(8))}-`;
  }

  newId(): string {
    return this.author + (++this.#made).toString(36);
  }

  isFor(column: unknown, key: unknown): boolean {
    return column === this.column.name && identical(key, this.key);
  }

  /** Some of a document's edits do not make a text. */
  edits(): Synced<Edits> {
    const edits = this.core.activeQueries.get(this.call) as Synced<unknown> as Synced<Edits>;
    if (!("partial" in edits && edits.partial)) return edits;
    return "failure" in edits ? { state: "failure", failure: edits.failure } : { state: "loading" };
  }

  isQueued(id: string): boolean {
    const queued = this.core.session?.role.queued() ?? this.db.writes.get().queued;
    return queued.findLast(({ name, args }) => name === WRITE && args.id === id) !== undefined;
  }

  /** The same array for as long as it has the same writes. */
  failed(): readonly FailedWrite[] {
    const list = this.db.writes.get();
    if (this.#failed?.list !== list) {
      const own = ([...list.failed, ...list.dead] as FailedWrite[]).filter(
        ({ name, args }) => name === WRITE && this.isFor(args.document, args.key),
      );
      const before = this.#failed?.own;
      this.#failed = {
        list,
        own: String(before?.map(({ id }) => id)) === String(own.map(({ id }) => id)) && before ? before : own,
      };
    }
    return this.#failed.own;
  }
}
