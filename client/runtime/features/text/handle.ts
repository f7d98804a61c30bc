// A document as the app holds it: its arguments checked, and its positions in UTF-16 units.

import { CallFailed, InvalidArgument } from "../../api/states.js";
import type { Core } from "../../core/internals.js";
import { parseObject } from "../../protocol/wire.js";
import type { Row } from "../../schema/schema.js";
import { byteLength, text as textType } from "../../values/text.js";
import type { MarkChanges, Marks, Run, Splice, TextDocument } from "./api.js";
import type { Document } from "./document.js";
import { insert, keep, opOf, type Part, remove } from "./op.js";

export const OBJECT = "\uFFFC";
const MAX_SIZE = 4 << 20;
const MAX_MARKS = 32;
const MAX_MARK_BYTES = 4096;
const IDLE = { state: "idle" } as const;

/** `retain` opens the document for a subscriber, and `find` gives it while it is open. */
export function handle(core: Core, find: () => Document | undefined, retain: () => () => void): TextDocument {
  const watchers = new Set<(splice: Splice) => void>();
  const tell = (splice: Splice) => {
    for (const watcher of watchers) watcher(splice);
  };

  function loaded(): Document {
    const document = find();
    if (document?.isLoaded) return document;
    throw new CallFailed({ code: "not_loaded", message: "subscribe to the document, and wait until it has data" });
  }

  function position({ content }: Document, offset: number): number {
    return content.positionOf(offset) ?? invalid(`${offset} is outside the text, or inside a surrogate pair`);
  }

  function range(document: Document, from: number, to: number): [start: number, size: number] {
    const start = position(document, from);
    return [start, to < from ? invalid("the range ends before it begins") : position(document, to) - start];
  }

  function slice(from = 0, to?: number): readonly Part[] {
    const document = find();
    const end = to ?? document?.content.length ?? 0;
    return document && range(document, from, end) ? document.content.slice(from, end) : [];
  }

  function replace(from: number, to: number, text: string, marks?: Marks): void {
    core.assertSignedIn();
    const document = loaded();
    const [start, size] = range(document, from, to);
    const inserted = insert(checkedText(text), checkedMarks(marks, false));
    if (inserted.size > size && document.content.size + inserted.size - size > MAX_SIZE) {
      invalid(`a document has at most ${MAX_SIZE} characters`);
    }
    document.edit(opOf([keep(start), inserted, remove(size)]));
  }

  const retainWatched = () => {
    const release = retain();
    if (watchers.size) find()?.watchers.add(tell);
    return release;
  };

  return {
    ...core.publisher.readable(() => find()?.refresh() ?? IDLE, retainWatched),
    text: (from, to) => slice(from, to).reduce((all, { text }) => all + text, ""),
    runs: (from, to) => slice(from, to).flatMap(runsOf),
    isBoundary: (offset) => find()?.isLoaded === true && find()?.content.positionOf(offset) !== undefined,
    replace,
    mark(from, to, changes) {
      core.assertSignedIn();
      const document = loaded();
      const [start, size] = range(document, from, to);
      document.edit(opOf([keep(start), keep(size, checkedMarks(changes, true))]));
    },
    refer: (at, { table, key }) => replace(at, at, OBJECT, { reference: JSON.stringify({ table, key: `${key}` }) }),
    select(anchor, head = anchor) {
      if (anchor === undefined) return find()?.select();
      const document = loaded();
      document.select([position(document, anchor), position(document, head as number)]);
    },
    cursors: () => find()?.others() ?? [],
    watch(listener) {
      watchers.add(listener);
      find()?.watchers.add(tell);
      return () => void (watchers.delete(listener) && !watchers.size && find()?.watchers.delete(tell));
    },
  };
}

/** Each reference is a run by itself. Anybody may have made the mark, so one that is not well formed is no reference. */
function runsOf({ text, marks = {} }: Part): Run[] {
  const { table, key } = ((typeof marks.reference === "string" && parseObject(marks.reference)) || {}) as Row;
  if (typeof table !== "string" || typeof key !== "string") return [{ text, marks: marks as Marks }];
  const pieces = text.split(/(\uFFFC)/).filter(Boolean);
  return pieces.map((text) => ({ text, marks: marks as Marks, ...(text === OBJECT && { reference: { table, key } }) }));
}

function checkedText(text: unknown): string {
  try {
    return textType.parse(text);
  } catch (error) {
    return invalid((error as Error).message);
  }
}

function checkedMarks(marks: MarkChanges | undefined, admitsNull: boolean): MarkChanges | undefined {
  if (!marks) return undefined;
  const entries = Object.entries(marks);
  if (entries.length > MAX_MARKS) invalid(`one edit has at most ${MAX_MARKS} marks`);
  for (const [name, value] of entries) {
    if (!/^[a-z][a-z\d_]{0,31}$/.test(name))
      invalid(`"${name}" is not up to 32 lower-case letters, digits and underscores`);
    if (value === true || (value === null && admitsNull)) continue;
    if (typeof value !== "string" || byteLength(checkedText(value)) > MAX_MARK_BYTES) {
      invalid(`mark "${name}" must be true, or a string of up to ${MAX_MARK_BYTES} bytes`);
    }
  }
  return entries.length ? Object.fromEntries(entries) : undefined;
}

function invalid(why: string): never {
  throw new InvalidArgument(`text: ${why}`);
}
