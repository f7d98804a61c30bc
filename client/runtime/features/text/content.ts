import type { Splice } from "./api.js";
import {
  advance,
  DELETE,
  haveSameMarks,
  INSERT,
  insert,
  KEEP,
  keep,
  marked,
  type Op,
  opOf,
  type Part,
  remove,
  sizeOf,
  Walk,
} from "./op.js";

/** In code points. An edit copies one piece, and a jump passes each of those on its way. */
const PIECE_SIZE = 512;

/** A document in pieces, so that an edit costs what it changes. Positions count code points, and offsets UTF-16 units. */
export class Content {
  size = 0;
  length = 0;
  #pieces: Part[] = [];
  /** The piece that was last looked at, and where that starts. Most edits are near the one before. */
  #index = 0;
  #position = 0;
  #offset = 0;

  /** Returns the op that takes it back. It must fit. */
  apply(op: Op, tell?: (splice: Splice) => void): Op {
    const quickly = this.#keystroke(op, tell);
    if (quickly) return quickly;
    const inverse: Part[] = [];
    let position = 0;
    for (const part of op) {
      const { verb, size, marks } = part;
      if (verb === INSERT) {
        this.#splice(position, 0, () => [part], tell);
        inverse.push(remove(size));
      } else if (verb === DELETE) {
        for (const gone of this.#splice(position, size, () => [], tell)) inverse.push(gone);
        continue;
      } else if (marks) {
        for (const old of this.#splice(position, size, (all) => all.map((each) => marked(each, marks)), tell)) {
          const was = (name: string) => [name, old.marks && Object.hasOwn(old.marks, name) ? old.marks[name] : null];
          inverse.push(keep(old.size, Object.fromEntries(Object.keys(marks).map(was))));
        }
      } else inverse.push(part);
      position += size;
    }
    return opOf(inverse);
  }

  /** What is between two offsets, with one part for each run of marks. */
  slice(from: number, to: number): Op {
    const parts: Part[] = [];
    this.#seek(from, true);
    for (let [index, start] = [this.#index, this.#offset]; start < to; index++) {
      const piece = this.#pieces[index] as Part;
      const text = piece.text.slice(Math.max(0, from - start), to - start);
      parts.push(text.length === piece.text.length ? piece : insert(text, piece.marks));
      start += piece.text.length;
    }
    return opOf(parts);
  }

  /** There is none inside a surrogate pair, or outside the text. */
  positionOf(offset: number): number | undefined {
    if (!Number.isInteger(offset) || offset < 0 || offset > this.length) return undefined;
    if (this.size === this.length) return offset;
    const { text = "" } = this.#seek(offset, true) ?? {};
    const index = offset - this.#offset;
    return (text.charCodeAt(index) & 0xfc00) === 0xdc00 ? undefined : this.#position + sizeOf(text.slice(0, index));
  }

  offsetOf(position: number): number {
    const within = Math.max(0, Math.min(position, this.size));
    if (this.size === this.length) return within;
    const { text = "" } = this.#seek(within, false) ?? {};
    return this.#offset + advance(text, 0, within - this.#position);
  }

  /** Most ops insert or delete a little inside one piece, which stays one. For any other this gives nothing. */
  #keystroke(op: Op, tell?: (splice: Splice) => void): Op | undefined {
    const [kept, part] = op;
    if (op.length !== 2 || !part || kept?.verb !== KEEP || kept.marks || part.verb === KEEP) return undefined;
    const { text, size, marks } = this.#seek(kept.size - 1, false) as Part;
    const [before, isInsert] = [kept.size - this.#position, part.verb === INSERT];
    const fits = isInsert ? size + part.size <= PIECE_SIZE && part.marks === marks : before + part.size <= size;
    if (!fits || size !== text.length) return undefined;
    const [end, growth] = isInsert ? [before, part.size] : [before + part.size, -part.size];
    this.#pieces[this.#index] = insert(text.slice(0, before) + part.text + text.slice(end), marks, size + growth);
    this.size += growth;
    this.length += part.text.length - (end - before);
    tell?.({ from: this.#offset + before, to: this.#offset + end, length: part.text.length });
    return [kept, isInsert ? remove(part.size) : insert(text.slice(before, end), marks, part.size)];
  }

  /** Replaces `size` code points with what `make` makes of them, and returns them. */
  #splice(position: number, size: number, make: (old: Part[]) => Part[], tell?: (splice: Splice) => void): Part[] {
    // From the piece before, which typing extends.
    this.#seek(Math.max(0, position - 1), false);
    const pieces = this.#pieces;
    let [end, reach] = [this.#index, this.#position];
    while (end < pieces.length && reach < position + size) reach += (pieces[end++] as Part).size;
    const walk = new Walk(pieces.slice(this.#index, end));
    const before = walk.takeAll(position - this.#position);
    const old = walk.takeAll(size);
    const made = make(old);
    const cut = recut([...before, ...made, ...walk.takeAll(reach - position - size)]);
    // A call takes only so many arguments.
    if (cut.length < 1000) pieces.splice(this.#index, end - this.#index, ...cut);
    else this.#pieces = pieces.slice(0, this.#index).concat(cut, pieces.slice(end));
    const [from, removed, length] = [this.#offset + lengthOf(before), lengthOf(old), lengthOf(made)];
    this.length += length - removed;
    this.size += made.reduce((sum, part) => sum + part.size, 0) - size;
    tell?.({ from, to: from + removed, length });
    return old;
  }

  /** Goes to the piece that holds a place, and returns it. There is none at the end. */
  #seek(place: number, isOffset: boolean): Part | undefined {
    const pieces = this.#pieces;
    let [index, position, offset] = [this.#index, this.#position, this.#offset];
    while (place < (isOffset ? offset : position)) {
      const piece = pieces[--index] as Part;
      position -= piece.size;
      offset -= piece.text.length;
    }
    for (let piece = pieces[index]; piece; piece = pieces[++index]) {
      if (place < (isOffset ? offset + piece.text.length : position + piece.size)) break;
      position += piece.size;
      offset += piece.text.length;
    }
    this.#index = index;
    this.#position = position;
    this.#offset = offset;
    return pieces[index];
  }
}

/** Joins what has the same marks, and cuts what is too long into halves of a piece. */
function recut(parts: readonly Part[]): Part[] {
  const pieces: Part[] = [];
  for (const part of parts) {
    const last = pieces.at(-1);
    if (last && last.size + part.size <= PIECE_SIZE && haveSameMarks(last, part)) {
      pieces[pieces.length - 1] = insert(last.text + part.text, last.marks, last.size + part.size);
    } else if (part.size <= PIECE_SIZE) pieces.push(part);
    else for (const walk = new Walk([part]); walk.part; ) pieces.push(walk.take(Math.min(PIECE_SIZE / 2, walk.size)));
  }
  return pieces;
}

function lengthOf(parts: readonly Part[]): number {
  return parts.reduce((sum, part) => sum + part.text.length, 0);
}
