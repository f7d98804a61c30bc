import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { USER } from "./types.js";

const NOW = "2027-01-31T09:30:00.000000Z";
const PARTS = ["schema/call", "replica/decoder", "replica/prediction", "replica/sorted", "api/states"];
const always = () => true;

/** Every client runs on the first one's copy of the runtime, which Node then has to compile only once. */
let home;

/** A generated client without its network: the functions that it checks, predicts, selects and sorts with. */
export class Client {
  #schema;
  #runtime;
  #decoders = new Map();
  #tableNames = new Map();

  /** A fault may `rewrite` the text of `schema.js`, or `bend` each mutation in it, given the mutation's proof. */
  static async load({ folder, proofs }, { rewrite = (source) => source, bend = () => ({}) } = {}) {
    home ??= folder;
    const copy = join(home, `schema-${randomUUID()}.js`);
    writeFileSync(copy, rewrite(readFileSync(join(folder, "schema.js"), "utf8")));
    const parts = await Promise.all(PARTS.map((part) => import(pathToFileURL(join(home, `runtime/${part}.js`)))));
    const schema = await import(pathToFileURL(copy));
    for (const [name, mutation] of Object.entries(schema.mutations))
      Object.assign(mutation, bend(mutation, proofs.get(name)));
    return new Client(schema, Object.assign({}, ...parts));
  }

  constructor(schema, runtime) {
    this.#schema = schema;
    this.#runtime = runtime;
    this.mutations = schema.mutations;
    for (const [name, { table }] of Object.entries(schema.queries)) {
      const label = name.startsWith("all_") ? name.slice("all_".length) : "samples";
      this.#tableNames.set(table, label);
      const columns = Object.keys(table.columns);
      const key = table.key.map((column) => columns.indexOf(column));
      this.#decoders.set(label, runtime.decoder(table, { columns, key }));
    }
  }

  /** The row that the client makes of some cells, and the id that its ops know the row by. */
  decode(table, cells) {
    const decoder = this.#decoders.get(table);
    const row = decoder.row(cells);
    return { row, id: decoder.id(row) };
  }

  /** The `call` if its arguments have their types, then either its `ops` and `kind` or the `rejection`. */
  write({ name, patches }, args) {
    const { bind, plan, InvalidArgument } = this.#runtime;
    let call;
    let mutation = this.mutations[name];
    const write = (...made) => {
      [call, mutation] = made;
    };
    try {
      if (patches) this.#schema.patches[patches].open({ write }).update(args.key, args.changes);
      else call = bind(name, mutation.params, args);
      const ops = mutation.kind === "server" ? [] : plan(name, mutation, { args: call.args, user: USER, now: NOW });
      return { call, ops, kind: mutation.kind };
    } catch (error) {
      if (error instanceof InvalidArgument) return { call, rejection: error };
      throw error;
    }
  }

  tableOf(op) {
    return this.#tableNames.get(op.table);
  }

  /** What the screen shows of one row under some `ops` of one write. */
  predict(base, kind, ops) {
    const { advance, unchanged } = this.#runtime;
    return effects(kind, ops).reduce((shown, effect) => advance(shown, effect, always), unchanged(base, true)).row;
  }

  /** Whether a client that held `base` would mark the row as `corrected` on receiving `stored`. */
  corrects(base, kind, ops, stored) {
    return this.#runtime.isCorrected(this.#runtime.expectation(base, effects(kind, ops)), stored);
  }

  /** The `call`, and the truth of the query's predicate for each row. */
  select(name, args, rows) {
    const { params, where } = this.#schema.queries[name];
    const call = this.#runtime.bind(name, params, args);
    return { call, truths: rows.map((row) => where(row, { args: call.args, user: USER })) };
  }

  /** The rows in the query's order, once sorted whole and once added singly to a sorted list. */
  sort(name, rows) {
    const { orderOf, sort, patch } = this.#runtime;
    const order = orderOf(this.#schema.queries[name]);
    const whole = sort(
      rows.map((value) => ({ listed: { value } })),
      order,
    );
    const singly = rows.reduce((list, value) => patch(list, [{}], () => ({ value }), order), []);
    return [whole, singly].map((list) => list.map(({ value }) => value));
  }
}

const effects = (kind, ops) => ops.map((op) => ({ intent: { kind, ops }, op }));
