import { CallFailed } from "../api/states.js";
import type { Outcome } from "../schema/schema.js";
import type { SavedWrite } from "../storage/records.js";
import { CLOSED } from "../writes/outbox.js";
import type { Core, Observer } from "./internals.js";

/** `db.writes.confirm`. */
export async function confirm<T>({ observers, closers }: Core, run: () => T): Promise<T> {
  const open = new Set<string>();
  let end!: (ending: [Outcome, SavedWrite?]) => void;
  const ended = new Promise<[Outcome, SavedWrite?]>((resolve) => {
    end = resolve;
  });
  const close = () => end([CLOSED]);
  const observer: Observer = {
    made: ({ ref }) => open.add(ref),
    ended: (write, outcome) => open.delete(write.ref) && ("code" in outcome || !open.size) && end([outcome, write]),
    stopped: close,
  };
  observers.add(observer);
  closers.add(close);
  try {
    const result = run();
    delete observer.made;
    if (!open.size) end([[]]);
    const [outcome, write] = await ended;
    // By now the write is listed, and its failure has the id that retries or dismisses it.
    if ("code" in outcome) throw new CallFailed(write?.failure ?? outcome);
    return result;
  } finally {
    observers.delete(observer);
    closers.delete(close);
  }
}
