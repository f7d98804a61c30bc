import { readFileSync } from "node:fs";
import { generateClient } from "../harness/generated.js";
import { directInsert } from "./direct.js";
import { randomMutation } from "./mutations.js";
import { patchOf } from "./patches.js";
import { randomQuery, SAMPLES } from "./queries.js";
import { Random } from "./random.js";
import { ShipRel } from "./shiprel.js";
import { Situation } from "./situation.js";
import { Table } from "./tables.js";
import { MOODS, quote, USER } from "./types.js";

const PLAY = readFileSync(new URL("play.sql", import.meta.url), "utf8");
const SETTINGS = `SET TimeZone = 'UTC'; SET IntervalStyle = 'iso_8601'; SET jit = off;
  SET request.jwt.claims = '{"sub": "${USER}"}'`;
const TABLES = 4;
const MUTATIONS = 60;
const QUERIES = 30;
const FIRST_INSERTS = 12;

/** One seed's schema, in a database of its own, with its generated client and ShipRel's view of it. */
export class Stage {
  tables = [];
  #database;

  static async open(cluster, seed, tally) {
    const stage = new Stage(seed);
    await stage.#install(await cluster.createDatabase(), tally);
    return stage;
  }

  constructor(seed) {
    this.seed = seed;
    const random = new Random(seed, "schema");
    for (let at = 0; at < TABLES; at++) this.tables.push(new Table(random, `t${at}`, [...this.tables]));
    this.mutations = random.list(MUTATIONS, MUTATIONS, (at) => randomMutation(random, `m${at}`, this.tables));
    this.patches = this.tables.filter(({ writable }) => writable.length).map(patchOf);
    this.queries = random.list(QUERIES, QUERIES, (at) => randomQuery(random, `q${at}`));
  }

  async #install(database, tally) {
    this.#database = database;
    this.session = await database.session();
    await this.#run(SETTINGS, PLAY, `CREATE TYPE mood AS ENUM (${MOODS.map(quote)})`);
    await this.#run(...this.tables.flatMap(({ create }) => create), ...this.#playFunctions());
    // These rows are older than the NOT VALID constraints, and may break them.
    const keys = new Map(this.tables.map((table) => [table, []]));
    const random = new Random(this.seed, "first rows");
    const insert = (table) => ({ statement: directInsert(new Situation(random, keys), table) });
    await this.play(this.tables.flatMap((table) => random.list(FIRST_INSERTS, FIRST_INSERTS, () => insert(table))));
    await this.#run(...this.tables.flatMap((table) => [...table.finish, everything(table)]), SAMPLES.sql);
    this.mutations = await this.#declare(this.mutations, tally);
    this.queries = await this.#declare(this.queries, tally);

    this.folder = (await generateClient(database)).folder;
    const [{ manifest }] = await this.session.sql("SELECT encode(ship.manifest(), 'hex') AS manifest");
    this.shiprel = new ShipRel();
    const declared = await this.shiprel.ask(JSON.stringify({ declare: { manifest, user: USER } }));
    /** The `reasons` of each mutation and patch, by name. */
    this.proofs = new Map(declared.map((proof) => [proof.name, proof]));
  }

  /** Every function is within what docs/reference/tables.md allows, so a refusal is a finding. Returns the others. */
  async #declare(functions, tally) {
    const declared = [];
    for (const each of functions) {
      try {
        await this.session.sql(each.sql + (each.truths ?? ""));
        declared.push(each);
      } catch (error) {
        tally.find("a declaration was refused", this.seed, each.name, () => ({
          function: each.sql,
          outcome: explain(error),
        }));
      }
    }
    return declared;
  }

  async #run(...statements) {
    const script = statements.join(";\n");
    await this.session.sql(script).catch((error) => {
      throw new Error(`SEED=${this.seed} does not install: ${explain(error)}\n${script}`);
    });
  }

  /** A row is known by its place, so only rows in new places are sent. */
  #playFunctions() {
    const rows = this.tables.map(
      ({ name, columns }, at) => `SELECT place, CASE WHEN place <> ALL (seen) THEN
        json_build_array(place, ${at}, json_build_array(${cellsOf(columns)})) END
        FROM (SELECT *, '${at}' || ctid::text AS place FROM ${name}) placed`,
    );
    const deferred = this.tables.flatMap((table) => table.deferred);
    return [
      `CREATE FUNCTION battery.changes(seen text[], OUT places text[], OUT outcome json)
      SECURITY DEFINER SET plan_cache_mode = force_generic_plan LANGUAGE plpgsql AS $$ BEGIN
        SELECT coalesce(array_agg(place), '{}'), json_agg(row) FILTER (WHERE row IS NOT NULL) INTO places, outcome
        FROM (${rows.join(" UNION ALL ")}) found (place, row);
        outcome := json_build_object('put', outcome, 'gone', ARRAY(SELECT old FROM unnest(seen) old WHERE old <> ALL (places)));
      END $$`,
      `CREATE FUNCTION battery.settle() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        ${deferred.length ? `SET CONSTRAINTS ${deferred} IMMEDIATE; SET CONSTRAINTS ${deferred} DEFERRED;` : ""}
      END $$`,
    ];
  }

  /** See play.sql. */
  async play(steps) {
    const rows = await this.session.sql("SELECT battery.play($1)", [JSON.stringify(steps)]);
    return rows.map(({ play }) => play);
  }

  async close() {
    await Promise.all([this.shiprel.close(), this.#database.close()]);
  }
}

const explain = ({ message, detail }) => `${message}${detail ? `: ${detail}` : ""}`;

/** SQL for the text of each column. It shares nothing with the extension's codec. */
export const cellsOf = (columns) => columns.map(({ name, type }) => type.text(name));

/** The generated client describes a table only where a query or a mutation uses it. */
const everything = ({ name }) =>
  `CREATE FUNCTION all_${name}() RETURNS SETOF ${name} STABLE BEGIN ATOMIC SELECT * FROM ${name}; END;
  SELECT ship.live('all_${name}')`;
