// What probes share. This runs in Node and in Chromium.
//
// A probe is given a size, and its tools: `user`, who is new; `sql(text, ...values)`, which gives the rows;
// and those of its interface. It returns milliseconds.

/** A job that grows with the size. */
export const linear = (size, run) => ({ size, growth: 10, run });

/** The same job, among more of something else. */
export const constant = (size, run) => ({ size, growth: 1, run });

export const percentile = (times, percent) =>
  times.toSorted((a, b) => a - b)[Math.floor(((times.length - 1) * percent) / 100)];

export const when = (source, check) =>
  new Promise((resolve) => source.subscribe((value) => check(value) && resolve(value)));

export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** The median time of a small job. */
export async function typical(work, rounds = 15) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    await new Promise((resolve) => setTimeout(resolve, 5));
    times.push(await timed(() => work(round)));
  }
  return percentile(times, 50);
}

export function expect(actual, expected) {
  if (actual !== expected) throw new Error(`found ${actual} where ${expected} was due`);
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Makes the user's org, and gives `{ org, board, lists, cards }`. */
export async function found({ sql, user }, lists = 1, cards = 1) {
  const [made] = await sql("SELECT * FROM found($1, $2, $3)", user, lists, cards);
  await sql("ANALYZE orgs, staff, boards, lists, cards");
  return made;
}

/** Makes the user's org, with `count` rows in a table. `values` is SQL by column, in which `n` is the row's number. */
export async function filled(tools, table, count, values = {}) {
  const { org } = await found(tools);
  const [columns, cells] = [Object.keys, Object.values].map((part) => part({ org_id: org, ...values }));
  const rows = await tools.sql(
    `INSERT INTO ${table} (${columns}) SELECT ${cells} FROM generate_series(1, ${count}) n RETURNING id`,
  );
  await tools.sql(`ANALYZE ${table}`);
  return { org, ids: rows.map(({ id }) => id) };
}

/** A tree of `count` nodes with `fan` children each. The first is its root. */
export function tree(tools, count, fan) {
  const id = (n) => `md5('${tools.user}' || ${n})::uuid`;
  return filled(tools, "nodes", count, { id: id("n"), parent_id: id(`nullif((n + ${fan - 2}) / ${fan}, 0)`) });
}
