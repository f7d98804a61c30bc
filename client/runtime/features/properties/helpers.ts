// `db.properties`: the helpers of each table that `ship.properties` declares.

import { set } from "../../api/changes.js";
import type { Patchable } from "../../api/client.js";
import { Live } from "../../api/live.js";
import { InvalidArgument } from "../../api/states.js";
import type { Core, Untyped } from "../../core/internals.js";
import { scopesOf } from "../../replica/replica.js";
import { labelOf, type Row, type Table } from "../../schema/schema.js";
import { text } from "../../values/text.js";
import { identical } from "../../values/type.js";
import { Groups } from "../shared/groups.js";
import { shown } from "../shared/held.js";
import { type Entries, NONE } from "../shared/lists.js";
import { newUuid } from "../shared/new-uuid.js";
import { between, RANDOM_DIGITS } from "../shared/sort-keys.js";
import type { Properties, Property, PropertyCell } from "./api.js";
import { LayeredMap } from "./layered-map.js";

export interface Bag {
  /** It begins the name of each of its functions. */
  readonly name: string;
  readonly properties: Table;
  readonly options: Table;
}

type Cells = Readonly<Record<string, PropertyCell>>;

/** From the state that says most about a value to the one that says least. */
const STATES = ["confirmed", "corrected", "saving", "pending", "failed"];

export function properties(core: Core, db: Untyped, bag: Bag): Properties<unknown, unknown, unknown> {
  const query = (part: string, args: Row) => db.query[`${bag.name}_${part}`]?.(args);
  const mutate = (part: string, args: Row) => db.mutate[`${bag.name}_${part}`]?.(args);
  const patch = (table: Table) => db.table[labelOf(core.schema, table)] as Patchable<unknown, Row>;
  const update = ({ id }: Property, changes: Row) => patch(bag.properties).update(id, changes);
  const updateOption = (property: Property, id: string, changes: Row) =>
    patch(bag.options).update({ property_id: property.id, id }, changes);
  const archived = () => ({ archived_at: set(new Date(core.host.now())) });

  /** The last sort key that was made here for each list, which no query may hold yet. */
  const latest = new Map<string, string>();

  /** A sort key after those of the rows that have `value` in `column`. */
  function last(table: Table, column: string, value: unknown): string {
    const list = `${column} ${value}`;
    const rows = scopesOf(core.cache.replica, table, true).flatMap((scope) => scope.list().map(shown));
    const keys = rows.filter((row) => `${row[column]}` === `${value}`).map((row) => row.sort_key as string);
    const highest = [...keys, latest.get(list) ?? ""].sort(text.compare).at(-1) as string;
    const key = between(highest, null, core.host.randomBytes(RANDOM_DIGITS)) as string;
    latest.set(list, key);
    return key;
  }

  return {
    definitions: (scope) => query("properties_in", { scope }),
    values(visible) {
      const rows = query("values_of", { properties: [...new Set(visible.map(({ id }) => id))].sort() });
      return Live.derive(rows as Live<Entries>, byRow());
    },
    define(scope_id, { name, type, sort_key = last(bag.properties, "scope_id", scope_id) }) {
      const id = newUuid(core.host);
      mutate("add_property", { id, scope_id, name, type, sort_key });
      return { id, type };
    },
    addOption(property, label, sort_key = last(bag.options, "property_id", property.id)) {
      expectType("addOption", property, property.type.endsWith("select"));
      const id = newUuid(core.host);
      mutate("add_option", { property_id: property.id, id, label, sort_key });
      return id;
    },
    set(row_id, property, value) {
      const { id: property_id, type } = property;
      expectType("set", property, type !== "multi_select");
      if (value === undefined) throw new InvalidArgument("set: the value is missing, and null would clear it");
      mutate("set_value", { row_id, property_id, type, [columnOf(type)]: value });
    },
    choose(row_id, property, { add = [], remove = [] }) {
      expectType("choose", property, property.type === "multi_select");
      mutate("choose", { row_id, property_id: property.id, added: [...new Set(add)], removed: [...new Set(remove)] });
    },
    rename: (property, name) => update(property, { name: set(name) }),
    archive: (property) => update(property, archived()),
    restore: (property) => update(property, { archived_at: set(null) }),
    renameOption: (property, option, label) => updateOption(property, option, { label: set(label) }),
    archiveOption: (property, option) => updateOption(property, option, archived()),
    async retype({ id: property }, type) {
      const id = newUuid(core.host);
      const stranded = (await mutate("retype", { property, new_id: id, new_type: type })) as number;
      return { property: { id, type }, stranded };
    },
  };
}

/** The fold of value rows into each row's cells, which stay the same object until one of them changes. */
function byRow(): (entries: Entries) => ReadonlyMap<unknown, Cells> {
  const rows = new Groups((entry) => [[shown(entry).row_id, entry]]);
  let known = new LayeredMap<unknown, Cells>();
  return (entries) => {
    const edits = new Map<unknown, Cells | undefined>();
    for (const key of rows.update(entries)) {
      const cells = cellsOf(rows.byKey.get(key) ?? NONE);
      if (!identical(known.get(key) ?? {}, cells)) edits.set(key, Object.keys(cells).length ? cells : undefined);
    }
    if (edits.size) known = known.with(edits);
    return known;
  };
}

function cellsOf(entries: Entries): Cells {
  const cells: Record<string, PropertyCell> = {};
  for (const entry of entries) {
    const row = shown(entry);
    const [id, type] = [row.property_id as string, row.type as string];
    const [earlier, own] = [cells[id], row[columnOf(type)]];
    if (own == null) continue;
    const value = type === "multi_select" ? [...((earlier?.value as readonly string[]) ?? []), own] : own;
    const state = STATES[Math.max(STATES.indexOf(entry.state), STATES.indexOf(earlier?.state ?? ""))];
    cells[id] = { type, value, state } as PropertyCell;
  }
  return cells;
}

function columnOf(type: string): string {
  return type.endsWith("select") ? "option_id" : `${type}_value`;
}

function expectType(helper: string, { type }: Property, fits: boolean): void {
  if (!fits) throw new InvalidArgument(`${helper}: it does not apply to a property of type ${type}`);
}
