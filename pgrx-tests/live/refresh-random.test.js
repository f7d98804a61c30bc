// Random joins and subqueries. A condition that the compiler wrongly takes to rule a commit out leaves a result stale.
import { randomInt } from "node:crypto";
import { test } from "node:test";
import { Random } from "../battery/random.js";
import { live } from "../fixtures/helpdesk.js";
import { world } from "../harness/index.js";

const SEEDS = process.env.SHIP_SEED ? [Number(process.env.SHIP_SEED)] : [1, randomInt(2 ** 31)];
const [TABLES, ROWS, QUERIES, WRITES] = [["t0", "t1", "t2", "t3"], 4, 40, 40];

const value = (random) => random.pick(["0", "1", "1", "2", "NULL"]);

/** SQL in which every table and subquery has the columns `a` and `b`. */
class Generator {
  #aliases = 0;

  constructor(random) {
    this.random = random;
  }

  query(depth, outer = []) {
    const { random } = this;
    const { sql, names } = this.#from(depth);
    const [a, b] = [this.#column(names), this.#column(names)];
    const rows = `FROM ${sql} WHERE ${random.list(1, 2, () => this.#condition(names, outer, depth)).join(" AND ")}`;
    return random.pick([
      `SELECT ${a} AS a, ${b} AS b ${rows}`,
      `SELECT DISTINCT ${a} AS a, ${b} AS b ${rows}`,
      `SELECT ${a} AS a, ${b} AS b ${rows} ORDER BY 1, 2 LIMIT 2`,
      `SELECT DISTINCT ON (1) ${a} AS a, ${b} + 0 AS b ${rows} ORDER BY 1, 2`,
      `SELECT ${a} AS a, count(*)::int AS b ${rows} GROUP BY 1`,
      `SELECT ${a} AS a, count(*)::int AS b ${rows} GROUP BY ROLLUP (1)`,
      `SELECT ${a} AS a, (count(*) OVER ())::int AS b ${rows}`,
      `SELECT ${a} AS a, ${b} AS b ${rows} EXCEPT SELECT a, b FROM ${random.pick(TABLES)} WHERE a = p`,
    ]);
  }

  #from(depth) {
    const { random } = this;
    if (depth > 0 && random.chance(0.6)) {
      const [left, right] = [this.#from(depth - 1), this.#from(depth - 1)];
      const names = [...left.names, ...right.names];
      const link = `${this.#column(left.names)} = ${this.#column(right.names)}`;
      const on = [link, ...random.list(0, 1, () => this.#condition(names, [], 0))].join(" AND ");
      return {
        sql: `(${left.sql} ${random.pick(["", "", "LEFT", "RIGHT", "FULL"])} JOIN ${right.sql} ON ${on})`,
        names,
      };
    }
    const name = `r${this.#aliases++}`;
    const source = depth > 0 && random.chance(0.7) ? `(${this.query(depth - 1)})` : random.pick(TABLES);
    return { sql: `${source} ${name}`, names: [name] };
  }

  #condition(names, outer, depth) {
    const { random } = this;
    const [one, other] = [this.#column(names), this.#column([...names, ...outer, ...outer])];
    if (depth > 0 && random.chance(0.3)) return `${random.pick(["", "NOT"])} EXISTS (${this.query(depth - 1, names)})`;
    return random.pick([
      `${one} = p`,
      `${one} = ${other}`,
      `${one} < 2`,
      `${one} IS NULL`,
      `(${one} = 0 OR ${other} > p)`,
      `(q IS NULL OR ${one} = q)`,
    ]);
  }

  #column(names) {
    return `${this.random.pick(names)}.${this.random.pick(["a", "b"])}`;
  }
}

for (const seed of SEEDS) {
  test(`every commit that changes a result runs its query again (SHIP_SEED=${seed})`, async (t) => {
    const random = new Random("refresh", seed);
    const write = (table, id) =>
      `INSERT INTO ${table} VALUES (${id}, ${value(random)}, ${value(random)})
       ON CONFLICT (id) DO UPDATE SET ${random.pick(["a = excluded.a", "b = excluded.b"])};`;
    const tables = TABLES.map(
      (table) => `CREATE TABLE ${table} (id int PRIMARY KEY, a int, b int); GRANT SELECT ON ${table} TO ship_user;
        ${random.list(ROWS, ROWS, (id) => write(table, id)).join("")}`,
    );
    const functions = random.list(QUERIES, QUERIES, (n) =>
      live(`f${n}(p int, q int DEFAULT NULL)`, "TABLE (a int, b int)", new Generator(random).query(2)),
    );
    const { sql, subscribe, settle } = await world(t, { schema: [...tables, ...functions].join("\n") });
    const queries = functions.map((_, n) => ({ name: `f${n}`, args: random.pick([{ p: 1 }, { p: 1, q: 0 }]) }));
    const ana = await subscribe("ana", queries);
    for (let count = 0; count < WRITES; count++) {
      await settle(ana);
      const [table, id] = [random.pick(TABLES), random.below(ROWS + 1)];
      await sql(random.chance(0.2) ? `DELETE FROM ${table} WHERE id = ${id}` : write(table, id));
    }
    await settle(ana);
  });
}
