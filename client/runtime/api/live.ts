import type { Readable } from "./client.js";
import type { Synced } from "./states.js";

/** A query, or something derived from queries. */
export type Live<T> = Readable<Synced<T>>;

type DataOf<Sources> = { [At in keyof Sources]: Sources[At] extends Live<infer T> ? T : never };

/** From the state that says least about the data to the one that says most. */
const STATES = ["failure", "idle", "loading", "stale", "refreshing", "success"];

export const Live: {
  /** What the pure function `fold` makes of the data of `sources`, in the state of the least current of them. */
  derive<T, Result>(source: Live<T>, fold: (data: T) => Result): Live<Result>;
  derive<const Sources extends readonly Live<unknown>[], Result>(
    sources: Sources,
    fold: (...data: DataOf<Sources>) => Result,
  ): Live<Result>;
} = { derive };

function derive<Result>(
  given: Live<unknown> | readonly Live<unknown>[],
  fold: (...data: never) => Result,
): Live<Result> {
  const sources = [given].flat();
  if (!sources.length) throw new TypeError("Live.derive: there must be a source");
  let folded: { readonly inputs: readonly unknown[]; readonly data: Result } | undefined;
  let last: Synced<Result> | undefined;

  function get(): Synced<Result> {
    const values = sources.map((source) => source.get());
    const weakest = values.reduce((a, b) => (rank(b) < rank(a) ? b : a));
    let next = weakest as Synced<Result>;
    if ("data" in weakest) {
      const inputs = values.map((value) => (value as typeof weakest).data);
      if (!folded?.inputs.every((input, at) => Object.is(input, inputs[at]))) {
        folded = { inputs, data: fold(...(inputs as never)) };
      }
      const isPartial = values.some((value) => "partial" in value && value.partial);
      next = { ...weakest, data: folded.data, ...(isPartial && { partial: true }) };
    }
    if (!last || !looksSame(last, next)) last = next;
    return last;
  }

  function subscribe(listener: (value: Synced<Result>) => void): () => void {
    let delivered: Synced<Result> | undefined;
    let waiting = sources.length;
    function deliver(): void {
      // Until it is subscribed to, a source is idle.
      if (waiting > 0) return;
      const value = get();
      if (value === delivered) return;
      delivered = value;
      listener(value);
    }
    const stops = sources.map((source) => {
      waiting--;
      return source.subscribe(deliver);
    });
    return () => {
      for (const stop of stops) stop();
    };
  }

  return { get, subscribe };
}

function rank({ state }: Synced<unknown>): number {
  return STATES.indexOf(state);
}

/** A heartbeat moves only `as_of`, which is no reason to draw again. */
export function looksSame(a: Synced<unknown>, b: Synced<unknown>): boolean {
  return ["state", "data", "partial", "failure"].every((field) => Object.is(a[field as never], b[field as never]));
}
