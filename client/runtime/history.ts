import type { History, HistoryList } from "./api.js";
import { type BoundOp, bind, plan, toCall } from "./call.js";
import type { Inside, Undoable } from "./facade.js";
import { opsOf, type Step, Tracer } from "./inverse.js";
import type { Draft } from "./outbox.js";
import type { Mutation, Schema } from "./schema.js";
import { InvalidArgument } from "./states.js";

const MAX_BATCHES = 100;
/** The most that the server undoes at once. */
const MAX_BATCH_WRITES = 1000;

interface Batch {
  readonly label: string;
  readonly writes: Done[];
  /** The steps that this tab turns by itself. */
  readonly own: Undoable[];
}

interface Done {
  readonly ref: string;
  /** What takes it back, or once it is undone, what does it again. */
  steps: readonly Step[];
  /** The ops of the mutation that undoes it, if it has one. */
  readonly compensation?: () => BoundOp[];
  hasFailed?: boolean;
}

type Field = readonly [table: unknown, row: unknown, column: unknown];

/** `db.history`: this tab's writes, by the names that Postgres knows them by. */
export function history(schema: Schema, inside: Inside): History {
  const { publisher } = inside;
  const stacks = { undo: [] as Batch[], redo: [] as Batch[] };
  /** What the end of each unsettled or failed write means to the stacks. */
  const awaited = new Map<string, (hasFailed: boolean) => void>();
  /** The batch that the next write joins: any write inside `batch`, or else one that sets this same field. */
  let open: { label?: string; field?: Field; batch?: Batch } = {};
  let isBatching = false;
  let moving: Batch | undefined;
  let listed: HistoryList | undefined;

  const isAlive = ({ writes, own }: Batch) =>
    writes.some(({ hasFailed }) => !hasFailed) || own.some((step) => step.isAlive);

  function list(): HistoryList {
    const items = (stack: Batch[]) =>
      stack
        .filter(isAlive)
        .map(({ label }) => ({ label }))
        .reverse();
    listed ??= { undo: items(stacks.undo), redo: items(stacks.redo) };
    return listed;
  }

  /** The batch for the next write. */
  function join(label: string, field?: Field): Batch {
    if (!isBatching && !field?.every((part, at) => part === open.field?.[at])) open = { field };
    if (!open.batch || open.batch.writes.length === MAX_BATCH_WRITES) {
      open.batch = { label: open.label ?? label, writes: [], own: [] };
      if (stacks.undo.push(open.batch) > MAX_BATCHES) stacks.undo.shift();
    }
    stacks.redo.length = 0;
    listed = undefined;
    return open.batch;
  }

  function record({ ref, name, args, now }: Draft, ops: readonly BoundOp[], { undo }: Mutation): void {
    const by = typeof undo === "object" && schema.mutations[undo.by];
    const compensation = () => {
      const { params } = by as Mutation;
      const shared = Object.fromEntries(Object.entries(args).filter(([key]) => Object.hasOwn(params, key)));
      const user = inside.session()?.holdings.user ?? null;
      return plan(name, by as Mutation, { args: bind(name, params, shared).args, now, user });
    };
    const done: Done = by
      ? { ref, steps: [], compensation }
      : { ref, steps: new Tracer(schema, inside).trace(ops, now)[1] };
    join(name, undo ? undefined : fieldOf(ops, now)).writes.push(done);
    awaited.set(ref, (hasFailed) => {
      if (hasFailed !== !!done.hasFailed) listed = undefined;
      done.hasFailed = hasFailed;
    });
  }

  function move(verb: "undo" | "redo"): boolean {
    if (isBatching) throw new TypeError(`history: ${verb} cannot be part of a batch`);
    inside.assertSignedIn();
    const from = stacks[verb];
    const at = from.findLastIndex(isAlive);
    const batch = from[at];
    if (!batch) return false;
    const tracer = new Tracer(schema, inside);
    const writes = batch.writes.filter(({ hasFailed }) => !hasFailed);
    const steps = (verb === "undo" ? writes.toReversed() : writes).flatMap((done) => {
      const compensation = verb === "undo" && done.compensation;
      const own = done.steps;
      const [forward, backward] = tracer.trace(compensation ? unless(compensation, () => []) : opsOf(schema, own));
      // A redo overwrites, as any new write does.
      done.steps = verb === "undo" ? backward.map(({ expect: _, ...step }) => step) : backward;
      return compensation ? forward : own;
    });
    from.length = at;
    stacks[verb === "undo" ? "redo" : "undo"].push(batch);
    open = {};
    listed = undefined;
    for (const step of verb === "undo" ? batch.own.toReversed() : batch.own) if (step.isAlive) step.turn(verb);
    if (!writes.length) {
      publisher.publishWrite();
      return true;
    }
    const args = { writes: writes.map(({ ref }) => ref) };
    const send = (steps: readonly Step[]) => {
      const call = { ...toCall(`ship:${verb}`, args, JSON.stringify(args)), steps };
      moving = batch;
      inside.write(call, { kind: "request", params: {}, checks: [], ops: () => opsOf(schema, steps) });
    };
    try {
      // What the client would advise against is Postgres's to decide.
      unless(
        () => send(steps),
        () => send([]),
      );
    } finally {
      moving = undefined;
    }
    return true;
  }

  inside.history = {
    add: (label, step) => void join(label).own.push(step),
    isOpen: (step) => open.batch?.own.at(-1) === step,
    outdate() {
      listed = undefined;
    },
  };
  inside.observers.add({
    made(write, ops, mutation) {
      const batch = moving;
      // A subscriber may write before the undo has returned.
      moving = undefined;
      if (batch) {
        // Whether it is done or undone is now the server's secret, and trying it again would bar the way to the rest.
        awaited.set(write.ref, (hasFailed) => {
          if (!hasFailed) return;
          for (const verb of ["undo", "redo"] as const) stacks[verb] = stacks[verb].filter((each) => each !== batch);
          listed = undefined;
        });
      } else if (mutation.undo !== "none") record(write, ops, mutation);
    },
    ended({ ref }, outcome) {
      const hasFailed = "code" in outcome;
      awaited.get(ref)?.(hasFailed);
      // A failed write may be retried under the same name.
      if (!hasFailed) awaited.delete(ref);
    },
    lostAccess() {
      for (const { writes } of [...stacks.undo, ...stacks.redo]) for (const done of writes) done.steps = [];
    },
    stopped() {
      Object.assign(stacks, { undo: [], redo: [] });
      awaited.clear();
      open = {};
      listed = undefined;
    },
  });

  return {
    ...publisher.readable(list),
    list,
    undo: () => move("undo"),
    redo: () => move("redo"),
    batch<T>(first: string | (() => T), second?: () => T): T {
      const [label, run] = typeof first === "string" ? [first, second as () => T] : [undefined, first];
      if (isBatching) return run();
      [isBatching, open] = [true, { label }];
      try {
        return run();
      } finally {
        [isBatching, open] = [false, {}];
      }
    },
  };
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
