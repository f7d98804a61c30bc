// A model of Postgres and the fanout for the test schema. It shares no code with the client.

import { eventText } from "./host.js";
import { COLUMNS } from "./schema.js";

export class Authority {
  rows = new Map();
  /** The name and arguments of each write that was decided, in order. */
  decided = [];
  #refusals = [];
  /** The state after each commit. A cursor is a position here. */
  history = [];
  #streams = new Map();

  constructor(rows) {
    for (const row of rows) this.rows.set(row.id, row);
    this.#commit();
  }

  /** Makes a change that no client of the test asked for. */
  outside(write) {
    this.#apply(write);
    this.#commit();
  }

  mutate({ first, writes, acknowledged }) {
    this.#refusals = this.#refusals.filter(({ n }) => n > acknowledged);
    if (first > this.decided.length + 1) throw new Error("the client skipped a number");
    for (const write of writes.slice(this.decided.length + 1 - first)) {
      const n = this.decided.push(write);
      if (!this.#apply(write)) this.#refusals.push({ n, sqlstate: "23514", message: "refused" });
      this.#commit();
    }
    return { settled: this.decided.length };
  }

  /** The text of the stream's next commit, which takes in up to `steps` of those it has not seen. */
  next(request, steps) {
    const { after, queries } = request.body;
    const resumed = this.#streams.get(request);
    const from = resumed ?? (after === undefined ? undefined : Number(after));
    const last = this.history.length - 1;
    const to = resumed === undefined ? last : Math.min(last, from + steps);
    this.#streams.set(request, to);
    const { rows, settled } = this.history[to];
    const events = queries.flatMap((call, query) => {
      const held = resumed !== undefined || call.tag ? select(this.history[from].rows, call) : undefined;
      const now = select(rows, call);
      const scope = { query, tag: "t", columns: COLUMNS, key: [0], buckets: 1, clear: [0] };
      const remove = (held ?? []).filter((old) => !now.some(({ id }) => id === old.id)).map(({ id }) => [id]);
      const put = now.filter((row) => !held?.includes(row)).map((row) => COLUMNS.map((column) => row[column]));
      return [
        held ? "" : eventText("scope", scope),
        eventText("rows", { query, remove }),
        eventText("rows", { query, put }),
      ];
    });
    const refusals = this.#refusals.filter(({ n }) => n <= settled);
    return events.join("") + eventText("commit", { cursor: String(to), settled, refusals });
  }

  #commit() {
    this.history.push({ rows: new Map(this.rows), settled: this.decided.length });
  }

  #apply({ name, args }) {
    const row = this.rows.get(args.id);
    if (name === "add") return !row && this.rows.set(args.id, { ...args, status: "open", count: 0 });
    if (!row || (name === "close" && row.count === 0)) return false;
    if (name === "remove") return this.rows.delete(args.id);
    const changes = {
      rename: { title: args.title },
      move: { status: args.status },
      restock: { count: row.count + (args.by ?? 1) },
      close: { status: "done", count: row.count - 1 },
    };
    return this.rows.set(args.id, { ...row, ...changes[name] });
  }
}

/** What a query returns over `rows`, in its order. */
export function select(rows, { name, args }) {
  return sorted(
    [...rows.values()].filter((row) => name === "all_items" || row.status === args.status),
    name,
  );
}

export function sorted(rows, query) {
  const first = query === "all_items" ? (a, b) => a.title.localeCompare(b.title) : (a, b) => b.count - a.count;
  return rows.toSorted((a, b) => first(a, b) || a.id - b.id);
}
