import type { Write } from "../../api/client.js";
import type { Result } from "../../replica/query-cache.js";
import { bind, toCall } from "../../schema/call.js";
import type { Mutation } from "../../schema/schema.js";
import { type Binding, WRITE } from "./binding.js";
import { type EditBuffer, rescue, type Version } from "./edit-buffer.js";
import { after, documentOf, type Edits, headOf, opIn } from "./edits.js";
import { composeAll, endOf, type Op, toJson } from "./op.js";
import type { Slot } from "./unsent-store.js";

/** What was typed cannot be taken back for want of a connection, so it waits even in a thin client. */
const MUTATION: Mutation = { kind: "request", undo: "none", onlineOnly: false, params: {}, checks: [], ops: () => [] };

/** Takes one buffer's edits to Postgres, through the queue of writes, and brings it everybody else's. */
export class EditSync {
  /** The edits made here that Postgres has not ordered yet. */
  readonly local: EditBuffer;
  /** Its edits can no longer be moved onto the document. */
  isLost = false;
  readonly #binding: Binding;
  readonly #slot: Slot;
  /** The edits that were folded before the buffer had them. */
  #missed: { readonly get: () => Result; readonly release: () => void } | undefined;
  /** The disk may have a buffer. */
  #hasStoredBuffer: boolean;
  #isStored: boolean;
  #state: "idle" | "due" | "saving" | "stopped" = "idle";
  /** The last flight that this tab queued. */
  #queued: string | undefined;
  /** The last flight that was queued anew, and the version that it was at. */
  #retried: string | undefined;

  constructor(binding: Binding, local: EditBuffer, slot: Slot) {
    this.local = local;
    this.#binding = binding;
    this.#slot = slot;
    this.#hasStoredBuffer = this.#isStored = !local.isIdle;
  }

  /** The edits of one tick share an op. */
  write(op: Op): void {
    this.local.write(op);
    if (this.#state !== "idle") return;
    this.#state = "due";
    void Promise.resolve().then(() => this.#dispatch());
  }

  /**
   * Moves the buffer past `edits`, and gives `show` what each does to its document. Of those that were folded meanwhile it
   * gives one outline, which tells only where they insert and delete. Returns whether it has them all.
   */
  catchUp(edits: Edits, isCurrent: boolean, show?: (op: Op, isOutline: boolean) => void): boolean {
    const { local } = this;
    let unseen = after(edits, local.base);
    const wereFolded = unseen === "missing";
    if (wereFolded) {
      const missed = this.#fetchMissed();
      if (!isCurrent || (missed.state !== "success" && missed.state !== "failure")) return false;
      const all = "data" in missed ? (missed.data as unknown as Edits) : [];
      unseen = headOf(all).rev === headOf(edits).rev ? after(all, local.base) : "unknown";
      this.#stopFetching();
    }
    if (typeof unseen === "string") {
      // Rows from the disk may only be older.
      this.isLost ||= isCurrent;
      return false;
    }
    const outlines: Op[] = [];
    for (const edit of unseen) {
      const op = local.receive({ rev: edit.rev, id: edit.id }, opIn(edit));
      if (wereFolded) outlines.push(op);
      else if (op.length) show?.(op, false);
    }
    if (wereFolded) show?.(composeAll(outlines), true);
    return local.base.rev === headOf(edits).rev;
  }

  /** Sends what is due, once the buffer has caught up with `edits` or is lost. */
  proceed(edits: Edits): void {
    const { flight } = this.local;
    if (this.#state !== "idle") return;
    if (flight && this.#binding.isQueued(flight.id)) return;
    const refusals = flight ? this.#binding.failed().filter(({ args }) => args.id === flight.id) : [];
    if (refusals.length) this.isLost = true;
    if (this.isLost) this.#rescue(edits, refusals);
    else if (flight || !this.local.isIdle || this.#isStored) {
      // If a flight has left the queue twice and the document is as it was, a third time will not show it either.
      const retry = flight && `${flight.id} ${this.local.base.rev}`;
      if (retry && retry === this.#retried) return;
      this.#retried = retry;
      this.#state = "due";
      this.#queued = undefined;
      void Promise.resolve().then(() => this.#dispatch());
    }
  }

  get isStopped(): boolean {
    return this.#state === "stopped";
  }

  /** What is unsent stays on disk. */
  stop(): void {
    if (this.#state === "stopped") return;
    if (this.#isStored || !this.local.isIdle) void this.#save();
    this.#state = "stopped";
    this.#stopFetching();
    this.#slot.release();
  }

  async #dispatch(): Promise<void> {
    const { local } = this;
    if (this.#state !== "due") return;
    const isNewFlight = !local.flight && !this.isLost && local.putInFlight(this.#binding.newId());
    // Were it queued while the disk has it as a buffer, a crash would have it applied twice.
    const mustWait = isNewFlight && this.#hasStoredBuffer;
    const saved = (this.#isStored || !local.isIdle) && this.#save();
    if (mustWait) {
      this.#state = "saving";
      await saved;
      if (this.isStopped) return;
      if (local.buffer.length) void this.#save();
    }
    this.#state = "idle";
    if (local.flight && local.flight.id !== this.#queued && !this.#binding.isQueued(local.flight.id)) {
      this.#queued = local.flight.id;
      this.#send(local.base, local.flight.id, local.flight.op);
    } else this.#binding.core.publisher.publish();
  }

  async #save(): Promise<void> {
    const { local } = this;
    const { column, key } = this.#binding;
    this.#isStored = !local.isIdle;
    this.#hasStoredBuffer ||= local.buffer.length > 0;
    await this.#slot.save(() => (local.isIdle ? undefined : { ...local.unsent(), column: column.name, key }));
    if (local.isIdle) this.#hasStoredBuffer = false;
  }

  /**
   * What was typed goes at the same places of the document as it is now, and nothing is deleted. If that is refused too,
   * it stays among the failed writes.
   */
  #rescue(edits: Edits, refusals: readonly Write[]): void {
    const { local } = this;
    const size = endOf(documentOf(edits));
    const ops = rescue(local.pending, size);
    local.clear();
    this.#state = "saving";
    for (const op of ops) this.#send(headOf(edits), this.#binding.newId(), op);
    if (ops.length) for (const { id } of refusals) this.#binding.db.writes.dismiss(id);
    this.stop();
  }

  #send({ rev, id: after }: Version, id: string, op: Op): void {
    const { core, column, key, keyJson } = this.#binding;
    const rest = { document: column.name, rev, after, id, op: toJson(op) };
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
