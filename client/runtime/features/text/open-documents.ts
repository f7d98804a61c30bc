// `db.text`: the documents that are open in one client, or that have edits to finish.

import type { Core, Untyped } from "../../core/internals.js";
import type { Session } from "../../session/session.js";
import { integer } from "../../values/numbers.js";
import { text } from "../../values/text.js";
import { rooms } from "../presence/room.js";
import type { TextDocument } from "./api.js";
import { Binding, type Column } from "./binding.js";
import { Document } from "./document.js";
import { handle } from "./handle.js";
import { UnsentStore } from "./unsent-store.js";

const CURSOR = { author: text, rev: integer, anchor: integer, head: integer };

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
  /** By the JSON of the call for their edits, each with what lets go of that. */
  readonly #open = new Map<string, readonly [Document, () => void]>();
  #unsentStore: UnsentStore | undefined;
  #wasLive = false;

  constructor(core: Core, db: Untyped) {
    this.#core = core;
    this.#db = db;
    core.observers.add({ started: (session) => this.#start(session), stopped: () => void this.#stop() });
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
      void this.#unsentStore?.lookForOrphans();
      document.refresh();
      return () => {
        leaveRoom();
        if (!--document.readers) document.select();
        // Mounting a component twice should not cost its undo stack.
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
      document = new Document(binding, room(call.args), () => this.#unsentStore?.newSlot());
      this.#open.set(call.json, [document, this.#core.activeQueries.retain(call)]);
    }
    return document;
  }

  #refresh(): void {
    const isLive = this.#core.session?.role.connection.state === "live";
    if (isLive && !this.#wasLive) void this.#unsentStore?.lookForOrphans();
    this.#wasLive = isLive;
    for (const [json, [document, release]] of this.#open) {
      document.refresh();
      if (document.readers || document.hasWork) continue;
      this.#open.delete(json);
      document.stop();
      release();
    }
  }

  #start({ store }: Session): void {
    const unsentStore: UnsentStore = new UnsentStore(this.#core.host, store, (unsent, slot) => {
      const [column] = this.columns.get(unsent.column) ?? [];
      // It may be that of a tab with other code.
      if (!column || unsentStore !== this.#unsentStore) return slot.release();
      this.#document(new Binding(this.#core, this.#db, column, unsent.key)).adopt(unsent, slot);
      this.#core.publisher.publish();
    });
    this.#unsentStore = unsentStore;
    void unsentStore.lookForOrphans();
  }

  #stop(): Promise<void> | undefined {
    const unsentStore = this.#unsentStore;
    this.#unsentStore = undefined;
    for (const [document] of this.#open.values()) document.stop();
    return unsentStore?.close();
  }
}
