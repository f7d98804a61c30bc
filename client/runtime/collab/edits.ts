// The rows of a document's table of edits, in the order of their versions.

import type { Row } from "../schema.js";
import type { Entry } from "../states.js";
import { fromJson, inTurn, type Op } from "./op.js";
import { BLANK, type Version } from "./pen.js";

export interface Edit extends Row, Version {
  /** It is the document, and not a change to it. */
  readonly is_whole: boolean;
  readonly op: string;
}

/** The first may be whole. The rest follow each other. */
export type Edits = readonly Pick<Entry<Edit>, "value">[];

const parsed = new WeakMap<Edit, Op>();

export function opIn(edit: Edit): Op {
  const op = parsed.get(edit) ?? fromJson(JSON.parse(edit.op));
  parsed.set(edit, op);
  return op;
}

export function headOf(edits: Edits): Version {
  const { rev, id } = edits.at(-1)?.value ?? BLANK;
  return { rev, id };
}

export function documentOf(edits: Edits): Op {
  return inTurn(edits.map(({ value }) => opIn(value)));
}

/**
 * The edits after a version. They are `missing` if the list begins later, and the version is `unknown` if the list
 * ends before it or has another in its place. Without an id, any version of that number will do.
 */
export function after(
  edits: Edits,
  { rev, id }: Version | { rev: number; id?: undefined },
): Edit[] | "missing" | "unknown" {
  const first = edits[0]?.value;
  const index = rev - (first?.rev ?? 1);
  if (index < (first?.is_whole ? 0 : -1) || (edits.length && headOf(edits).rev - (first as Edit).rev >= edits.length))
    return "missing";
  if (index >= 0 && edits[index]?.value.id !== (id ?? edits[index]?.value.id ?? "")) return "unknown";
  return edits.slice(index + 1).map(({ value }) => value);
}
