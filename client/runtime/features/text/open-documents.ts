// `db.text`: the documents that are open in one client, or that have edits to finish or to undo.

import type { Core, Untyped } from "../../core/internals.js";
import type { Session } from "../../session/session.js";
import { isSameOwner } from "../../transport/credentials.js";
import { integer } from "../../values/numbers.js";
import { text } from "../../values/text.js";
import { rooms } from "../presence/room.js";
import type { TextDocument } from "./api.js";
import { Binding, type Column } from "./binding.js";
import { Document } from "./document.js";
import { handle } from "./handle.js";
import { type Disk, diskOf } from "./sketch-disks.js";
import { SketchStore } from "./sketch-store.js";

const CURSOR = { author: text, rev: integer, anchor: integer, head: integer };

/** How many documents stay open, after their last subscriber has left, so that their typing can be undone. */
const MAX_KEPT_FOR_UNDO = 10;

const openIn = new WeakMap<Core, OpenDocuments>();

/** The documents of one column, by the key of their row. */
export function documents(core: Core, db: Untyped, column: Column): (key: unknown) => TextDocument {
  const open = openIn.get(core) ?? new OpenDocuments(core, db);
  openIn.set(core, open);
  open.columns.set(column.name, [column, rooms(core, `${column.name}_room`, column.edits.params, CURSOR)]);
  return (key) => open.handle(new Binding(core, db, column, key));
}

class OpenDocuments {
  readonly columns = new Map<string, readonly [Column, ReturnType<typeof rooms>]>();
  readonly #core: Core;
  readonly #db: Untyped;
  /** By the JSON of the call for their edits, each with what lets go of that. The last was left most lately. */
  readonly #open = new Map<string, readonly [Document, () => void]>();
  #store: SketchStore | undefined;
  #disk: Disk | undefined;
  #wasLive = false;

  constructor(core: Core, db: Untyped) {
    this.#core = core;
    this.#db = db;
    core.observers.add({
      started: (session) => this.#start(session),
      stopped: () => void this.#stop(),
      waiting: (isTaken) => this.#store?.waiting(isTaken),
    });
    core.closers.add(() => this.#stop());
    // It is the first subscriber, so the app's see documents that are up to date.
    core.publisher.readable(() => this.#refresh()).subscribe(() => {});
  }

  handle(binding: Binding): TextDocument {
    const find = () => this.#open.get(binding.call.json)?.[0];
    const made = handle(this.#core, find, () => {
      this.#core.assertOpen();
      const document = this.#document(binding);
      const leaveRoom = document.cursors.room.subscribe(() => {});
      document.readers++;
      this.#importOld();
      document.refresh();
      return () => {
        leaveRoom();
        if (!--document.readers) document.select();
        const [{ json }, entry] = [binding.call, this.#open.get(binding.call.json)];
        if (entry && this.#open.delete(json)) this.#open.set(json, entry);
        // A component that is mounted twice subscribes again at once.
        void Promise.resolve().then(() => this.#core.publisher.publish());
      };
    });
    this.#core.calls.set(made, binding.call);
    return made;
  }

  #document(binding: Binding): Document {
    const { call, column } = binding;
    let [document] = this.#open.get(call.json) ?? [];
    if (!document) {
      const [, room] = this.columns.get(column.name) as [Column, ReturnType<typeof rooms>];
      document = new Document(binding, room(call.args), () => this.#store);
      this.#open.set(call.json, [document, this.#core.activeQueries.retain(call)]);
    }
    return document;
  }

  #refresh(): void {
    const isLive = this.#core.session?.role.connection.state === "live";
    if (isLive && !this.#wasLive) {
      this.#importOld();
      // The session tells of a token that fails.
      this.#acceptMore().catch(() => {});
    }
    this.#wasLive = isLive;
    let kept = 0;
    for (const [json, [document, release]] of [...this.#open].reverse()) {
      document.refresh();
      if (document.readers || (document.isUndoable && kept++ < MAX_KEPT_FOR_UNDO) || document.hasWork) continue;
      this.#open.delete(json);
      void document.stop();
      release();
    }
  }

  #start({ store, cache }: Session): void {
    this.#disk = diskOf(store);
    this.#store = new SketchStore(this.#core.host, this.#disk, cache.claims, () => this.#openDue());
    this.#importOld();
  }

  /** A token also knows what it may send from a time when the database read other claims. */
  async #acceptMore(): Promise<void> {
    const [store, { session, credentials }] = [this.#store, this.#core];
    const identity = await credentials.get();
    if (!store || !session || !identity.accepts || !isSameOwner(identity, session.cache)) return;
    store.accepts = identity.accepts;
    this.#openDue();
  }

  #openDue(): void {
    for (const sketch of this.#store?.sketches ?? []) {
      // It may be that of a tab with other code.
      const [column] = this.columns.get(sketch.column) ?? [];
      if (column && this.#store?.isDue(sketch)) this.#document(new Binding(this.#core, this.#db, column, sketch.key));
    }
    this.#core.publisher.publish();
  }

  #importOld(): void {
    const store = this.#store;
    if (store) this.#disk?.importFormat1?.((id, sketch) => store.import(id, sketch)).catch(this.#core.host.report);
  }

  #stop(): Promise<void> | undefined {
    const store = this.#store;
    this.#store = undefined;
    const saves = Array.from(this.#open.values(), ([document]) => document.stop());
    return store?.close(saves);
  }
}
