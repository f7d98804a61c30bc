import type { Live } from "../../api/live.js";

/** One row of an ordered tree. It is the same object until the row, or one under it, changes. */
export interface TreeNode<Entry, Key = unknown> {
  readonly key: Key;
  readonly entry: Entry;
  readonly children: readonly TreeNode<Entry, Key>[];
  /** It has a parent, yet stands at the top: the query lacks that parent, or predictions make a cycle through it. */
  readonly is_detached: boolean;
}

/** A table that `ship.tree` declares. */
export interface Tree<Entry, Key> {
  /** The rows of a query as a tree, each exactly once. */
  nodes<Shown extends Entry>(rows: Live<readonly Shown[]>): Live<readonly TreeNode<Shown, Key>[]>;
  /** The keys of a node and of all under it, parents first. */
  keys(node: TreeNode<Entry, Key>): Key[];
  /** Whether the move makes no cycle, and stays in its scope and out of the trash, as far as the rows that this client holds can tell. */
  canMove(key: Key, parent: Key | null): boolean;
}

/** One with a `sort` column. */
export interface SortedTree<Entry, Key> extends Tree<Entry, Key> {
  /**
   * The sort key that puts a row at `index` among `siblings`, which leave that row out. If its neighbours tie, or their
   * keys have grown long, `resort` is first called for each sibling that needs a new key.
   */
  place(siblings: readonly TreeNode<Entry, Key>[], index: number, resort: (key: Key, sort: string) => void): string;
  /** A sort key between two others, where null is an end of the list. Throws if there is none. */
  sortKey(before: string | null, after: string | null): string;
}
