// Random queries whose strategy is `refresh`. Each has an order in which only equal rows tie.

import { drawCondition, drawOrder } from "./conditions.js";

const CARD_FIELDS = "id list_id author rank is_open state title name points stamp birth".split(" ");

/** A query of whole cards. */
const cards = (rest, more) => ({ rest, ...more });
/** A query of other rows. Each field is its name, its type and its value. */
const rows = (fields, rest) => ({ fields: [fields].flat().map((field) => field.split(/ (\S+) (.*)/s, 3)), rest });
const [BIRTH, STAMP] = ["birth int t.birth", "stamp text t.stamp"];

const FORMS = [
  (where, order) => cards(`FROM cards t WHERE ${where} AND t.title ILIKE '%' || phrase || '%' ORDER BY ${order}`),
  (where, order) =>
    cards(
      `FROM cards t WHERE ${where} AND to_tsvector('simple', t.name) @@ plainto_tsquery('simple', phrase) ORDER BY ${order}`,
    ),
  (where) => cards(`FROM cards t WHERE ${where} ORDER BY t.name, t.id`),
  (where, order) => cards(`FROM cards t WHERE ${where} ORDER BY ${order} OFFSET 2`),
  (where, order) => cards(`FROM cards t WHERE ${where} ORDER BY ${order}`, { isProcedural: true }),
  (where, order) =>
    rows(
      [BIRTH, STAMP, "list text l.stamp"],
      `FROM cards t JOIN lists l ON l.id = t.list_id WHERE ${where} ORDER BY ${order}`,
    ),
  (where, order) =>
    rows(
      [BIRTH, "remark text o.stamp"],
      `FROM cards t LEFT JOIN remarks o ON o.card_id = t.id AND o.is_open WHERE ${where} ORDER BY ${order}, o.id`,
    ),
  (where, order) =>
    rows(
      [BIRTH, "place bigint rank() OVER (PARTITION BY t.state ORDER BY t.points)"],
      `FROM cards t WHERE ${where} ORDER BY ${order}`,
    ),
  (where, order) =>
    rows(
      [STAMP, "remarks bigint (SELECT count(*) FROM remarks o WHERE o.card_id = t.id)"],
      `FROM cards t WHERE ${where} ORDER BY ${order}`,
    ),
  (where) =>
    rows(
      ["state state t.state", "writer text o.author"],
      `FROM cards t JOIN remarks o ON o.card_id = t.id WHERE ${where} ORDER BY t.state, o.author`,
    ),
  (where) =>
    rows(
      ["state state t.state", "authors bigint count(DISTINCT t.author)"],
      `FROM cards t WHERE ${where} GROUP BY t.state ORDER BY t.state`,
    ),
  (where) =>
    rows(
      ["list int t.list_id", "most int t.most"],
      `FROM (WITH RECURSIVE best AS (SELECT t.list_id, max(t.rank) most FROM cards t WHERE ${where} GROUP BY 1)
        SELECT * FROM best) t ORDER BY t.list_id`,
    ),
];

export function drawRefreshed(random) {
  const form = random.pick(FORMS)(drawCondition(random, "cards", 0.25), `${drawOrder(random, "cards")}, t.id`);
  const { fields = CARD_FIELDS.map((name) => [name, undefined, `t.${name}`]), rest, isProcedural } = form;
  const limit = random.pick(["n", "n", 6, undefined]);
  const values = fields.map(([, , value]) => value);
  const select = `SELECT ${values.map((value, at) => `(${value})::text AS value${at}`)} ${rest}`;
  const query = {
    isProcedural,
    returns: form.fields ? `TABLE (${fields.map(([name, type]) => `${name} ${type}`)})` : "SETOF cards",
    body: `SELECT ${form.fields ? values : "t.*"} ${rest}${limit === undefined ? "" : ` LIMIT ${limit}`}`,
    part: { fields: fields.map(([name]) => name), select, limit },
  };
  return form.fields ? query : { ...query, table: "cards", level: { select: `SELECT t.stamp ${rest}`, limit } };
}
