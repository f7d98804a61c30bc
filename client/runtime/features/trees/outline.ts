// Folds the entries of a query into an ordered tree.

import type { Entry } from "../../api/states.js";
import { identifier, type Row, type RowId, type Table, typeOf } from "../../schema/schema.js";
import { shown } from "../shared/held.js";
import { type Entries, sameItems } from "../shared/lists.js";
import { type Hierarchy, parentOf } from "./advice.js";
import type { TreeNode } from "./api.js";

export type Node = TreeNode<Entry<Row>>;

interface Place {
  entry: Entry<Row>;
  /** What was last made of this row. */
  node: Node | undefined;
  readonly children: Place[];
  parent: Place | undefined;
  /** The row from which the search for cycles first came here. */
  seenFrom: Place | undefined;
}

/** With more edits than this, the whole tree is folded anew. */
const FEW = 8;

/** The fold, which remembers its last answer so as to give unchanged nodes again. Nothing in it recurses. */
export function outliner(table: Table, tree: Hierarchy): (entries: Entries) => readonly Node[] {
  const [idOf, parentId, order] = [identifier(table), parentOf(table, tree), orderOf(table, tree)];
  let last = { entries: [] as Entries, places: new Map<RowId, Place>(), top: [] as Place[], hasCycle: false };
  let roots: readonly Node[] = [];

  /** Places every row, and returns them with children before their parents. */
  function arrange(entries: Entries): Place[] {
    const places = new Map<RowId, Place>();
    for (const entry of entries) {
      const id = idOf(entry.value);
      places.set(id, { entry, node: last.places.get(id)?.node, children: [], parent: undefined, seenFrom: undefined });
    }
    last = { entries, places, top: [], hasCycle: false };
    for (const place of places.values()) place.parent = places.get(parentId(shown(place.entry)));
    for (const place of places.values()) last.hasCycle = breakCycle(place) || last.hasCycle;
    for (const place of places.values()) (place.parent?.children ?? last.top).push(place);
    const downwards = [...last.top];
    for (const { children } of downwards) for (const child of children) downwards.push(child);
    return downwards.reverse();
  }

  /** If a few rows have changed and each has kept its parent, the way up from each. */
  function edit(entries: Entries): Place[] | undefined {
    if (entries.length !== last.entries.length || last.hasCycle) return undefined;
    const unlike = (ours: Entries, theirs: Entries) => ours.filter((entry, at) => entry !== theirs[at]);
    const [before, after] = [unlike(last.entries, entries), unlike(entries, last.entries)];
    const links = (edited: Entries) => edited.flatMap((entry) => [idOf(entry.value), parentId(shown(entry))]);
    if (after.length > FEW || !sameItems(links(before), links(after))) return undefined;
    last.entries = entries;
    return after.flatMap((entry) => {
      const path = [Object.assign(last.places.get(idOf(entry.value)) as Place, { entry })];
      for (const { parent } of path) if (parent) path.push(parent);
      return path;
    });
  }

  function nodes(siblings: Place[], before: readonly Node[] | undefined): readonly Node[] {
    const list = siblings.sort(order).map(({ node }) => node as Node);
    return before && sameItems(list, before) ? before : list;
  }

  return (entries) => {
    for (const place of edit(entries) ?? arrange(entries)) {
      const { entry, parent, node: old } = place;
      const children = nodes(place.children, old?.children);
      const is_detached = !parent && shown(entry)[tree.parent] != null;
      if (old?.entry === entry && old.children === children && old.is_detached === is_detached) continue;
      place.node = { key: entry.value[table.key[0] as string], entry, children, is_detached };
    }
    roots = nodes(last.top, roots);
    return roots;
  };
}

function orderOf(table: Table, tree: Hierarchy): (a: Place, b: Place) => number {
  const columns = tree.sort === undefined ? [] : [tree.sort, ...table.key];
  return (a, b) => {
    for (const column of columns) {
      const [left, right] = [shown(a.entry)[column], shown(b.entry)[column]];
      const isNull = left == null || right == null;
      const order = isNull ? Number(left == null) - Number(right == null) : typeOf(table, column).compare(left, right);
      if (order) return order;
    }
    return 0;
  };
}

/** If the way up from `start` ends in a cycle, detaches one row of that: a predicted one, since a guess closed it. */
function breakCycle(start: Place): boolean {
  let place: Place | undefined = start;
  for (; place && !place.seenFrom; place = place.parent) place.seenFrom = start;
  if (place?.seenFrom !== start) return false;
  const cycle = [place];
  for (let next = place.parent as Place; next !== place; next = next.parent as Place) cycle.push(next);
  const inState = (state: string) => cycle.find(({ entry }) => entry.state === state);
  (inState("pending") ?? inState("saving") ?? place).parent = undefined;
  return true;
}
