// Local answers under a limit. A row is shown only if the client can tell that it is among the first.

import type { Entry } from "../../api/states.js";
import type { Scope } from "../../replica/scope.js";
import { patch, sort } from "../../replica/sorted.js";
import { identifier, type Query, type Row } from "../../schema/schema.js";
import { identical } from "../../values/type.js";
import { type Select, selectAll } from "../local/answer.js";
import type { Conditions } from "../local/conditions.js";
import { covers } from "../local/coverage.js";
import { candidates, countIn, findHeld, findIn } from "../local/lookup.js";
import { groupOf, type LinkedQuery } from "../shared/links.js";
import type { Entries } from "../shared/lists.js";
import { isPredicted } from "./cut.js";
import { countOf, heldArgs } from "./limits.js";

/** They take the places of rows that writes move out. */
const SPARE_ROWS = 32;
/** Up to this many rows are sorted, in place of a search along a list that has their order. */
const FEW = 1024;

const settledLists = new WeakMap<Entries, Entries>();

export function limited(query: Query): LinkedQuery {
  const { table, order, limit } = query;
  const idOf = identifier(table);
  const heldLimit = (scope: Scope) => countOf(limit, heldArgs(scope));

  const select: Select = (replica, scope, conditions, isCovered, into) => {
    const count = countOf(limit, scope.call.args);
    if (!(count >= 0)) return undefined;
    // With no order, any rows will do.
    if (!isCovered && order.length === table.key.length) return selectAll(replica, scope, conditions, false, into);

    // A scope with this order has the first rows, although it may not have them all.
    const isFull = (other: Scope) => (other.query as LinkedQuery).isFull?.(other, conditions);
    const sources = [...replica.state(table).scopes].filter(
      (other) => identical(other.query.order, order) && covers(other, conditions) && !(isCovered && isFull(other)),
    );
    const lists = isCovered ? sources.slice(0, 1) : sources;
    const firsts = lists.map((source) => firstOf(inOrder(source, conditions), scope, count));
    if (isCovered && !firsts.length)
      firsts.push(firstOf(sorted(scope, findHeld(replica, table, conditions)), scope, count));
    const [best] = firsts.sort((a, b) => b.rows.length - a.rows.length);
    if (scope.guessesOrder && !(best?.isSure && isCovered && best.rows.length <= count)) return false;
    for (const entry of best?.rows ?? []) into.set(idOf(entry.value), entry);
    return !!best?.isSure && (isCovered || best.rows.length > count);
  };

  function isFull(scope: Scope, conditions: Conditions): boolean {
    const { on = [] } = scope.query as LinkedQuery;
    const parent = new Map(on.flatMap(([, here]) => [...conditions].filter(([column]) => column === here)));
    return !heldLimit(scope) || siblings(scope, parent).length > heldLimit(scope);
  }

  function isSpare(scope: Scope, value: Row): boolean {
    const last = siblings(scope, groupOf(scope, value))[heldLimit(scope) - 1];
    return !heldLimit(scope) || (!!last && scope.order.compare({ value }, last) > 0);
  }

  function shown(scope: Scope): Entries {
    const list = scope.list();
    if (scope.parent) return list;
    // A row that only a request moves out stays on screen, however far down it goes.
    const end = countOf(limit, scope.call.args) + list.filter(isPredicted).length;
    return list.filter((entry, at) => at < end || isPredicted(entry));
  }

  return { ...query, select, isFull, isSpare, shown };
}

/** Those of `entries` that are sure to be among the first `count` that `scope` admits, and some spare ones. */
function firstOf(entries: Entries, scope: Scope, count: number): { rows: Entries; isSure: boolean } {
  const rows: Entry<Row>[] = [];
  let unknown = 0;
  for (const entry of entries) {
    if (rows.length + unknown >= count + (unknown ? 0 : SPARE_ROWS)) break;
    const isAdmitted = scope.admits(entry.value);
    if (isAdmitted) rows.push(entry);
    else if (isAdmitted === undefined) unknown++;
  }
  return { rows, isSure: !unknown || rows.length > count };
}

/** The confirmed entries of `source`, or fewer that still have all those which meet `conditions`. */
function inOrder(source: Scope, conditions: Conditions): Entries {
  const lists = candidates(source, conditions);
  const isFew = source.parent || (lists && countIn(lists) <= FEW);
  return isFew ? sorted(source, findIn(source, conditions)) : confirmedIn(source);
}

/** The confirmed entries under one parent, in order. */
function siblings(scope: Scope, parent: Conditions): Entries {
  return scope.parent ? sorted(scope, findIn(scope, parent)) : confirmedIn(scope);
}

function confirmedIn(scope: Scope): Entries {
  const list = scope.list();
  if (!scope.overlaid.size) return list;
  const written = Array.from(scope.overlaid, ({ confirmed }) => ({ listed: undefined, at: 0, confirmed }));
  const settled = settledLists.get(list) ?? list.filter((entry) => !isPredicted(entry));
  settledLists.set(list, settled);
  return patch(settled, written, ({ confirmed }) => confirmed, scope.order);
}

function sorted({ order }: Scope, found: ReadonlyMap<unknown, Entry<Row>>): Entries {
  return sort(
    Array.from(found.values(), (listed) => ({ listed, at: 0 })),
    order,
  );
}
