import { appOf, jsonOf, quote } from "./types.js";

const STYLES = {
  "atomic body": (body) => `BEGIN ATOMIC${body}\nEND`,
  "string body": (body) => `LANGUAGE sql AS $$${body}\n$$`,
  "procedural body": (body) => `LANGUAGE plpgsql AS $$ BEGIN${body}\nEND $$`,
};
export const SQL_STYLES = ["atomic body", "string body"];

/** The parameters of one random function, gathered while its body is written. */
export class Signature {
  params = [];
  /** For each statement over arrays, the parameters that list its rows. */
  rowLists = [];
  #random;

  constructor(random, name) {
    this.#random = random;
    this.name = name;
  }

  /** Declares a parameter and returns its name. `draw` makes an argument, by default any value of the type. */
  add(type, { draw = ({ random }) => anyValue(random, type), nullable = 0.15 } = {}) {
    const random = this.#random;
    const name = `p${this.params.length}`;
    const hasConstant = nullable > 0 && type.values && random.chance(0.05);
    const fallback = random.chance(nullable) ? null : hasConstant ? random.pick(type.values) : undefined;
    this.params.push({ name, type, draw, fallback });
    return random.chance(0.2) ? `${this.name}.${name}` : name;
  }

  /** In the order of declaration, where those with defaults must come last. */
  get declared() {
    const isOptional = ({ fallback }) => fallback !== undefined;
    return [...this.params.filter((param) => !isOptional(param)), ...this.params.filter(isOptional)];
  }

  /** The statement that creates the function. */
  create(returns, statements, style) {
    const params = this.declared.map(
      ({ name, type, fallback }) => `${name} ${type.sql}${fallback === undefined ? "" : ` DEFAULT ${quote(fallback)}`}`,
    );
    const body = statements.map((statement) => `\n  ${statement};`).join("");
    return `CREATE FUNCTION ${this.name}(${params.join(", ")}) RETURNS ${returns} ${STYLES[style](body)};`;
  }

  /** Whether these arguments leave some statement with no rows to write, so that Postgres checks nothing of it. */
  addressesNoRow(values) {
    return this.rowLists.some((names) => names.every((name) => !values[name.split(".").at(-1)]?.length));
  }

  /** Random arguments: by name as `values`, for the client as `app`, and for Postgres as `json`. */
  draw(situation) {
    const [values, app, members] = [{}, {}, []];
    for (const { name, type, draw, fallback } of this.params) {
      const isDefault = fallback !== undefined && situation.random.chance(0.25);
      values[name] = isDefault ? fallback : draw(situation);
      if (isDefault && situation.random.chance(0.5)) continue;
      app[name] = appOf(type, values[name]);
      members.push(`"${name}":${jsonOf(type, values[name])}`);
    }
    return { values, app, json: `{${members}}` };
  }
}

export function anyValue(random, type) {
  if (type.values) return random.pick(type.values);
  return random.list(0, 3, () => (random.chance(0.15) ? null : random.pick(type.element.values)));
}
