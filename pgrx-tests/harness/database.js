import pg from "pg";
import { poll } from "./wait.js";

/** Connections to one database. */
export class Database {
  /** What `as` does before its work, as a fanout with SHIP_ROLE and SHIP_PRE_REQUEST would. */
  role = "ship_user";
  preRequest;
  #pool;
  #sessions = [];

  constructor(url) {
    this.url = url;
    // Tests end backends on purpose, and a query on such a connection rejects by itself.
    this.#pool = new pg.Pool({ connectionString: url }).on("error", () => {});
  }

  /** The rows of the last statement. Several statements make one transaction. */
  sql(text, values) {
    return rowsOf(this.#pool, text, values);
  }

  /** The first column of the first row. */
  async value(text, values) {
    const [row] = await this.sql(text, values);
    return row && Object.values(row)[0];
  }

  /** Waits until the query's value is true. */
  reaches(text, values) {
    return poll(() => this.value(text, values), text);
  }

  /** A connection of one's own, for transactions that stay open. */
  async session(url = this.url) {
    const client = new pg.Client(url).on("error", () => {});
    await client.connect();
    this.#sessions.push(client);
    return { client, sql: (text, values) => rowsOf(client, text, values) };
  }

  /** Lends a connection inside a transaction that runs as the user, and commits unless `work` throws. */
  async as(user, work) {
    const client = await this.#pool.connect();
    try {
      await client.query(`BEGIN; SET LOCAL ROLE ${this.role}; SET LOCAL TimeZone = 'UTC'`);
      await client.query("SELECT set_config('request.jwt.claims', $1, true)", [JSON.stringify({ sub: user })]);
      if (this.preRequest) await client.query(`SELECT ${this.preRequest}()`);
      return await work(client);
    } finally {
      // COMMIT rolls a failed transaction back.
      await client.query("COMMIT").finally(() => client.release());
    }
  }

  async close() {
    await Promise.all([...this.#sessions.map((client) => client.end()), this.#pool.end()]);
  }
}

async function rowsOf(client, text, values) {
  return [await client.query(text, values)].flat().at(-1).rows;
}
