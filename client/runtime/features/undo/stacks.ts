import type { History, HistoryBatch, HistoryList, Reversal, ReversalResult, Skipped } from "../../api/client.js";
import { InvalidArgument } from "../../api/states.js";
import type { Core, Observer, Undoable, UndoRegistry } from "../../core/internals.js";
import { bind, plan, toCall } from "../../schema/call.js";
import type { BoundOp, Mutation, Outcome, Schema, UndoStep } from "../../schema/schema.js";
import type { SavedWrite } from "../../storage/records.js";
import { CLOSED, type Draft } from "../../writes/outbox.js";
import { opsOf, Tracer } from "./inverse.js";

/** `db.history`. */
export function undoApi(schema: Schema, core: Core): History {
  const stacks = new UndoStacks(schema, core);
  const list = () => stacks.list();
  core.undo = stacks;
  core.observers.add(stacks);
  core.closers.add(() => stacks.stopped());
  return {
    ...core.publisher.readable(list),
    list,
    undo: () => stacks.move("undo"),
    redo: () => stacks.move("redo"),
    batch: <T>(first: string | (() => T), run?: () => T) =>
      typeof first === "string" ? stacks.batch(run as () => T, first) : stacks.batch(first),
  };
}

const MAX_BATCHES = 100;
/** The most that the server undoes at once. */
const MAX_BATCH_WRITES = 1000;

interface Batch {
  readonly listed: HistoryBatch;
  readonly writes: Done[];
  /** The steps that this tab turns by itself. */
  readonly own: Undoable[];
}

interface Done {
  readonly ref: string;
  /** What takes it back, or once it is undone, what does it again. */
  steps: readonly UndoStep[];
  /** The ops of the mutation that undoes it, if it has one. */
  readonly compensation?: () => BoundOp[];
  hasFailed?: boolean;
}

type Field = readonly [table: unknown, row: unknown, column: unknown];

/** This tab's writes in batches, by the names that Postgres knows them by. */
class UndoStacks implements Observer, UndoRegistry {
  readonly #schema: Schema;
  readonly #core: Core;
  #stacks = { undo: [] as Batch[], redo: [] as Batch[] };
  /** What the end of each unsettled or failed write means to the stacks. */
  readonly #awaited = new Map<string, (outcome: Outcome) => void>();
  /** The batch that takes the next write: any write inside `batch`, or else one that sets this same field. */
  #open: { label?: string; field?: Field; batch?: Batch } = {};
  #isBatching = false;
  /** Awaits the undo or redo that is the next write. */
  #moving: ((outcome: Outcome) => void) | undefined;
  #listed: HistoryList | undefined;

  constructor(schema: Schema, core: Core) {
    this.#schema = schema;
    this.#core = core;
  }

  list(): HistoryList {
    this.#listed ??= { undo: labelsOf(this.#stacks.undo), redo: labelsOf(this.#stacks.redo) };
    return this.#listed;
  }

  batch<T>(run: () => T, label?: string): T {
    if (this.#isBatching) return run();
    this.#isBatching = true;
    this.#open = { label };
    try {
      return run();
    } finally {
      this.#isBatching = false;
      this.#open = {};
    }
  }

  /** Moves the next batch to the other stack, and queues the write that does so in Postgres. */
  move(verb: "undo" | "redo"): Reversal | false {
    if (this.#isBatching) throw new TypeError(`history: ${verb} cannot be part of a batch`);
    this.#core.assertSignedIn();
    const from = this.#stacks[verb];
    const at = from.findLastIndex(isAlive);
    const batch = from[at];
    if (!batch) return false;
    const writes = batch.writes.filter(({ hasFailed }) => !hasFailed);
    const steps = this.#reverse(verb, writes);
    from.length = at;
    this.#stacks[verb === "undo" ? "redo" : "undo"].push(batch);
    this.#open = {};
    this.#listed = undefined;
    for (const step of verb === "undo" ? batch.own.toReversed() : batch.own) if (step.isAlive) step.turn(verb);
    let end!: (outcome: Outcome) => void;
    const result = new Promise<ReversalResult>((resolve) => {
      end = (outcome) => {
        if ("code" in outcome) this.#drop(batch);
        resolve(resultOf(batch, outcome));
      };
    });
    if (writes.length) this.#send(verb, batch.listed, writes, steps, end);
    else {
      end([]);
      this.#core.publisher.publishWrite();
    }
    return { batch: batch.listed, result };
  }

  add(label: string, step: Undoable): void {
    this.#nextBatch(label).own.push(step);
  }

  isOpen(step: Undoable): boolean {
    return this.#open.batch?.own.at(-1) === step;
  }

  outdate(): void {
    this.#listed = undefined;
  }

  made(write: Draft, ops: readonly BoundOp[], mutation: Mutation): void {
    const end = this.#moving;
    // A subscriber may write before the undo has returned.
    this.#moving = undefined;
    if (this.#isBatching && this.#open.label) write.label = this.#open.label;
    if (end) this.#awaited.set(write.ref, end);
    else if (mutation.undo !== "none") this.#record(write, ops, mutation);
  }

  ended({ ref }: SavedWrite, outcome: Outcome): void {
    this.#awaited.get(ref)?.(outcome);
    // A failed write may be retried under the same name.
    if (!("code" in outcome)) this.#awaited.delete(ref);
  }

  lostAccess(): void {
    for (const { writes } of Object.values(this.#stacks).flat()) for (const done of writes) done.steps = [];
  }

  stopped(): void {
    this.#stacks = { undo: [], redo: [] };
    for (const end of this.#awaited.values()) end(CLOSED);
    this.#awaited.clear();
    this.#open = {};
    this.#listed = undefined;
  }

  /** Whether it is done or undone is now the server's secret, and trying it again would bar the way to the rest. */
  #drop(batch: Batch): void {
    for (const verb of ["undo", "redo"] as const) {
      this.#stacks[verb] = this.#stacks[verb].filter((each) => each !== batch);
    }
    this.#listed = undefined;
  }

  #nextBatch(label: string, field?: Field): Batch {
    if (!this.#isBatching && !field?.every((part, at) => part === this.#open.field?.[at])) this.#open = { field };
    const open = this.#open;
    if (!open.batch || open.batch.writes.length === MAX_BATCH_WRITES) {
      open.batch = { listed: { label: open.label ?? label }, writes: [], own: [] };
      if (this.#stacks.undo.push(open.batch) > MAX_BATCHES) this.#stacks.undo.shift();
    }
    this.#stacks.redo.length = 0;
    this.#listed = undefined;
    return open.batch;
  }

  #record({ ref, name, args, now }: Draft, ops: readonly BoundOp[], { undo }: Mutation): void {
    const by = typeof undo === "object" && this.#schema.mutations[undo.by];
    const compensation = () => {
      const { params } = by as Mutation;
      const shared = Object.fromEntries(Object.entries(args).filter(([key]) => Object.hasOwn(params, key)));
      const user = this.#core.session?.cache.user ?? null;
      return plan(name, by as Mutation, { args: bind(name, params, shared).args, now, user });
    };
    const done: Done = by
      ? { ref, steps: [], compensation }
      : { ref, steps: new Tracer(this.#schema, this.#core).trace(ops, now)[1] };
    this.#nextBatch(name, undo ? undefined : fieldOf(ops, now)).writes.push(done);
    this.#awaited.set(ref, (outcome) => {
      const hasFailed = "code" in outcome;
      if (hasFailed !== !!done.hasFailed) this.#listed = undefined;
      done.hasFailed = hasFailed;
    });
  }

  /** Gives the steps that predict the move, and leaves each write with those of the move back. */
  #reverse(verb: "undo" | "redo", writes: readonly Done[]): UndoStep[] {
    const tracer = new Tracer(this.#schema, this.#core);
    return (verb === "undo" ? writes.toReversed() : writes).flatMap((done) => {
      const compensation = verb === "undo" && done.compensation;
      const own = done.steps;
      const ops = compensation ? unless(compensation, () => []) : opsOf(this.#schema, own);
      const [forward, backward] = tracer.trace(ops);
      // A redo overwrites, as any new write does.
      done.steps = verb === "undo" ? backward.map(({ expect: _, ...step }) => step) : backward;
      return (compensation ? forward : own).map((step) => ({ ...step, ref: done.ref }));
    });
  }

  #send(
    verb: "undo" | "redo",
    { label }: HistoryBatch,
    writes: readonly Done[],
    predicted: readonly UndoStep[],
    end: (outcome: Outcome) => void,
  ): void {
    const args = { writes: writes.map(({ ref }) => ref) };
    const send = (steps: readonly UndoStep[]) => {
      const call = { ...toCall(`ship:${verb}`, args, JSON.stringify(args)), steps, label };
      this.#moving = end;
      this.#core.write(call, { kind: "request", params: {}, checks: [], ops: () => opsOf(this.#schema, steps) });
    };
    try {
      // What the client would advise against is Postgres's to decide.
      unless(
        () => send(predicted),
        () => send([]),
      );
    } finally {
      this.#moving = undefined;
    }
  }
}

/** Postgres answers only if it left something alone. A write that it had refused has left nothing to reverse. */
function resultOf({ writes, own }: Batch, outcome: Outcome): ReversalResult {
  if ("code" in outcome) return { state: "failed", failure: outcome };
  const [applied, all = []] = (outcome[0] ?? []) as [number?, (Skipped & { write?: string })[]?];
  const skipped = all.filter(({ write }) => !writes.some(({ ref, hasFailed }) => hasFailed && ref === write));
  return { state: skipped.length ? (applied || own.length ? "partial" : "skipped") : "applied", skipped };
}

function isAlive({ writes, own }: Batch): boolean {
  return writes.some(({ hasFailed }) => !hasFailed) || own.some((step) => step.isAlive);
}

function labelsOf(stack: readonly Batch[]): HistoryList["undo"] {
  return stack
    .filter(isAlive)
    .map(({ listed }) => listed)
    .reverse();
}

/** What names the one field that `ops` set, apart from any that only note the time. */
function fieldOf(ops: readonly BoundOp[], now: string): Field | undefined {
  const [op] = ops;
  if (ops.length !== 1 || op?.verb === "delete" || (op?.verb === "insert" && !op.conflict)) return undefined;
  const { set = {}, add, subtract } = op?.conflict ?? (op as BoundOp);
  const columns = Object.keys(set).filter((column) => set[column] !== now);
  const isSum = Object.keys({ ...add, ...subtract }).length > 0;
  return columns.length === 1 && !isSum ? [op?.table, op?.id, columns[0]] : undefined;
}

/** What `attempt` gives, or if its arguments are invalid, what `otherwise` does. */
function unless<T>(attempt: () => T, otherwise: () => T): T {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof InvalidArgument) return otherwise();
    throw error;
  }
}
