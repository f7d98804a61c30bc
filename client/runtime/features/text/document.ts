import { looksSame } from "../../api/live.js";
import type { Synced } from "../../api/states.js";
import type { Row } from "../../schema/schema.js";
import type { Room } from "../presence/api.js";
import type { Cursor, Splice, TextState } from "./api.js";
import type { Binding } from "./binding.js";
import { Content } from "./content.js";
import { Cursors } from "./cursors.js";
import { difference } from "./difference.js";
import type { EditBuffer } from "./edit-buffer.js";
import { EditSync } from "./edit-sync.js";
import { after, documentOf, type Edits, headOf, opIn } from "./edits.js";
import { blank, compose, composeAll, endOf, filled, fromJson, inverted, type Op, opOf, remove } from "./op.js";
import type { SketchStore, StoredSketch } from "./sketch-store.js";
import { runEnds } from "./typing.js";
import { TextUndo } from "./undo.js";

/** One row's text in this tab: what Postgres has ordered, under what the user has typed since, in any tab. */
export class Document {
  readonly binding: Binding;
  readonly content = new Content();
  readonly cursors: Cursors;
  readonly watchers = new Set<(splice: Splice) => void>();
  value: Synced<TextState> = { state: "idle" };
  /** How many of the app's subscribers it has. */
  readers = 0;
  readonly #store: () => SketchStore | undefined;
  readonly #undo: TextUndo;
  /** That of the sketch whose document `content` is. There is none until the rows are here. */
  #own: EditSync | undefined;
  /** Those that only finish their work: one that is lost, or that could not be shown yet. */
  #others: EditSync[] = [];
  #edits: Edits = [];
  /** What the last `TextState` was made of. */
  #shown: { readonly inputs: readonly unknown[]; readonly data: TextState } | undefined;
  #version = 0;
  #isRefused = false;
  readonly #tell = (splice: Splice) => {
    for (const watcher of this.watchers) watcher(splice);
  };

  /** `store` gives nothing while nobody is signed in. */
  constructor(binding: Binding, room: Room<Row>, store: () => SketchStore | undefined) {
    this.binding = binding;
    this.cursors = new Cursors(room, binding.author);
    this.#store = store;
    this.#undo = new TextUndo(binding.core, (op) => this.#write(op));
  }

  get isLoaded(): boolean {
    return this.#own !== undefined && !this.#isRefused;
  }

  get hasWork(): boolean {
    return this.#sketches.length > 0 || this.#syncs.some(({ isDone }) => !isDone);
  }

  get isUndoable(): boolean {
    return this.#undo.hasSteps;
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

  /** Forgets its text. Resolves once what is unsent is on disk, where it stays. */
  stop(): Promise<unknown> {
    const saves = this.#syncs.map((sync) => sync.stop());
    this.#own = undefined;
    this.#others = [];
    this.#edits = [];
    this.cursors.select();
    this.#replace([]);
    this.value = { state: "idle" };
    return Promise.all(saves);
  }

  get #syncs(): EditSync[] {
    return this.#own ? [this.#own, ...this.#others] : this.#others;
  }

  get #sketches(): StoredSketch[] {
    return this.#store()?.sketches.filter(({ column, key }) => this.binding.isFor(column, key)) ?? [];
  }

  #take(edits: Edits, isCurrent: boolean): void {
    const store = this.#store();
    if (!store) return;
    const begin = () => new EditSync(this.binding, store, headOf(edits));
    this.#edits = edits;
    this.#own?.catchUp(edits, isCurrent, (op, isOutline) => this.#show(isOutline ? this.#filled(op) : op));
    if (!this.#own || this.#own.isLost) {
      this.#others = this.#syncs;
      this.#own = begin();
      this.#replace(documentOf(edits));
      this.#own.catchUp(edits, isCurrent);
    }
    this.#renewOthers(store);
    for (const other of this.#others) other.catchUp(edits, isCurrent);
    const ready = this.#others.filter(({ isCaughtUp, local }) => isCaughtUp && !local.hasUnstored);
    const own = this.#own;
    const newer = own.isOutdated && (ready.find(({ id }) => id === own.id) ?? (own.isAbandoned && begin()));
    if (newer) this.#switchTo(newer);
    const isFree = (!!newer || own.isCaughtUp) && !this.#own.local.hasStored;
    const shared = isFree && ready.find(({ local }) => local.hasStored);
    if (shared) this.#switchTo(shared);
    this.cursors.tell(this.#own.local);
    if (isCurrent) for (const sync of this.#syncs) sync.proceed(edits);
  }

  /** Leaves one sync that is up to date for each stored sketch. */
  #renewOthers(store: SketchStore): void {
    this.#others = this.#others.filter((other) => {
      if (other.isOutdated) other.fork();
      if (other.isDone) void other.stop();
      return !other.isDone;
    });
    for (const sketch of this.#sketches) {
      if (this.#syncs.some(({ id, isOutdated }) => id === sketch.id && !isOutdated)) continue;
      this.#others.push(new EditSync(this.binding, store, sketch));
    }
  }

  /** Shows the document of a sketch that has caught up, and moves what this tab has not stored onto that. */
  #switchTo(next: EditSync): void {
    const own = this.#own as EditSync;
    const isKnown = !own.local.hasStored && own.local.base.id === next.local.base.id;
    const op = next.takeOver(own, isKnown ? next.local.storedOp : this.#outline(own.local, next.local));
    this.#others = this.#syncs.filter((sync) => sync !== next);
    if (own.isOutdated) own.fork();
    this.#own = next;
    if (op.length || !isKnown) this.#show(isKnown ? op : this.#filled(op));
  }

  /** Of the change from what one buffer has stored to what the other has. */
  #outline(from: EditBuffer, to: EditBuffer): Op {
    const before = composeAll([this.content.slice(0, this.content.length), inverted(from.pending), from.storedOp]);
    const [now, unseen] = [this.#documentWith(to), after(this.#edits, from.base)];
    const rough =
      typeof unseen === "string"
        ? [blank(endOf(now)), remove(endOf(before))]
        : composeAll([inverted(from.storedOp), ...unseen.map(opIn), to.storedOp]);
    return difference(rough, before, now, runEnds(to.stored.typed));
  }

  /** The op to the document that this tab's buffer has now. */
  #filled(outline: Op): Op {
    const now = this.#documentWith((this.#own as EditSync).local);
    return filled(outline, this.content.slice(0, this.content.length), now);
  }

  #documentWith(local: EditBuffer): Op {
    return compose(documentOf(this.#edits), local.pending);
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
    const [writes, is_saved] = [this.binding.failed(), this.#syncs.every(({ local }) => local.isIdle)];
    const inputs = [this.#version, is_saved, writes, this.cursors.room.get()];
    if (!this.#shown?.inputs.every((input, at) => input === inputs[at])) {
      const typed = (op: unknown) => fromJson(op as never).reduce((all, { text }) => all + text, "");
      const failed = writes.map(({ id, args, failure }) => ({ id, text: typed(args.op), failure }));
      this.#shown = { inputs, data: { length: this.content.length, is_saved, failed } };
    }
    return this.#shown.data;
  }
}
