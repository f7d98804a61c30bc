import { looksSame } from "../../api/live.js";
import type { Synced } from "../../api/states.js";
import type { Row } from "../../schema/schema.js";
import type { Room } from "../presence/api.js";
import type { Cursor, Splice, TextState } from "./api.js";
import type { Binding } from "./binding.js";
import { Content } from "./content.js";
import { Cursors } from "./cursors.js";
import { EditBuffer, type UnsentEdits } from "./edit-buffer.js";
import { EditSync } from "./edit-sync.js";
import { documentOf, type Edits, headOf } from "./edits.js";
import { compose, filled, fromJson, type Op, opOf, remove } from "./op.js";
import { TextUndo } from "./undo.js";
import type { Slot } from "./unsent-store.js";

/** One row's text in this tab: what Postgres has ordered, under what has been typed here since. */
export class Document {
  readonly binding: Binding;
  readonly content = new Content();
  readonly cursors: Cursors;
  readonly watchers = new Set<(splice: Splice) => void>();
  value: Synced<TextState> = { state: "idle" };
  /** How many of the app's subscribers it has. */
  readers = 0;
  readonly #newSlot: () => Slot | undefined;
  readonly #undo: TextUndo;
  /** That of the buffer whose document `content` is. There is none until the rows are here. */
  #own: EditSync | undefined;
  /** Those that only finish their work: a closed tab's, or one that is lost. */
  #others: EditSync[] = [];
  #edits: Edits = [];
  /** What the last `TextState` was made of. */
  #shown: { readonly inputs: readonly unknown[]; readonly data: TextState } | undefined;
  #version = 0;
  #isRefused = false;
  readonly #tell = (splice: Splice) => {
    for (const watcher of this.watchers) watcher(splice);
  };

  /** `newSlot` gives nothing while nobody is signed in. */
  constructor(binding: Binding, room: Room<Row>, newSlot: () => Slot | undefined) {
    this.binding = binding;
    this.cursors = new Cursors(room, binding.author);
    this.#newSlot = newSlot;
    this.#undo = new TextUndo(binding.core, (op) => this.#write(op));
  }

  get isLoaded(): boolean {
    return this.#own !== undefined && !this.#isRefused;
  }

  get hasWork(): boolean {
    return this.#others.length > 0 || this.#own?.local.isIdle === false;
  }

  edit(op: Op): void {
    if (op.length) this.#undo.add(this.#write(op));
    this.binding.core.publisher.publishWrite();
  }

  select(selection?: readonly [number, number]): void {
    this.cursors.select(selection);
    if (this.#own) this.cursors.tell(this.#own.local);
  }

  others(): Cursor[] {
    const { content } = this;
    const list = this.#own ? this.cursors.list(this.#edits, this.#own.local) : [];
    return list.map(({ id, user, anchor, head }) => ({
      id,
      user,
      anchor: content.offsetOf(anchor),
      head: content.offsetOf(head),
    }));
  }

  adopt(unsent: UnsentEdits, slot: Slot): void {
    this.#others.push(new EditSync(this.binding, new EditBuffer(unsent), slot));
  }

  /** Brings all up to date with the client's rows and queue. It is called at each publication. */
  refresh(): Synced<TextState> {
    const synced = this.binding.edits();
    const isRefused = synced.state === "failure" && synced.failure.code === "query_refused";
    this.#isRefused = isRefused;
    if ("data" in synced || isRefused)
      this.#take("data" in synced ? synced.data : [], isRefused || synced.state === "success");
    const value =
      "data" in synced ? (this.#own ? { ...synced, data: this.#state() } : ({ state: "loading" } as const)) : synced;
    if (!looksSame(this.value, value)) this.value = value;
    return this.value;
  }

  /** Forgets its text. What is unsent stays on disk. */
  stop(): void {
    for (const sync of [this.#own, ...this.#others.splice(0)]) sync?.stop();
    this.#own = undefined;
    this.#edits = [];
    this.cursors.select();
    this.#replace([]);
    this.value = { state: "idle" };
  }

  #take(edits: Edits, isCurrent: boolean): void {
    this.#edits = edits;
    let own = this.#own;
    const isCaughtUp = own?.catchUp(edits, isCurrent, (op, isOutline) => this.#show(isOutline ? this.#filled(op) : op));
    if (own && isCaughtUp && isCurrent) own.proceed(edits);
    if (!own || own.isLost) own = this.#startOver(edits);
    if (own && isCaughtUp) this.cursors.tell(own.local);
    for (const other of this.#others) {
      const hasAll = !other.isLost && other.catchUp(edits, isCurrent);
      if (hasAll && own?.local.isIdle && own.local.base.rev === other.local.base.rev && !other.local.isIdle) {
        own.stop();
        own = this.#own = other;
        this.#show(other.local.pending);
      }
      if (isCurrent && (hasAll || other.isLost)) other.proceed(edits);
      if (other !== own && other.local.isIdle) other.stop();
    }
    if (this.#others.length) this.#others = this.#others.filter((other) => other !== own && !other.isStopped);
  }

  #startOver(edits: Edits): EditSync | undefined {
    if (this.#own) this.#others.push(this.#own);
    const slot = this.#newSlot();
    this.#own =
      slot && new EditSync(this.binding, new EditBuffer({ base: headOf(edits), flight: undefined, buffer: [] }), slot);
    if (slot) this.#replace(documentOf(edits));
    return this.#own;
  }

  /** The op to the document that this tab's buffer has now. */
  #filled(outline: Op): Op {
    const now = compose(documentOf(this.#edits), this.#own?.local.pending ?? []);
    return filled(outline, this.content.slice(0, this.content.length), now);
  }

  #replace(document: Op): void {
    this.#undo.clear();
    this.#show(compose(opOf([remove(this.content.size)]), document));
  }

  #show(op: Op): void {
    this.#apply(op, false);
    this.#undo.follow(op);
  }

  #write(op: Op): Op {
    if (op.length) this.#own?.write(op);
    return this.#apply(op, true);
  }

  #apply(op: Op, isOwn: boolean): Op {
    this.#version++;
    this.cursors.follow(op, isOwn);
    return this.content.apply(op, this.watchers.size ? this.#tell : undefined);
  }

  #state(): TextState {
    const [writes, is_saved] = [this.binding.failed(), !this.hasWork];
    const inputs = [this.#version, is_saved, writes, this.cursors.room.get()];
    if (!this.#shown?.inputs.every((input, at) => input === inputs[at])) {
      const typed = (op: unknown) => fromJson(op as never).reduce((all, { text }) => all + text, "");
      const failed = writes.map(({ id, args, failure }) => ({ id, text: typed(args.op), failure }));
      this.#shown = { inputs, data: { length: this.content.length, is_saved, failed } };
    }
    return this.#shown.data;
  }
}
