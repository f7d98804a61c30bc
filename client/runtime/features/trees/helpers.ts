// `db.tree`: the helpers of each table that `ship.tree` declares.

import { Live } from "../../api/live.js";
import { type Entry, InvalidArgument } from "../../api/states.js";
import type { Core } from "../../core/internals.js";
import { bindValues } from "../../schema/call.js";
import { type Row, type Table, typeOf } from "../../schema/schema.js";
import { shown } from "../shared/held.js";
import { between, RANDOM_DIGITS, spread } from "../shared/sort-keys.js";
import { flawOf, type Hierarchy } from "./advice.js";
import type { SortedTree, Tree } from "./api.js";
import { type Node, outliner } from "./outline.js";

/** `place` makes no longer key. */
const MAX_KEY_LENGTH = 48;

/** When it has to give neighbours new keys, it takes in enough of them for keys this short. */
const FRESH_KEY_LENGTH = 24;

type Sorting = Omit<SortedTree<Entry<Row>, unknown>, keyof Tree<unknown, unknown>>;

export function outline(core: Core, table: Table, tree: Hierarchy): Tree<Entry<Row>, unknown> {
  return {
    nodes: (rows) => Live.derive(rows, outliner(table, tree)) as never,
    keys(node) {
      const nodes = [node];
      for (const { children } of nodes) for (const child of children) nodes.push(child);
      return nodes.map(({ key }) => key);
    },
    canMove(key, parent) {
      const type = typeOf(table, table.key[0] as string);
      const [given] = bindValues("canMove", { key: { type }, parent: { type, default: null } }, { key, parent });
      return !flawOf(core, table, tree, [{ verb: "update", id: given.key, set: { [tree.parent]: given.parent } }]);
    },
    ...(tree.sort !== undefined && sorting(core, tree.sort)),
  };
}

function sorting({ host }: Core, column: string): Sorting {
  const random = () => host.randomBytes(RANDOM_DIGITS);
  const sortOf = (node: Node | undefined) => (node ? shown(node.entry)[column] : null) as string | null;
  return {
    sortKey(before, after) {
      const key = between(before ?? null, after ?? null, random());
      if (key === undefined) throw new InvalidArgument(`sortKey: no key is between "${before}" and "${after}"`);
      return key;
    },
    place(siblings, index, resort) {
      if (!Number.isInteger(index) || index < 0 || index > siblings.length) {
        throw new InvalidArgument(`place: expected an index from 0 to ${siblings.length}`);
      }
      // A row with no key sorts last, so it cannot come before one that has a key.
      const isKeyed = (from: number) => !from || sortOf(siblings[from - 1]) !== null;
      const key = isKeyed(index) && between(sortOf(siblings[index - 1]), sortOf(siblings[index]), random());
      if (key && key.length <= MAX_KEY_LENGTH) return key;
      for (let reach = 1; ; reach *= 2) {
        const [from, to] = [Math.max(0, index - reach), Math.min(siblings.length, index + reach)];
        const keys = isKeyed(from) && spread(sortOf(siblings[from - 1]), sortOf(siblings[to]), to - from + 1, random());
        if (!keys || (keys[0] as string).length > FRESH_KEY_LENGTH) continue;
        const [own] = keys.splice(index - from, 1);
        for (const [at, sort] of keys.entries()) resort((siblings[from + at] as Node).key, sort);
        return own as string;
      }
    },
  };
}
