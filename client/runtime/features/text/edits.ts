// The rows of a document's table of edits, in the order of their versions.

import type { Entry } from "../../api/states.js";
import type { Row } from "../../schema/schema.js";
import { BLANK, type Version } from "./edit-buffer.js";
import { composeAll, fromJson, type Op } from "./op.js";

export interface Edit extends Row, Version {
  /** It appends a piece of the folded document, and is not what anybody typed. */
  readonly is_whole: boolean;
  readonly op: string;
}

/** They follow each other, and the first few may be whole. Blanks stand for text that a later one deletes. */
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
  return composeAll(edits.map(({ value }) => opIn(value)));
}

/**
 * The edits after a version. They are `missing` if the list begins later, and the version is `unknown` if the list
 * ends before it or has another in its place. Without an id, any version of that number will do.
 */
export function after(
  edits: Edits,
  { rev, id }: Version | { rev: number; id?: undefined },
): Edit[] | "missing" | "unknown" {
  const index = edits.length - 1 - (headOf(edits).rev - rev);
  if (index >= edits.length) return "unknown";
  const [own, next] = [edits[index]?.value, edits[index + 1]?.value];
  if (index < -1 || (next && (next.is_whole || next.rev !== rev + 1))) return "missing";
  if (own && id !== undefined && own.id !== id) return "unknown";
  return edits.slice(index + 1).map(({ value }) => value);
}
