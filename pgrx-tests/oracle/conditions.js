// Random parts of queries over `cards t` or `remarks t`.

/** By name: each parameter's declaration, and its arguments. Those of `n` are limits. */
export const PARAMETERS = {
  parent: { type: "int", values: [1, 1, 1, 2] },
  someone: { type: "text", isOptional: true, values: [null, "ana", "ben"] },
  wanted: { type: "int", isOptional: true, values: [null, 1, 2] },
  phrase: { type: "text", values: ["pie", "apple", "a"] },
  n: { type: "int", values: [0, 1, 1, 2, 3, 5, 8] },
};

const tagged = (condition) => `EXISTS (SELECT FROM tags g WHERE g.card_id = t.id AND ${condition})`;
const ofEither = (link) => [
  "t.is_open",
  "t.rank > 1",
  "t.rank IS NOT NULL",
  "t.author = ship.user_id()",
  "t.author IS DISTINCT FROM 'cai'",
  "(someone IS NULL OR t.author = someone)",
  "(t.rank, t.id) > (1, 20)",
  `t.${link} = parent`,
  `t.${link} = parent`,
  `t.${link} IN (1, 2, 3)`,
];

const OWN = {
  cards: [...ofEither("list_id"), "t.state <> 'done'", "t.points >= 0.5"],
  remarks: ofEither("card_id"),
};

const RELATED = {
  cards: [
    tagged("g.label < 3"),
    `NOT ${tagged("g.label = 1")}`,
    `(wanted IS NULL OR ${tagged("g.label = wanted")})`,
    `(t.rank = 1 OR ${tagged("true")})`,
    "t.id IN (SELECT r.card_id FROM remarks r WHERE r.is_open)",
    "NOT EXISTS (SELECT FROM remarks r WHERE r.card_id = t.id AND r.author = ship.user_id())",
    "t.list_id IN (SELECT l.id FROM lists l WHERE l.is_open)",
    "EXISTS (SELECT FROM lists l WHERE l.id = t.list_id AND l.board_id IN (SELECT b.id FROM boards b WHERE b.is_open))",
  ],
  remarks: [
    "EXISTS (SELECT FROM cards c WHERE c.id = t.card_id AND c.state <> 'done')",
    "NOT EXISTS (SELECT FROM cards c WHERE c.id = t.card_id AND c.rank = 2)",
    "t.card_id IN (SELECT g.card_id FROM tags g)",
    "EXISTS (SELECT FROM remarks r WHERE r.card_id = t.card_id AND r.rank = 1)",
  ],
};

/** Joins along a foreign key, which only filter. */
const JOINS = {
  cards: "JOIN lists up ON up.id = t.list_id AND up.is_open",
  remarks: "JOIN cards up ON up.id = t.card_id AND up.is_open",
};

/** The types of the columns that can be sorted by, or shown. */
export const COLUMNS = {
  cards: { rank: "int", id: "int", is_open: "boolean", state: "state", title: "text", points: "numeric" },
  remarks: { rank: "int", id: "int", is_open: "boolean", card_id: "int" },
};

export function drawCondition(random, table, chanceOfRelation = 0.4) {
  const related = random.chance(chanceOfRelation) ? random.some(1, random.pick([1, 1, 2]), RELATED[table]) : [];
  return [...random.some(0, random.pick([1, 1, 2]), OWN[table]), ...related].join(" AND ") || "true";
}

/** A query from its `FROM` to the end of its `WHERE`. */
export function drawSource(random, table) {
  return `FROM ${table} t ${random.chance(0.1) ? JOINS[table] : ""} WHERE ${drawCondition(random, table)}`;
}

/** It seldom has the key, so rows tie. */
export function drawOrder(random, table) {
  const direction = () => random.pick(["", " DESC"]) + random.pick(["", "", " NULLS FIRST", " NULLS LAST"]);
  const columns = new Set(random.some(1, 3, ["rank", "rank", ...Object.keys(COLUMNS[table])]));
  return [...columns].map((column) => `t.${column}${direction()}`).join(", ");
}
