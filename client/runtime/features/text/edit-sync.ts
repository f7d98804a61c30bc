import type { Result } from "../../replica/query-cache.js";
import { bind, toCall } from "../../schema/call.js";
import type { Mutation } from "../../schema/schema.js";
import { type Binding, WRITE } from "./binding.js";
import { EditBuffer, type EditInFlight, isEmpty, nothingOn, type Version } from "./edit-buffer.js";
import { after, documentOf, type Edits, headOf, opIn } from "./edits.js";
import { composeAll, endOf, type Op, toJson } from "./op.js";
import type { SketchStore, StoredSketch } from "./sketch-store.js";
import { NO_TYPING, past } from "./typing.js";

/** What was typed cannot be taken back for want of a connection, so it waits even in a thin client. */
const MUTATION: Mutation = { kind: "request", undo: "none", onlineOnly: false, params: {}, checks: [], ops: () => [] };
/** After the disk has failed. */
const RETRY_MS = 5000;

/**
 * Takes one sketch to Postgres, through the queue of writes, and brings it everybody else's edits. Other tabs may do the
 * same. An edit is queued only once the sketch is stored with it in flight, so all tabs send it under one id.
 */
export class EditSync {
  readonly local: EditBuffer;
  /** That of the sketch. It ends the id of each of its edits. */
  id: string;
  /** Its edits can no longer be moved onto the document. */
  isLost = false;
  /** It has all the edits that `catchUp` was last given. */
  isCaughtUp = false;
  readonly #binding: Binding;
  readonly #store: SketchStore;
  /** The revision of the stored sketch that `local` goes on from. */
  #revision: number | undefined;
  /** The store's revision when another tab was first seen to have changed the sketch. */
  #outdatedAt: number | undefined;
  /** The rows have an edit of this sketch that another tab has put in flight. */
  #isOvertaken = false;
  /** Another tab has made it, and may have had later rows than this one. */
  #mayBeAhead: boolean;
  /** The edits that were folded before the buffer had them. */
  #missed: { readonly get: () => Result; readonly release: () => void } | undefined;
  #isSaveDue = false;
  #saving: Promise<unknown> | undefined;
  #isStopped = false;
  /** The last flight that is known to have been queued. */
  #queued: string | undefined;
  /** The last flight that was queued anew, and the version that it was at. */
  #retried: string | undefined;

  /** Goes on with a stored sketch, or begins a new one on a version. */
  constructor(binding: Binding, store: SketchStore, from: StoredSketch | Version) {
    const sketch = "base" in from ? from : undefined;
    this.local = new EditBuffer(sketch ?? nothingOn(from as Version));
    this.id = sketch?.id ?? store.newId();
    this.#binding = binding;
    this.#store = store;
    this.#revision = sketch?.revision;
    this.#queued = sketch?.flight?.id;
    this.#mayBeAhead = sketch !== undefined;
  }

  /** Another tab has changed the sketch, or erased it. */
  get isOutdated(): boolean {
    return !this.#saving && this.#store.find(this.id)?.revision !== this.#revision;
  }

  /** It is outdated, and it is no use to wait for the rows that the other tab had. */
  get isAbandoned(): boolean {
    if (!this.isOutdated) return false;
    this.#outdatedAt ??= this.#store.revision;
    const isLate = this.#store.isOld(this.#outdatedAt);
    if (this.#store.find(this.id)) return isLate && this.local.hasUnstored;
    return isLate || this.#isOvertaken || !this.local.hasStored;
  }

  get isDone(): boolean {
    return this.local.isIdle && !this.#saving && this.#revision === undefined;
  }

  /** The edits of one tick share an op. */
  write(op: Op): void {
    this.local.write(op);
    this.#saveSoon();
  }

  /**
   * Takes the edits that `other` has not stored. `change` leads from the document under those to this one's. Returns what
   * it does to the document with them.
   */
  takeOver({ local }: EditSync, change: Op): Op {
    const [unstored, shown] = past(local.unstored, change);
    local.reset(local.stored, NO_TYPING);
    this.local.reset(this.local.stored, unstored);
    if (this.local.hasUnstored) this.#saveSoon();
    return shown;
  }

  /** Goes on as a new sketch, with only the edits that are not stored. */
  fork(): void {
    this.local.dropStored();
    this.id = this.#store.newId();
    this.#revision = this.#outdatedAt = undefined;
    if (this.local.hasUnstored) this.#saveSoon();
  }

  /**
   * Moves the buffer past `edits`, and gives `show` what each does to its document. Of those that were folded meanwhile it
   * gives one outline, which tells only where they insert and delete.
   */
  catchUp(edits: Edits, isCurrent: boolean, show?: (op: Op, isOutline: boolean) => void): void {
    const { local } = this;
    this.isCaughtUp = false;
    if (this.#saving || this.isLost) return;
    let unseen = after(edits, local.base);
    // The answer to a new query is later than the rows of the tab that stored the sketch.
    const mustFetch = unseen === "missing" || (unseen === "unknown" && this.#mayBeAhead);
    if (mustFetch) {
      const missed = this.#fetchMissed();
      if (!isCurrent || (missed.state !== "success" && missed.state !== "failure")) return;
      const all = "data" in missed ? (missed.data as unknown as Edits) : [];
      unseen = headOf(all).rev === headOf(edits).rev ? after(all, local.base) : "unknown";
    }
    this.#stopFetching();
    if (typeof unseen === "string") {
      // Rows from the disk may only be older.
      this.isLost = isCurrent;
      return;
    }
    this.#mayBeAhead = false;
    const { flight, buffer } = local.stored;
    const next = unseen.find(({ id }) => id.endsWith(`.${this.id}`) && id !== flight?.id);
    // That edit may hold text that the buffer has too. The stored sketch tells how much.
    this.#isOvertaken = !!next && (buffer.op.length > 0 || (!!flight && !unseen.some(({ id }) => id === flight.id)));
    if (this.#isOvertaken) return;
    const outlines: Op[] = [];
    for (const edit of unseen) {
      const op = local.receive({ rev: edit.rev, id: edit.id }, opIn(edit));
      if (mustFetch) outlines.push(op);
      else if (op.length) show?.(op, false);
    }
    if (mustFetch) show?.(composeAll(outlines), true);
    this.isLost = isCurrent && this.#refusals().length > 0;
    this.isCaughtUp = !this.isLost && local.base.rev === headOf(edits).rev;
  }

  /** Sends what is due, once the buffer has caught up with `edits` or is lost. */
  proceed(edits: Edits): void {
    const [{ flight }, sketch] = [this.local.stored, this.#store.find(this.id)];
    if (!(this.isCaughtUp || this.isLost) || this.#isSaveDue || this.#saving || this.isOutdated) return;
    if (!sketch || !this.#store.isDue(sketch) || (flight && this.#binding.isQueued(flight.id))) return;
    // If a flight has left the queue twice and the document is as it was, a third time will not show it either.
    const retry = flight && !this.isLost ? `${flight.id} ${this.local.base.rev}` : undefined;
    if (retry && retry === this.#retried) return;
    this.#retried = retry;
    this.#queued = undefined;
    this.#saveSoon();
    if (this.isLost) this.#rescue(edits);
  }

  /** Resolves once what is unsent is on disk, where it stays. */
  async stop(): Promise<void> {
    const { local } = this;
    this.#isStopped = true;
    this.#stopFetching();
    try {
      if (this.#saving) await this.#saving;
      while (local.hasUnstored || (local.isIdle && this.#revision !== undefined && !this.isOutdated)) {
        if (this.isOutdated) this.fork();
        await this.#save();
      }
    } catch (error) {
      this.#binding.core.host.report(error);
    }
  }

  #saveSoon(): void {
    if (this.#isSaveDue || this.#saving) return;
    this.#isSaveDue = true;
    void Promise.resolve().then(() => this.#dispatch());
  }

  async #dispatch(): Promise<void> {
    const { local } = this;
    const { host, publisher } = this.#binding.core;
    this.#isSaveDue = false;
    if (this.#isStopped || this.isOutdated) return;
    let isSaved: boolean;
    try {
      isSaved = await this.#save(this.isLost ? undefined : this.#newEditId());
    } catch (error) {
      this.#isSaveDue = true;
      host.after(RETRY_MS, () => this.#dispatch());
      host.report(error);
      return publisher.publish();
    }
    if (this.#isStopped) return;
    const { base, flight } = local.stored;
    if (!isSaved) this.#retried = undefined;
    if (local.hasUnstored) this.#saveSoon();
    if (isSaved && flight && flight.id !== this.#queued && !this.#binding.isQueued(flight.id)) this.#send(base, flight);
    else publisher.publish();
  }

  /** Returns false if another tab has come first. */
  async #save(editId?: string): Promise<boolean> {
    const { column, key } = this.#binding;
    const [next, accept] = this.local.next(editId);
    const sketch = isEmpty(next) ? undefined : { ...next, column: column.name, key };
    if (sketch || this.#revision !== undefined) {
      const saving = this.#store.save(this.id, sketch);
      this.#saving = saving;
      this.isCaughtUp = false;
      try {
        const revision = await saving;
        if (revision === undefined) return false;
        this.#revision = sketch && revision;
      } finally {
        this.#saving = undefined;
      }
    }
    accept();
    return true;
  }

  /**
   * What was typed goes at the same places of the document as it is now, and nothing is deleted. If that is refused too,
   * it stays among the failed writes.
   */
  #rescue(edits: Edits): void {
    const [{ local }, refusals] = [this, this.#refusals()];
    const isFinal = refusals.length > 0 && local.stored.flight?.isRescue;
    const op = isFinal ? local.stored.buffer.op : local.storedOp;
    local.rescue(op, headOf(edits), endOf(documentOf(edits)), this.#newEditId());
    this.isLost = this.#mayBeAhead = false;
    if (local.hasStored && !isFinal) for (const { id } of refusals) this.#binding.db.writes.dismiss(id);
  }

  #refusals(): readonly { readonly id: number }[] {
    const { flight } = this.local.stored;
    const refusals = flight ? this.#binding.failed().filter(({ args }) => args.id === flight.id) : [];
    return flight && refusals.length && this.#binding.isQueued(flight.id) ? [] : refusals;
  }

  #newEditId(): string {
    return `${this.#binding.newId()}.${this.id}`;
  }

  #send({ rev, id: after }: Version, { id, op, typed }: EditInFlight): void {
    const { core, column, key, keyJson } = this.#binding;
    const rest = { document: column.name, rev, after, id, op: toJson(op), typed: toJson(typed) };
    this.#queued = id;
    try {
      core.write(toCall(WRITE, { key, ...rest }, `{"key":${keyJson},${JSON.stringify(rest).slice(1)}`), MUTATION);
    } catch (error) {
      core.host.report(error);
    }
  }

  #fetchMissed(): Result {
    const { core, column, key } = this.#binding;
    if (!this.#missed) {
      const call = bind(`${column.name}_edits_from`, column.from.params, { row_id: key, rev: this.local.base.rev });
      const release = core.activeQueries.retain(call);
      this.#missed = { get: () => core.activeQueries.get(call), release: () => release(true) };
    }
    return this.#missed.get();
  }

  #stopFetching(): void {
    const { release } = this.#missed ?? {};
    this.#missed = undefined;
    // Letting go publishes.
    if (release) void Promise.resolve().then(release);
  }
}
