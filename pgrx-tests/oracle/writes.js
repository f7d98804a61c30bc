// Random rows and transactions over schema.sql.

export const USERS = ["ana", "ben", "cai"];
/** More than the extension lists of one set. */
const PADDING_ROWS = 300;

const texts = (...all) => all.map((text) => `'${text}'`);
const upTo = (most) => Array.from({ length: most }, (_, at) => at + 1);
const FLAGS = [true, true, true, false];
const RANKS = [0, 1, 1, 2, 2, 3, 4, 5, "NULL"];
const AUTHORS = [...texts(...USERS, ...USERS), "NULL"];
const WORDS = [...texts("apple", "Apple pie", "banana", "Éclair", "pie", "Zest", ""), "NULL"];
const CARD_IDS = [1, 1, 1, 1, 1, 1, 2, 2, 2, ...upTo(8), ...upTo(8), ...upTo(30)];

/** For each table with an `id`: how many of those there are, and the values of the other columns. Few, so they tie. */
const TABLES = {
  boards: [3, { org_id: [1, 1, 2, 3], is_open: FLAGS }],
  lists: [5, { board_id: [1, 1, 1, 2, 2, 3], is_open: FLAGS }],
  cards: [
    70,
    {
      list_id: [1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 5, "NULL"],
      author: AUTHORS,
      rank: RANKS,
      is_open: FLAGS,
      state: [...texts("todo", "todo", "doing", "done"), "NULL"],
      title: WORDS,
      name: WORDS,
      points: [0, 0.5, 1.25, -3, 10, "NULL"],
    },
  ],
  remarks: [60, { card_id: [...CARD_IDS, "NULL"], author: AUTHORS, rank: RANKS, is_open: FLAGS }],
};

/** A script that fills the tables anew. Each of `padded` gets many more rows, which have no cards under them. */
export function drawRows(random, padded) {
  const inserts = Object.entries(TABLES).map(([table, [most]]) =>
    insert(random, table, most < 10 ? upTo(most) : random.some(most / 2, most, upTo(most))),
  );
  const padding = padded.map(
    (table) => `INSERT INTO ${table} SELECT 1000 + n, 1, true FROM generate_series(1, ${PADDING_ROWS}) n`,
  );
  return [
    "TRUNCATE staff, boards, lists, cards, remarks, tags; UPDATE counter SET number = -1",
    "INSERT INTO staff VALUES (1, 'ana'), (2, 'ana'), (1, 'ben'), (3, 'ben'), (2, 'cai'), (1, 'cai')",
    ...inserts,
    "UPDATE boards SET org_id = id, is_open = true WHERE id < 3; UPDATE lists SET board_id = 1 WHERE id = 1",
    `INSERT INTO tags VALUES ${random.list(40, 40, () => `(${tag(random)})`)} ON CONFLICT DO NOTHING`,
    ...padding,
  ].join(";\n");
}

export function drawTransaction(random) {
  return random.list(1, random.pick([1, 1, 2, 4]), () => random.pick(STATEMENTS)(random)).join("; ");
}

const child = (random) => random.pick(["cards", "cards", "remarks"]);
const parent = (random) => random.pick(["lists", "lists", "boards"]);
const id = (random, table) => random.between(1, random.pick([Math.min(8, TABLES[table][0]), TABLES[table][0]]));
const tag = (random) => `${random.between(1, 50)}, ${random.between(1, 3)}`;
const ids = (random, table, least, most) => random.some(least, most, upTo(TABLES[table][0]));

/** A statement about one table, which `choose` picks. */
const on = (choose, make) => (random) => make(random, choose(random));

function insert(random, table, keys) {
  const row = (key) => `(${[key, ...Object.values(TABLES[table][1]).map((values) => random.pick(values))]})`;
  return `INSERT INTO ${table} VALUES ${keys.map(row)} ON CONFLICT DO NOTHING`;
}

function update(random, table, condition) {
  const [column, values] = random.pick(Object.entries(TABLES[table][1]));
  return `UPDATE ${table} SET stamp = DEFAULT, ${column} = ${random.pick(values)} WHERE ${condition}`;
}

/** The first rows of some order, which a window may well be showing. */
function front(random, table) {
  const order = `${random.pick(["rank", "rank", "id", "author"])} ${random.pick(["ASC", "DESC"])}`;
  return `id IN (SELECT id FROM ${table} ORDER BY ${order}, id LIMIT ${random.pick([1, 1, 3, 10, 30])})`;
}

function swapKeys(random, table) {
  const [a, b] = [id(random, table), id(random, table)];
  return `UPDATE ${table} SET id = -id WHERE id IN (${a}, ${b});
    UPDATE ${table} SET stamp = DEFAULT, id = ${a + b} + id WHERE id < 0`;
}

function toggleStaff(random) {
  const row = `(${random.between(1, 3)}, '${random.pick(USERS)}')`;
  const add = `INSERT INTO staff VALUES ${row} ON CONFLICT DO NOTHING`;
  return random.chance(0.35) ? `DELETE FROM staff WHERE (org_id, who) = ${row}` : add;
}

const STATEMENTS = [
  [14, on(child, (random, table) => update(random, table, `id = ${id(random, table)}`))],
  [6, on(child, (random, table) => update(random, table, front(random, table)))],
  [1, on(child, (random, table) => update(random, table, `id IN (${ids(random, table, 5, 30)})`))],
  [
    2,
    on(child, (random, table) => `UPDATE ${table} SET stamp = DEFAULT, rank = 5 - rank WHERE ${front(random, table)}`),
  ],
  [1, on(child, (random, table) => `UPDATE ${table} SET stamp = DEFAULT WHERE id = ${id(random, table)}`)],
  [5, on(child, (random, table) => insert(random, table, ids(random, table, 1, 3)))],
  [3, on(child, (random, table) => insert(random, table, ids(random, table, 10, 50)))],
  [3, on(child, (random, table) => `DELETE FROM ${table} WHERE id = ${id(random, table)}`)],
  [3, on(child, (random, table) => `DELETE FROM ${table} WHERE ${front(random, table)}`)],
  [2, on(child, swapKeys)],
  [4, (random) => `INSERT INTO tags VALUES (${tag(random)}) ON CONFLICT DO NOTHING`],
  [3, (random) => `DELETE FROM tags WHERE card_id = ${random.between(1, 50)}`],
  [4, on(parent, (random, table) => update(random, table, `id = ${id(random, table)}`))],
  [2, on(parent, (random, table) => insert(random, table, ids(random, table, 2, 5)))],
  [1, on(parent, (random, table) => `DELETE FROM ${table} WHERE id = ${id(random, table)}`)],
  [1, on(parent, swapKeys)],
  [4, toggleStaff],
].flatMap(([weight, make]) => Array(weight).fill(make));
