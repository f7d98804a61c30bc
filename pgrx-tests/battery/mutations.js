// Random mutations of every shape.

import { Arrays, withHoles } from "./arrays.js";
import { comparable, condition } from "./conditions.js";
import { Signature, SQL_STYLES } from "./signature.js";
import { arrayOf, constant, quote, timestamptz } from "./types.js";

const SHAPES = {
  insert: (body, table) => [body.insert(table)],
  "insert of two rows": (body, table) => [body.insert(table, { rows: 2 })],
  "insert of a parent and its child": (body, table) => body.family(table),
  "insert from arrays": (body, table) => [body.insert(table, { isMany: true })],
  upsert: (body, table) => [body.insert(table, { merges: true })],
  "upsert from arrays": (body, table) => [body.insert(table, { merges: true, isMany: true })],
  set: (body, table) => [body.update(table, 0)],
  increment: (body, table) => [body.update(table, 0.9)],
  "update of many": (body, table) => [body.update(table, 0.3, "any")],
  "update from arrays": (body, table) => [body.update(table, 0.3, "unnest")],
  "update of a list": (body, table) => [body.update(table, 0.3, "list")],
  delete: (body, table) => [body.delete(table)],
  "delete of many": (body, table) => [body.delete(table, "any")],
};
const COMMON = ["insert", "insert", "upsert", "set", "set", "set", "set", "increment", "increment", "update of many"];

export const MUTATION_SHAPES = [...Object.keys(SHAPES), "several statements", "guard", "patch", ...SQL_STYLES];

export function randomMutation(random, name, all) {
  const body = new Body(random, name);
  const tables = random.list(1, random.chance(0.25) ? 3 : 1, () => random.pick(all));
  const statements = tables.flatMap((table) => {
    const shape = random.pick(random.chance(0.5) ? COMMON : Object.keys(SHAPES));
    body.shapes.add(shape);
    return SHAPES[shape](body, table);
  });
  const style = random.chance(0.03) ? "procedural body" : random.pick(SQL_STYLES);
  const { signature, shapes, purges } = body;
  if (statements.length > 1) shapes.add("several statements");
  shapes.add(style);
  const option = style === "procedural body" ? ", kind => 'server'" : purges ? ", purges => true" : "";
  const sql = `${signature.create("void", statements, style)}\nSELECT ship.mutation('${name}'${option});`;
  return { name, signature, shapes, tables, sql };
}

class Body {
  shapes = new Set();
  purges = false;
  #random;
  /** The parameters that have named a row, by table. */
  #keys = new Map();
  /** A careful author leaves out the needless risks, so that their mutation is accepted, or misses by one rule. */
  #isCareful;

  constructor(random, name) {
    this.#random = random;
    this.#isCareful = random.chance(0.6);
    this.signature = new Signature(random, name);
  }

  family(table) {
    const foreign = this.#random.pick(table.foreignKeys);
    if (!foreign) return [this.insert(table)];
    const parent = this.insert(foreign.parent);
    return [parent, this.insert(table, { under: { foreign, key: this.#keys.get(foreign.parent) } })];
  }

  insert(table, { rows = 1, isMany = false, merges = false, under } = {}) {
    const random = this.#random;
    const needed = ({ notNull, hasDefault, type }) => (notNull || type.notNull) && !hasDefault;
    const columns = table.plain.filter((column) => random.chance(needed(column) ? 0.98 : this.#isCareful ? 0.3 : 0.6));
    const links = table.foreignKeys.filter((key) => key === under?.foreign || random.chance(key.notNull ? 0.98 : 0.4));
    const arrays = isMany ? new Arrays(this.signature) : undefined;
    const row = () => [
      ...this.#key(table, (situation) => situation.newKey(table, merges ? 0.6 : 0.06), arrays),
      ...columns.map((column) => this.#value(column, arrays)),
      ...links.flatMap((foreign) => (foreign === under?.foreign ? under.key : this.#link(foreign, arrays))),
    ];
    const all = [...table.key, ...columns, ...links.flatMap((foreign) => foreign.columns)];
    const values = random.list(rows, rows, () => row().join(", "));
    const source = arrays ? `SELECT ${values} FROM ${arrays.unnest()}` : `VALUES (${values.join("), (")})`;
    const conflict = merges ? ` ON CONFLICT (${table.key.map(({ name }) => name)}) ${this.#merge(table, columns)}` : "";
    return `INSERT INTO ${table.name} (${all.map(({ name }) => name).join(", ")}) ${source}${conflict}`;
  }

  /** `increments` is the chance that a number is added to. `many` says how it addresses several rows, if it does. */
  update(table, increments, many) {
    const random = this.#random;
    const arrays = many === "unnest" ? new Arrays(this.signature) : undefined;
    const numbers = table.plain.filter(({ type }) => type.amounts);
    const columns = random.some(
      1,
      random.pick([1, 1, 2, 4]),
      numbers.length && increments > 0.5 ? numbers : table.plain,
    );
    const fields = columns.map((column) =>
      column.type.amounts && random.chance(increments)
        ? `${column.name} = ${column.name} ${random.pick(["+", "-"])} ${this.#amount(column, arrays)}`
        : `${column.name} = ${this.#value(column, arrays)}`,
    );
    for (const foreign of table.foreignKeys.filter(() => random.chance(0.15))) {
      fields.push(...this.#link(foreign, arrays).map((value, at) => `${foreign.columns[at].name} = ${value}`));
    }
    const where = this.#where(table, many, arrays);
    return `UPDATE ${table.name} SET ${fields.join(", ")}${arrays ? ` FROM ${arrays.unnest()}` : ""} WHERE ${where}`;
  }

  delete(table, many) {
    this.purges ||= table.hasTrash;
    return `DELETE FROM ${table.name} WHERE ${this.#where(table, many)}`;
  }

  #merge(table, columns) {
    const random = this.#random;
    if (!columns.length || random.chance(0.3)) return "DO NOTHING";
    const fields = random.some(1, 3, columns).map(({ name, type }) => {
      if (!type.amounts || random.chance(0.5)) return `${name} = EXCLUDED.${name}`;
      return `${name} = ${table.name}.${name} + ${random.chance(0.5) ? `EXCLUDED.${name}` : 1}`;
    });
    return `DO UPDATE SET ${fields.join(", ")}${this.#guard(table, "WHERE")}`;
  }

  #where(table, many, arrays) {
    const [first, ...rest] = table.key;
    const named = this.#keys.get(table);
    const draw = (situation) => situation.oldKey(table);
    if (many === "list" && !rest.length) {
      return `${first.name} IN (${this.#key(table, draw)}, ${this.#key(table, draw)})${this.#guard(table, "AND")}`;
    }
    if (many && !arrays) {
      const rows = {};
      const sharing = (keys) => keys.filter((key) => `${key.slice(1)}` === `${keys[0].slice(1)}`);
      const keys = (situation) =>
        situation.once(rows, () => sharing(situation.random.list(1, 3, () => draw(situation))));
      const others = rest.map(({ name, type }, at) => {
        const param = this.signature.add(type, { draw: (situation) => keys(situation)[0][at + 1], nullable: 0 });
        return ` AND ${name} = ${param}`;
      });
      const firsts = (situation) => (situation.random.chance(0.03) ? [] : keys(situation).map(([part]) => part));
      const array = this.signature.add(arrayOf(first.type), { draw: withHoles(firsts), nullable: 0.03 });
      this.signature.rowLists.push([array]);
      return `${first.name} = ANY (${array})${others.join("")}${this.#guard(table, "AND")}`;
    }
    const key = named && !arrays && this.#random.chance(0.4) ? named : this.#key(table, draw, arrays);
    return table.key.map(({ name }, at) => `${name} = ${key[at]}`).join(" AND ") + this.#guard(table, "AND");
  }

  #guard(table, word) {
    const columns = comparable(table.plain).filter(({ isComputed }) => !isComputed);
    if (!columns.length || this.#isCareful || !this.#random.chance(0.25)) return "";
    this.shapes.add("guard");
    const qualified = columns.map(({ name, type }) => ({ name: `${table.name}.${name}`, type }));
    const scope = { param: (type) => this.signature.add(type), note() {} };
    return ` ${word} ${condition(this.#random, qualified, scope, 1)}`;
  }

  /** One parameter for each column of a key that `draw` makes. */
  #parts(table, draw, arrays, nullable) {
    const row = {};
    return table.key.map(({ type }, at) => {
      if (arrays) return arrays.add(type, (situation) => arrays.each(situation, row, draw).map((key) => key[at]));
      return this.signature.add(type, {
        draw: (situation) => situation.once(row, () => draw(situation))[at],
        nullable,
      });
    });
  }

  #key(table, draw, arrays) {
    const key = this.#parts(table, draw, arrays, this.#isCareful ? 0 : 0.04);
    if (!arrays) this.#keys.set(table, key);
    return key;
  }

  #link({ parent, notNull }, arrays) {
    if (!notNull && this.#random.chance(0.15)) return parent.key.map(({ type }) => `NULL::${type.sql}`);
    return this.#parts(parent, (situation) => situation.oldKey(parent), this.#random.chance(0.5) && arrays, 0.1);
  }

  #value({ type, notNull }, arrays) {
    const random = this.#random;
    const nullable = this.#isCareful && (notNull || type.notNull) ? 0 : 0.2;
    if (type === timestamptz && random.chance(0.3)) return "now()";
    if (type.family === "text" && random.chance(0.08)) return "ship.user_id()";
    if (random.chance(0.15)) {
      const value = random.chance(0.15) ? null : undefined;
      return arrays ? `${constant(random, type, value)}::${type.base}` : constant(random, type, value);
    }
    const declared = type.wide && random.chance(0.5) ? type.wide : (type.over ?? type);
    const wanted = type.over && random.chance(0.3) ? type : declared;
    const one = ({ random }) =>
      random.pick((random.chance(0.2) ? (type.wide ?? type) : type).values.filter(fits(wanted)));
    if (type.base === "text" && random.chance(0.1)) return `btrim(${this.signature.add(declared, { nullable })})`;
    if (!arrays || type.element || random.chance(0.3)) return this.signature.add(wanted, { draw: one, nullable });
    return arrays.add(declared, (situation) => arrays.each(situation, one, one));
  }

  #amount({ type }, arrays) {
    const random = this.#random;
    // Postgres would add a bare number to a `real` in double precision.
    const spell = (amount) => (type.base === "real" ? quote(amount) : constant(random, type, amount));
    if (random.chance(0.55)) return spell(random.pick(type.amounts));
    const draw = ({ random }) => random.pick(random.chance(0.9) ? type.amounts : type.values);
    if (arrays) return arrays.add(type.over ?? type, (situation) => arrays.each(situation, draw, draw));
    return this.signature.add(type.over ?? type, { draw, nullable: 0.05 });
  }
}

/** An integer that a JavaScript number cannot hold is no argument for a type that takes numbers. */
const fits = (type) => (value) => type.family !== "integer" || type.base === "bigint" || Number.isSafeInteger(+value);
