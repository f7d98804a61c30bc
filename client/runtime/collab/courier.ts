import type { Write } from "../api.js";
import { bind, toCall } from "../call.js";
import type { Result } from "../holdings.js";
import type { Mutation } from "../schema.js";
import type { Binding } from "./binding.js";
import { after, documentOf, type Edits, headOf, opIn } from "./edits.js";
import { endOf, inTurn, type Op, toJson } from "./op.js";
import { type Pen, rescue, type Version } from "./pen.js";
import type { Page } from "./sketchbook.js";

export const WRITE = "ship:text";

/** What was typed cannot be taken back for want of a connection, so it waits even in a thin client. */
const MUTATION: Mutation = { kind: "request", undo: "none", onlineOnly: false, params: {}, checks: [], ops: () => [] };

/** Takes one pen's edits to Postgres, through the queue of writes, and brings it everybody else's. */
export class Courier {
  readonly pen: Pen;
  /** Its edits can no longer be moved onto the document. */
  isLost = false;
  readonly #binding: Binding;
  readonly #page: Page;
  /** The edits that were folded before the pen had them. */
  #missed: { readonly get: () => Result; readonly release: () => void } | undefined;
  /** The disk may have a buffer. */
  #hasStoredBuffer: boolean;
  #isStored: boolean;
  #state: "idle" | "due" | "saving" | "stopped" = "idle";
  /** The last flight that this tab queued. */
  #queued: string | undefined;
  /** The last flight that was queued anew, and the version that it was at. */
  #retried: string | undefined;

  constructor(binding: Binding, pen: Pen, page: Page) {
    this.pen = pen;
    this.#binding = binding;
    this.#page = page;
    this.#hasStoredBuffer = this.#isStored = !pen.isIdle;
  }

  /** The edits of one tick share an op. */
  write(op: Op): void {
    this.pen.write(op);
    if (this.#state !== "idle") return;
    this.#state = "due";
    void Promise.resolve().then(() => this.#dispatch());
  }

  /**
   * Moves the pen past `edits`, and gives `show` what each does to its document. Of those that were folded meanwhile it
   * gives one outline, which tells only where they insert and delete. Returns whether it has them all.
   */
  catchUp(edits: Edits, isCurrent: boolean, show?: (op: Op, isOutline: boolean) => void): boolean {
    const { pen } = this;
    let unseen = after(edits, pen.base);
    const wereFolded = unseen === "missing";
    if (wereFolded) {
      const missed = this.#fetchMissed();
      if (!isCurrent || (missed.state !== "success" && missed.state !== "failure")) return false;
      const all = "data" in missed ? (missed.data as unknown as Edits) : [];
      unseen = headOf(all).rev === headOf(edits).rev ? after(all, pen.base) : "unknown";
      this.#stopFetching();
    }
    if (typeof unseen === "string") {
      // Rows from the disk may only be older.
      this.isLost ||= isCurrent;
      return false;
    }
    const outlines: Op[] = [];
    for (const edit of unseen) {
      const op = pen.receive({ rev: edit.rev, id: edit.id }, opIn(edit));
      if (wereFolded) outlines.push(op);
      else if (op.length) show?.(op, false);
    }
    if (wereFolded) show?.(inTurn(outlines), true);
    return pen.base.rev === headOf(edits).rev;
  }

  /** Sends what is due, once the pen has caught up with `edits` or is lost. */
  proceed(edits: Edits): void {
    const { flight } = this.pen;
    if (this.#state !== "idle") return;
    if (flight && this.#binding.isQueued(flight.id)) return;
    const refusals = flight ? this.#binding.failed().filter(({ args }) => args.id === flight.id) : [];
    if (refusals.length) this.isLost = true;
    if (this.isLost) this.#rescue(edits, refusals);
    else if (flight || !this.pen.isIdle || this.#isStored) {
      // If a flight has left the queue twice and the document is as it was, a third time will not show it either.
      const retry = flight && `${flight.id} ${this.pen.base.rev}`;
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
    if (this.#isStored || !this.pen.isIdle) void this.#save();
    this.#state = "stopped";
    this.#stopFetching();
    this.#page.release();
  }

  async #dispatch(): Promise<void> {
    const { pen } = this;
    if (this.#state !== "due") return;
    const tookOff = !pen.flight && !this.isLost && pen.takeOff(this.#binding.newId());
    // Were it queued while the disk has it as a buffer, a crash would have it applied twice.
    const mustWait = tookOff && this.#hasStoredBuffer;
    const saved = (this.#isStored || !pen.isIdle) && this.#save();
    if (mustWait) {
      this.#state = "saving";
      await saved;
      if (this.isStopped) return;
      if (pen.buffer.length) void this.#save();
    }
    this.#state = "idle";
    if (pen.flight && pen.flight.id !== this.#queued && !this.#binding.isQueued(pen.flight.id)) {
      this.#queued = pen.flight.id;
      this.#send(pen.base, pen.flight.id, pen.flight.op);
    } else this.#binding.core.publisher.publish();
  }

  async #save(): Promise<void> {
    const { pen } = this;
    const { column, key } = this.#binding;
    this.#isStored = !pen.isIdle;
    this.#hasStoredBuffer ||= pen.buffer.length > 0;
    await this.#page.save(() => (pen.isIdle ? undefined : { ...pen.sketch(), column: column.name, key }));
    if (pen.isIdle) this.#hasStoredBuffer = false;
  }

  /**
   * What was typed goes at the same places of the document as it is now, and nothing is deleted. If that is refused too,
   * it stays among the failed writes.
   */
  #rescue(edits: Edits, refusals: readonly Write[]): void {
    const { pen } = this;
    const size = endOf(documentOf(edits));
    const ops = rescue(pen.pending, size);
    pen.clear();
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
      const call = bind(`${column.name}_edits_from`, column.from.params, { row_id: key, rev: this.pen.base.rev });
      const release = core.watches.retain(call);
      this.#missed = { get: () => core.watches.get(call), release: () => release(true) };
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
