import type { Cancel } from "../../host/host.js";

export interface Event {
  readonly at: number;
  readonly run: () => unknown;
  /** A timer may be pending in a world that is quiet. A message, a packet or a save may not. */
  readonly isTimer: boolean;
}

/** Simulated time, and all that is due in it. */
export class Clock {
  /** Milliseconds since 1970. */
  now = Date.UTC(2027, 0, 1);
  /** How many events are no timers. */
  busy = 0;
  /** The next is last. Those that are due together run in the order in which they were made. */
  readonly #events: Event[] = [];

  soon(ms: number, run: () => unknown): void {
    this.busy++;
    this.#add({ at: this.now + ms, run, isTimer: false });
  }

  timer(ms: number, run: () => unknown): Cancel {
    const event = { at: this.now + Math.ceil(ms), run, isTimer: true };
    this.#add(event);
    return () => {
      const at = this.#events.indexOf(event);
      if (at >= 0) this.#events.splice(at, 1);
    };
  }

  /** Moves on to the next event and gives it, or to `limit` if none is due by then. */
  next(limit: number): Event | undefined {
    const event = (this.#events.at(-1)?.at ?? Infinity) <= limit ? this.#events.pop() : undefined;
    this.now = event?.at ?? limit;
    if (event && !event.isTimer) this.busy--;
    return event;
  }

  #add(event: Event): void {
    const events = this.#events;
    let at = events.length;
    for (; at > 0 && (events[at - 1] as Event).at <= event.at; at--) events[at] = events[at - 1] as Event;
    events[at] = event;
  }
}

/** Gives a function that runs what it is given in order, although `schedule` delays each by another time. */
export function inOrder(schedule: (run: () => void) => void): (run: () => void) => void {
  const waiting: (() => void)[] = [];
  const runFirst = () => waiting.shift()?.();
  return (run) => {
    waiting.push(run);
    schedule(runFirst);
  };
}
