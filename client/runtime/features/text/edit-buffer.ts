import { compose, composeAll, endOf, INSERT, keep, type Op, opOf, type Part, Walk } from "./op.js";
import { joined, NO_TYPING, past, type Typing, typedAfter, without } from "./typing.js";

/** A version of a document, and the id of the edit that made it. */
export interface Version {
  readonly rev: number;
  readonly id: string;
}

export interface EditInFlight extends Typing {
  readonly id: string;
  /** It is the second try of what was typed, and there is no third. */
  readonly isRescue?: boolean;
}

/** What is stored of the edits that Postgres has not ordered yet: one op in flight, and a buffer of what came after. */
export interface UnsentEdits {
  readonly base: Version;
  readonly flight: EditInFlight | undefined;
  readonly buffer: Typing;
  /** What was typed last, in the document after the buffer. */
  readonly typed: Op;
}

export const BLANK: Version = { rev: 0, id: "" };

/** Well under the limit of a write, as JSON. */
const FLIGHT_BYTES = 3 << 20;
/** The most parts of `typed` that a write has. */
const FLIGHT_TYPED_PARTS = 1000;

export const nothingOn = (base: Version): UnsentEdits => ({ base, flight: undefined, buffer: NO_TYPING, typed: [] });

/** Edits that Postgres has not ordered yet: those that are stored, and those that this tab has made since. */
export class EditBuffer {
  stored: UnsentEdits;
  /** They are joined only when that is needed, so a keystroke does not cost more as they pile up. */
  #unstored: Op[] = [];

  constructor(stored: UnsentEdits) {
    this.stored = stored;
  }

  get base(): Version {
    return this.stored.base;
  }

  get hasStored(): boolean {
    return !isEmpty(this.stored);
  }

  get hasUnstored(): boolean {
    return this.#unstored.length > 0;
  }

  get isIdle(): boolean {
    return !this.hasStored && !this.hasUnstored;
  }

  get storedOp(): Op {
    return compose(this.stored.flight?.op ?? [], this.stored.buffer.op);
  }

  get unstored(): Typing {
    return { op: composeAll(this.#unstored), typed: this.stored.typed };
  }

  /** What makes the author's document of the one at `base`. */
  get pending(): Op {
    return compose(this.storedOp, this.unstored.op);
  }

  write(op: Op): void {
    this.#unstored.push(op);
  }

  /**
   * What is to be stored next, and the function to call once it is. Until then, the buffer may only be written to.
   * With an `id`, the buffer goes in flight if nothing is, or as much of it as one write can hold.
   */
  next(id?: string): [UnsentEdits, () => void] {
    const { stored, unstored } = this;
    const count = this.#unstored.length;
    const all = { ...stored, buffer: joined(stored.buffer, unstored), typed: typedAfter(unstored) };
    const next = id && !all.flight ? inFlight(all, id) : all;
    const accept = () => {
      this.stored = next;
      this.#unstored = this.#unstored.slice(count);
    };
    return [next, accept];
  }

  /** Takes the edit that follows `base`, and returns what it does to the author's document. */
  receive(base: Version, op: Op): Op {
    const { flight, buffer } = this.stored;
    if (flight?.id === base.id) {
      this.stored = { ...this.stored, base, flight: undefined };
      return [];
    }
    const [movedFlight, afterFlight] = past(flight ?? NO_TYPING, op);
    const [movedBuffer, afterBuffer] = past(buffer, afterFlight);
    const [unstored, shown] = past(this.unstored, afterBuffer);
    this.reset(
      { ...this.stored, base, flight: flight && { ...flight, ...movedFlight }, buffer: movedBuffer },
      unstored,
    );
    return shown;
  }

  reset(stored: UnsentEdits, { op, typed }: Typing): void {
    this.stored = { ...stored, typed };
    this.#unstored = op.length ? [op] : [];
  }

  /** Leaves only the edits that are not stored, as if the others had not been made. */
  dropStored(): void {
    this.reset(nothingOn(this.base), without(this.unstored, this.storedOp));
  }

  /** Leaves only the text that `op` inserts, in flight, at the same places of a document of this size. */
  rescue(op: Op, base: Version, size: number, id: string): void {
    let left = size;
    const parts = op.map((part) => {
      if (part.verb === INSERT) return part;
      const kept = Math.min(left, part.size);
      left -= kept;
      return keep(kept);
    });
    this.stored = inFlight({ ...nothingOn(base), buffer: { op: opOf(parts), typed: [] } }, id, true);
  }
}

export function isEmpty({ flight, buffer }: UnsentEdits): boolean {
  return !flight && !buffer.op.length;
}

function inFlight(unsent: UnsentEdits, id: string, isRescue = false): UnsentEdits {
  const [op, rest] = split(unsent.buffer.op);
  if (!op.length) return unsent;
  const flight = { id, op, typed: unsent.buffer.typed.slice(0, FLIGHT_TYPED_PARTS), isRescue };
  return { ...unsent, flight, buffer: rest.length ? { op: rest, typed: typedAfter(flight) } : NO_TYPING };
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
