import { compose, composeAll, endOf, INSERT, keep, type Op, opOf, type Part, transform, Walk } from "./op.js";

/** A version of a document, and the id of the edit that made it. */
export interface Version {
  readonly rev: number;
  readonly id: string;
}

export interface EditInFlight {
  readonly id: string;
  readonly op: Op;
}

/** All that a buffer has, as it is stored. */
export interface UnsentEdits {
  readonly base: Version;
  readonly flight: EditInFlight | undefined;
  readonly buffer: Op;
}

export const BLANK: Version = { rev: 0, id: "" };

/** Well under the limit of a write, as JSON. */
const FLIGHT_BYTES = 3 << 20;

/** One author's edits that Postgres has not ordered yet: one op in flight, and a buffer of what came after. */
export class EditBuffer {
  base: Version;
  flight: EditInFlight | undefined;
  /** They are joined only when that is needed, so a keystroke does not cost more as the buffer grows. */
  #buffered: Op[];

  constructor({ base, flight, buffer }: UnsentEdits) {
    this.base = base;
    this.flight = flight;
    this.#buffered = buffer.length ? [buffer] : [];
  }

  get isIdle(): boolean {
    return !this.flight && !this.#buffered.length;
  }

  get buffer(): Op {
    if (this.#buffered.length > 1) this.#buffered = [composeAll(this.#buffered)];
    return this.#buffered[0] ?? [];
  }

  /** What makes the author's document of the one at `base`. */
  get pending(): Op {
    return compose(this.flight?.op ?? [], this.buffer);
  }

  write(op: Op): void {
    this.#buffered.push(op);
  }

  /** Puts the buffer in flight, or as much of it as one write can hold. Returns whether there was anything in it. */
  putInFlight(id: string): boolean {
    const [op, rest] = split(this.buffer);
    this.#buffered = rest.length ? [rest] : [];
    if (op.length) this.flight = { id, op };
    return op.length > 0;
  }

  /** Takes the edit that follows `base`, and returns what it does to the author's document. */
  receive(version: Version, op: Op): Op {
    const { flight, buffer } = this;
    this.base = version;
    if (flight?.id === version.id) {
      this.flight = undefined;
      return [];
    }
    const beside = flight ? transform(op, flight.op, false) : op;
    if (flight) this.flight = { id: flight.id, op: transform(flight.op, op, true) };
    if (!buffer.length) return beside;
    this.#buffered = [transform(buffer, beside, true)];
    return transform(beside, buffer, false);
  }

  clear(): void {
    this.flight = undefined;
    this.#buffered = [];
  }

  unsent(): UnsentEdits {
    return { base: this.base, flight: this.flight, buffer: this.buffer };
  }
}

/** The ops, each for one write, that put what `op` typed at the same places of a document of this size. */
export function rescue(op: Op, size: number): Op[] {
  const ops: Op[] = [];
  for (let [first, rest] = split(op); first.length; [first, rest] = split(rest)) {
    let left = size;
    const parts = first.map((part) => {
      if (part.verb === INSERT) return part;
      const kept = Math.min(left, part.size);
      left -= kept;
      return keep(kept);
    });
    ops.push(opOf(parts));
  }
  return ops.filter(({ length }) => length);
}

/** As much as one write can hold, and the op for the rest. */
function split(op: Op): [Op, Op] {
  const [walk, first, rest]: [Walk, Part[], Part[]] = [new Walk(op), [], []];
  // A code point takes at most six bytes.
  for (let room = FLIGHT_BYTES; walk.part && room >= 6; ) {
    const part = walk.take(walk.verb === INSERT ? Math.min(walk.size, Math.floor(room / 6)) : walk.size);
    room -= 16 + 6 * (part.verb === INSERT ? part.size : 0) + (part.marks ? 3 * JSON.stringify(part.marks).length : 0);
    first.push(part);
  }
  if (!walk.part) return [op, []];
  rest.push(keep(endOf(first)));
  while (walk.part) rest.push(walk.take(walk.size));
  return [opOf(first), opOf(rest)];
}
