// Postgres, ShipRel and the generated JavaScript each say which rows a query selects, and in what order.

import { randomSamples, SAMPLES } from "./queries.js";
import { Random } from "./random.js";
import { cellsOf } from "./stage.js";
import { cellOf, quote } from "./types.js";

const CALLS_PER_QUERY = 64;

/** Asks every query about `rounds` sets of rows. */
export async function compareReads(stage, client, tally, rounds) {
  const random = new Random(stage.seed, "reads");
  for (let round = 0; round < rounds; round++) {
    const select = `SELECT json_build_array(${cellsOf(SAMPLES.columns)}) AS texts FROM samples ORDER BY id`;
    const stored = await stage.session.sql(randomSamples(random) + select);
    const cells = stored.map(({ texts }) => SAMPLES.columns.map(({ type }, at) => cellOf(type, texts[at])));
    await stage.shiprel.ask(JSON.stringify({ load: { table: SAMPLES.name, rows: cells } }));
    const rows = cells.map((row) => client.decode(SAMPLES.name, row).row);
    for (const query of stage.queries) {
      const scene = { stage, client, tally, query, rows };
      await compareOrder(scene);
      await compareTruths(scene, random);
    }
  }
}

async function compareOrder({ stage, client, tally, query, rows }) {
  const [{ ids }] = await stage.session.sql(`SELECT array_agg(id ORDER BY ${query.order}) AS ids FROM samples`);
  const [whole, singly] = client.sort(query.name, rows).map((sorted) => sorted.map(({ id }) => id));
  const shiprel = await stage.shiprel.ask(JSON.stringify({ sort: query.name }));
  tally.count("cases", "sort");
  for (const [who, order] of [
    ["the client", whole],
    ["the client", singly],
    ["ShipRel", shiprel],
  ]) {
    const at = ids.findIndex((id, position) => id !== order[position]);
    if (at < 0) continue;
    tally.find(`${who} sorts otherwise than Postgres`, stage.seed, query.name, () => ({
      query: query.sql,
      "first in Postgres": relevant(query, rows[ids[at]]),
      [`first in ${who}`]: relevant(query, rows[order[at]]),
    }));
  }
}

async function compareTruths({ stage, client, tally, query, rows }, random) {
  const drawn = random.list(CALLS_PER_QUERY, CALLS_PER_QUERY, () => query.signature.draw({ random }));
  const calls = [...new Map(drawn.map((args) => [JSON.stringify(args.values), args])).values()];
  const answers = calls.map(({ app }) => client.select(query.name, app, rows));
  const params = query.signature.declared;
  const lines = calls.map(({ values }, at) => [at, ...params.map(({ name }) => quote(values[name]))]);
  // A parameter ignores a modifier such as a scale, which a cast would apply.
  const args = params.map(({ type }, at) => `column${at + 2}::${type.base}`);
  const [expected, verdicts] = await Promise.all([
    stage.session.sql(
      `SELECT truths.${query.name}(${args}) AS truths FROM (VALUES (${lines.join("), (")})) call ORDER BY column1`,
    ),
    stage.shiprel.ask(`{"select":[${answers.map(({ call }) => call.json)}]}`),
  ]);
  tally.count("cases", "predicate", calls.length);
  for (const [at, { truths }] of expected.entries()) {
    for (const form of query.forms) tally.count("predicates with a form", form);
    for (const truth of new Set(truths)) tally.count("predicates with a truth", truth);
    const spelled = answers[at].truths.map((truth) => ({ true: "t", false: "f", null: "n" })[truth] ?? "?").join("");
    const found = { "the client": spelled, "Expr::eval": verdicts[at][0], "Filter::bind": verdicts[at][1] };
    for (const [who, own] of Object.entries(found).filter(([, own]) => own !== truths)) {
      const id = [...truths].findIndex((truth, id) => truth !== own[id]);
      tally.find(`${who} selects otherwise than Postgres`, stage.seed, query.name, () => ({
        query: query.sql,
        arguments: calls[at].values,
        row: relevant(query, rows[id]),
        truths: { Postgres: truths[id], [who]: own[id] },
      }));
    }
  }
}

function relevant({ sql }, row) {
  const used = SAMPLES.columns.filter(({ name }) => new RegExp(`\\b${name}\\b`).test(sql));
  return Object.fromEntries(used.map(({ name, type }) => [`${name} ${type.sql}`, row[name]]));
}
