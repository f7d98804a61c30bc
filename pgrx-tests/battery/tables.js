// Random tables, with every class of constraint that the kind rules know.

import { lenient, plainColumn } from "./columns.js";
import { COMPARISONS, comparable, condition, ordered } from "./conditions.js";
import { boolean, integer, numeric, quote, text, timestamptz, USER, uuid } from "./types.js";

const KEYS = [[uuid], [uuid], [uuid], [integer], [text], [uuid, integer], [integer, text]];
const ON_DELETE = ["CASCADE", "CASCADE", "CASCADE", "RESTRICT", "NO ACTION", "SET NULL", "SET DEFAULT"];
const DEFERRALS = ["", "", "", " DEFERRABLE", " DEFERRABLE INITIALLY DEFERRED"];

/** One table. `create` makes it, and `finish` adds what its first rows need not obey and then syncs it. */
export class Table {
  /** The key's columns come first. One that `isComputed` may hold what no client could predict. */
  columns = [];
  /** The columns that are no part of a key, and that a statement may set. */
  plain = [];
  foreignKeys = [];
  /** The names of the constraints that wait for the commit. */
  deferred = [];
  /** The classes of constraint that it has. */
  features = new Set();
  create = [];
  finish = [];
  #random;
  #constraints = [];
  #serverFills = [];
  #options = [];

  constructor(random, name, earlier) {
    this.#random = random;
    this.name = name;
    this.key = random.pick(KEYS).map((type, at) => this.#add({ name: `k${at}`, type, notNull: true }));
    if (this.key.length > 1) this.features.add("composite key");
    this.plain = random.list(4, 7, (at) => this.#add(plainColumn(random, this, `c${at}`)));
    for (const column of this.plain) if (column.isComputed && random.chance(0.5)) this.#fill(column);
    for (const parent of random.some(0, 2, [...earlier, ...earlier, this])) this.#foreignKey(parent);
    random.list(0, 2, () => this.#check());
    for (const column of this.plain.filter(({ type }) => type.amounts && random.chance(0.3))) {
      this.#constraints.push(`CONSTRAINT ${this.#name("check")} CHECK (${lenient(random, column)})`);
    }
    if (random.chance(0.4)) this.#index();
    if (random.chance(0.2)) this.#generated();
    if (random.chance(0.3)) this.#trigger();
    if (random.chance(0.3)) this.#softDelete();
    if (random.chance(0.1)) this.#writePolicy();
    this.#access();
    this.writable = random.some(1, 4, this.plain);
    this.#write();
  }

  #add(column) {
    this.columns.push({ definition: "", ...column });
    return this.columns.at(-1);
  }

  #name(suffix) {
    return `${this.name}_${suffix}${this.#constraints.length + this.finish.length}`;
  }

  #deferral(name) {
    const deferral = this.#random.pick(DEFERRALS);
    if (deferral) this.features.add("deferrable");
    if (deferral.endsWith("DEFERRED")) this.deferred.push(name);
    return deferral;
  }

  #constrainable() {
    return comparable(this.#random.chance(0.25) ? this.columns : this.plain);
  }

  #check() {
    const random = this.#random;
    const columns = this.#constrainable();
    if (!columns.length) return;
    const [column, other] = [random.pick(columns), random.pick(columns)];
    const twin = random.pick(columns.filter(({ type }) => type.family === column.type.family));
    const forms = {
      "check of one column": () => lenient(random, column),
      "check of several columns": () =>
        twin === column
          ? `${lenient(random, column)} ${random.pick(["AND", "OR"])} ${lenient(random, other)}`
          : `${ordered(column)} ${random.pick(COMPARISONS.slice(1))} ${twin.name}`,
      "check of any form": () => `${condition(random, [column, other], { note() {} }, 1)} OR ${lenient(random, other)}`,
      "check for nulls": () => `${other.name} IS NOT NULL OR ${random.pick(this.columns.slice(1)).name} IS NOT NULL`,
      "opaque check": () => `md5(${column.name}::text) > '3'`,
    };
    const form = random.pick(["check of one column", ...Object.keys(forms)]);
    const check = `CONSTRAINT ${this.#name("check")} CHECK (${forms[form]()})`;
    const isValid = random.chance(0.88);
    if (isValid) this.#constraints.push(check);
    else this.finish.push(`ALTER TABLE ${this.name} ADD ${check} NOT VALID;`);
    this.features.add(form).add(isValid ? "valid check" : "NOT VALID check");
  }

  #index() {
    const random = this.#random;
    const columns = random.some(1, 2, this.#constrainable()).map(({ name }) => name);
    if (!columns.length) return;
    const name = this.#name("unique");
    const form = random.pick(["unique", "partial unique", "exclusion"]);
    const partial = `${random.pick(this.plain).name} IS NOT NULL`;
    if (form === "partial unique") {
      this.indexed = `CREATE UNIQUE INDEX ${name} ON ${this.name} (${columns}) WHERE ${partial};`;
    } else {
      const rule = form === "unique" ? `UNIQUE (${columns})` : `EXCLUDE (${columns.map((of) => `${of} WITH =`)})`;
      this.#constraints.push(`CONSTRAINT ${name} ${rule}${this.#deferral(name)}`);
    }
    this.features.add(form);
  }

  #foreignKey(parent) {
    const random = this.#random;
    const name = this.#name("fkey");
    const onDelete = random.pick(ON_DELETE);
    const notNull = parent !== this && random.chance(0.3);
    const prefix = `r${this.foreignKeys.length}`;
    const columns = parent.key.map(({ type }, at) => this.#add({ name: `${prefix}_${at}`, type, notNull }));
    const reference = `FOREIGN KEY (${columns.map(({ name }) => name)}) REFERENCES ${parent.name}`;
    const match = columns.length > 1 && random.chance(0.3) ? " MATCH FULL" : "";
    this.#constraints.push(`CONSTRAINT ${name} ${reference}${match} ON DELETE ${onDelete}${this.#deferral(name)}`);
    this.foreignKeys.push({ name, parent, columns, onDelete, notNull });
    this.features.add(`ON DELETE ${onDelete}`).add(parent === this ? "tree" : "foreign key");
  }

  #generated() {
    const random = this.#random;
    const { name, type } = random.pick(this.plain);
    const [made, value] = type.family === "integer" ? [numeric, `100 / ${name}`] : [boolean, `${name} IS NOT NULL`];
    const definition = `GENERATED ALWAYS AS (${value}) STORED`;
    const column = this.#add({ name: "made", type: made, definition, isComputed: true });
    if (random.chance(0.3)) this.#constraints.push(`CONSTRAINT ${this.#name("check")} CHECK (made::text <> 'false')`);
    if (random.chance(0.5)) this.#fill(column);
    this.features.add("generated column");
  }

  /** Only a trigger that refuses nothing is vouched for. */
  #trigger() {
    const random = this.#random;
    const refuses = random.chance(0.5);
    this.isVouched = !refuses;
    const events = refuses ? random.some(1, 2, ["INSERT", "UPDATE", "DELETE"]) : ["INSERT", "UPDATE"];
    const { name } = random.pick(this.plain);
    const body = refuses
      ? `IF coalesce(NEW.${name}, OLD.${name}) IS NULL THEN RAISE 'vetoed'; END IF;`
      : "NEW.stamp = coalesce(OLD.stamp, 0) + 1;";
    if (!refuses) this.#fill(this.#add({ name: "stamp", type: integer, isComputed: true }));
    this.finish.push(
      `CREATE FUNCTION ${this.name}_hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body} RETURN NEW; END $$;`,
      `CREATE TRIGGER hook ${refuses ? "AFTER" : "BEFORE"} ${events.join(" OR ")} ON ${this.name}
  FOR EACH ROW EXECUTE FUNCTION ${this.name}_hook();`,
    );
    this.features.add(refuses ? "refusing trigger" : "stamping trigger");
  }

  #writePolicy() {
    const [command, { name }] = [this.#random.pick(["INSERT", "UPDATE"]), this.#random.pick(this.plain)];
    this.finish.push(
      `CREATE POLICY filled ON ${this.name} AS RESTRICTIVE FOR ${command} WITH CHECK (${name} IS NOT NULL);`,
    );
    this.features.add("write policy");
  }

  #fill(column) {
    column.serverFills = true;
    this.#serverFills.push(column.name);
    this.features.add("server_fills");
  }

  #softDelete() {
    this.plain.push(this.#add({ name: "trashed_at", type: timestamptz }));
    this.hasTrash = true;
    this.#options.push("soft_delete => 'trashed_at'");
    this.features.add("soft delete");
  }

  #access() {
    this.hasOwner = this.#random.chance(0.4);
    if (this.hasOwner) {
      this.#add({ name: "owner", type: text, notNull: true, definition: "DEFAULT ship.user_id()" });
      this.#options.push("owner => 'owner'");
      this.features.add("owner");
    } else {
      this.finish.push(openToAll(this.name));
    }
  }

  #write() {
    const columns = this.columns.map(({ name, type, notNull, definition }) =>
      `${name} ${type.sql}${notNull ? " NOT NULL" : ""} ${definition}`.trim(),
    );
    const key = `CONSTRAINT ${this.name}_pkey PRIMARY KEY (${this.key.map(({ name }) => name)})`;
    this.create.push(`CREATE TABLE ${this.name} (\n  ${[...columns, key, ...this.#constraints].join(",\n  ")});`);
    if (this.indexed) this.create.push(this.indexed);
    this.writable = this.writable.filter(({ serverFills }) => !serverFills);
    const lists = { writable: this.writable.map(({ name }) => name), server_fills: this.#serverFills };
    for (const [option, names] of Object.entries(lists)) {
      if (names.length) this.#options.push(`${option} => ${quote(names)}`);
    }
    this.finish.push(`SELECT ship.sync(${[quote(this.name), ...this.#options].join(", ")});`);
    if (this.isVouched) this.finish.push(`SELECT ship.vouch(${quote(this.name)}, 'hook');`);
  }

  /** Whether the battery's user may read and write a row. */
  admits(row) {
    return !this.hasOwner || row.owner === USER;
  }
}

export function openToAll(table) {
  return `ALTER TABLE ${table} ENABLE ROW LEVEL SECURITY; GRANT ALL ON ${table} TO ship_user;
CREATE POLICY everyone ON ${table} USING (true);`;
}
