import { appOf, jsonOf } from "./types.js";

/** The derived update of a table's `writable` columns, in the form that `randomMutation` gives. */
export function patchOf(table) {
  return {
    name: `patch:public.${table.name}`,
    patches: table.name,
    tables: [table],
    shapes: new Set(["patch"]),
    sql: `-- The patch of ${table.name}`,
    signature: { draw: (situation) => draw(situation, table), addressesNoRow: () => false },
  };
}

function draw(situation, table) {
  const { random } = situation;
  const parts = { key: situation.oldKey(table).map((value, at) => ({ ...table.key[at], value })), set: [], inc: [] };
  for (const { name, type } of random.some(1, 2, table.writable)) {
    const { amounts, values } = random.chance(0.2) && type.wide ? type.wide : type;
    if (amounts && random.chance(0.4)) parts.inc.push({ name, type, value: random.pick(amounts) });
    else parts.set.push({ name, type, value: random.chance(0.1) ? null : random.pick(values) });
  }
  const members = (list) => list.map(({ name, type, value }) => `"${name}":${jsonOf(type, value)}`);
  const byName = (list, make) => Object.fromEntries(list.map((each) => [each.name, make(each)]));
  const app = ({ type, value }) => appOf(type, value);
  return {
    values: byName(Object.values(parts).flat(), ({ value }) => value),
    app: {
      key: parts.key.length > 1 ? byName(parts.key, app) : app(parts.key[0]),
      changes: {
        ...byName(parts.set, (each) => ({ set: app(each) })),
        ...byName(parts.inc, (each) => ({ inc: app(each) })),
      },
    },
    json: `{${Object.entries(parts).map(([verb, list]) => `"${verb}":{${members(list)}}`)}}`,
  };
}
