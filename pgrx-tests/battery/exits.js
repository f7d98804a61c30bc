// The refusals that lie outside the proof. Each must have the right SQLSTATE, and a cause in the rows that it met.

import { uuid } from "./types.js";

export const EXITS = ["purged row", "purged parent", "lost access", "numeric overflow", "reused uuid"];

/** ShipRel's ops, each with its table, its whole key and what it gives each column. */
export function resolve(tables, ops) {
  return ops.map(({ verb, table: name, key, values = [], fields = [] }) => {
    const table = tables.find((table) => table.name === name);
    const given = (list) =>
      Object.fromEntries(list.flatMap(([column, how, value]) => (how === "=" ? [[column, value]] : [])));
    const [inserted, set] = [given(values), given(fields)];
    const increments = fields.filter(([, how]) => how === "+" || how === "-");
    return {
      verb,
      inserts: values.length > 0,
      table,
      inserted,
      set,
      increments,
      key: key ?? table.key.map(({ name }) => inserted[name] ?? null),
    };
  });
}

/** The exit that explains the refusal of these ops in state `before`, if there is one. */
export function exitOf({ sqlstate, constraint }, ops, before) {
  const isHidden = (record) => record !== undefined && !record.table.admits(record.cells);
  const own = ({ table, key }) => before.byKey(table, key);
  // A row that the write itself inserts was not purged, and a null names no row at all.
  const isPurged = (table, key, at) =>
    !key.includes(null) &&
    !before.byKey(table, key) &&
    !ops.slice(0, at).some((op) => op.table === table && `${op.key}` === `${key}`);
  const parents = ops.flatMap((op, at) => links(op).map((link) => ({ ...link, at })));
  const addressed = (op) => op.verb === "update" || op.verb === "delete";

  if (sqlstate === "P0002" && ops.some((op, at) => addressed(op) && isPurged(op.table, op.key, at)))
    return "purged row";
  if (sqlstate === "P0002" && ops.some((op) => addressed(op) && isHidden(own(op)))) return "lost access";
  // An upsert of another user's row fails its policy, or if it does nothing, finds no row to show for it.
  const isDenied = sqlstate === "42501" || sqlstate === "P0002";
  if (isDenied && ops.some((op) => op.verb === "upsert" && isHidden(own(op)))) return "lost access";

  // A parent that is not the user's is refused exactly as a missing one.
  const blamed = parents.filter(({ foreign }) => sqlstate === "23503" && constraint === foreign.name);
  const outlivesChildren = ({ onDelete, parent }) => onDelete === "CASCADE" || parent.hasTrash;
  if (blamed.some(({ foreign, key }) => isHidden(before.byKey(foreign.parent, key)))) return "lost access";
  if (blamed.some(({ foreign, key, at }) => outlivesChildren(foreign) && isPurged(foreign.parent, key, at))) {
    return "purged parent";
  }

  if (sqlstate === "22003" && overflows(ops, before)) return "numeric overflow";
  const isReused = (op) =>
    op.verb === "insert" &&
    constraint === `${op.table.name}_pkey` &&
    op.table.key.some(({ type }) => type === uuid) &&
    (own(op) || ops.some((other) => other !== op && other.table === op.table && `${other.key}` === `${op.key}`));
  if (sqlstate === "23505" && ops.some(isReused)) return "reused uuid";
}

function links({ table, inserted, set }) {
  return table.foreignKeys.map((foreign) => ({
    foreign,
    key: foreign.columns.map(({ name }) => set[name] ?? inserted[name] ?? null),
  }));
}

const defaults = ({ columns }) => Object.fromEntries(columns.map(({ name, fallback }) => [name, fallback]));

/** Follows each number through the ops, in arithmetic that has no limits. */
function overflows(ops, before) {
  const rows = new Map();
  for (const { table, key, verb, inserted, set, increments } of ops) {
    const place = `${table.name} ${key}`;
    const row = rows.has(place) ? rows.get(place) : before.byKey(table, key)?.cells;
    const next = verb === "delete" ? undefined : row ? { ...row, ...set } : { ...defaults(table), ...inserted };
    rows.set(place, next);
    for (const [column, sign, amount] of row ? increments : []) {
      if (row[column] == null || amount === null) continue;
      const { limit, bound = Number.POSITIVE_INFINITY } = table.columns.find(({ name }) => name === column).type;
      const exact = limit ? BigInt : Number;
      const sum = sign === "+" ? exact(row[column]) + exact(amount) : exact(row[column]) - exact(amount);
      if (limit ? sum >= limit || sum < -limit : Number.isFinite(bound) && Math.abs(sum) >= bound - 1e-9) return true;
      next[column] = sum;
    }
  }
  return false;
}
