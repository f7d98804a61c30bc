// Random live queries of each strategy, each with the plain SQL that says what it must give.
//
// A query has `parts`: one for its own rows, and one for each include path. A part has one of these:
// - `levels`, for a table's rows. Each level's `select` lists stamps in order and with no limit.
// - `select` and `fields`, for totals and for the rows of a refreshed query.

import { COLUMNS, drawCondition, drawOrder, drawSource, PARAMETERS } from "./conditions.js";
import { drawRefreshed } from "./refreshed.js";
import { drawTotals } from "./totals.js";

/** Gives the query's `name`, `strategy`, `parameters` and `parts`, and the `script` that declares it. */
export function drawQuery(random, name, strategy) {
  const draw = { rows: drawRows, window: drawRows, aggregate: drawTotals, refresh: drawRefreshed }[strategy];
  const { table, returns, body, part, level, isProcedural } = draw(random, strategy);
  const steps = level && random.chance(0.5) ? drawSteps(random, name, table, level, strategy) : [];
  const parameters = Object.keys(PARAMETERS).filter((parameter) => mentions(body, parameter));
  const declared = parameters
    .toSorted((a, b) => Boolean(PARAMETERS[a].isOptional) - Boolean(PARAMETERS[b].isOptional))
    .map((each) => `${each} ${PARAMETERS[each].type}${PARAMETERS[each].isOptional ? " DEFAULT NULL" : ""}`);
  const definition = isProcedural
    ? `LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY ${body}; END $$;
       SELECT ship.depends('${name}', tables => '{boards, lists, cards, remarks, tags}')`
    : `BEGIN ATOMIC ${body}; END`;
  const script = [
    ...steps.flatMap((step) => step.script ?? []),
    `CREATE FUNCTION ${name}(${declared.join(", ")}) RETURNS ${returns} STABLE ${definition}`,
    `SELECT ship.live('${name}', include => '{${steps.map((step) => step.include)}}')`,
  ].join(";\n");
  const parts = [part, ...steps.map(({ include, levels }) => ({ include, levels }))];
  return { name, strategy, parameters, parts, script };
}

export function drawArguments(random, { parameters }) {
  return Object.fromEntries(parameters.map((name) => [name, random.pick(PARAMETERS[name].values)]));
}

/** The SQL with each argument in the place of its parameter. */
export function bind(sql, args) {
  const literal = (name) => `${args[name] === null ? "NULL" : `'${args[name]}'`}::${PARAMETERS[name].type}`;
  return Object.keys(args).reduce(
    (text, name) => text.replaceAll(new RegExp(`\\b${name}\\b`, "g"), literal(name)),
    sql,
  );
}

const mentions = (sql, name) => new RegExp(`\\b${name}\\b`).test(sql);

function drawRows(random, strategy) {
  const table = random.pick(["cards", "cards", "remarks"]);
  const [source, order] = [drawSource(random, table), drawOrder(random, table)];
  const limit = strategy === "window" ? random.pick(["n", "n", "n", "n", 0, 1, 4]) : undefined;
  const rest = `${source} ORDER BY ${order}${limit === undefined ? "" : ` LIMIT ${limit}`}`;
  const level = { select: `SELECT t.stamp ${source} ORDER BY ${order}, t.id`, limit };
  if (random.chance(0.75)) {
    return { table, returns: `SETOF ${table}`, body: `SELECT t ${rest}`, part: { levels: [level] }, level };
  }
  const shown = random.some(2, 3, Object.keys(COLUMNS[table]));
  return {
    returns: `TABLE (${shown.map((column) => `${column} ${COLUMNS[table][column]}`)})`,
    body: `SELECT ${shown.map((column) => `t.${column}`)} ${rest}`,
    part: { levels: [level], shown },
  };
}

/** From each table: the name of a step, its table, and the columns there and here that must be equal. */
const STEPS = {
  cards: [
    ["remarks", "remarks", ["id", "card_id"]],
    ["remarks", "remarks", ["id", "card_id"]],
    ["tags", "tags", ["id", "card_id"]],
    ["list_id", "lists", ["list_id", "id"]],
  ],
  remarks: [["card_id", "cards", ["card_id", "id"]]],
  lists: [
    ["board_id", "boards", ["board_id", "id"]],
    ["cards", "cards", ["id", "list_id"]],
  ],
};

/** One path, and each path that it begins with. */
function drawSteps(random, name, table, root, strategy) {
  const steps = [];
  for (let from = table; STEPS[from] && steps.length < 2 && (!steps.length || random.chance(0.5)); ) {
    const [plain, to, link] = random.pick(STEPS[from]);
    const isFunction = link[0] === "id" && to in COLUMNS && strategy === "window" && random.chance(0.7);
    const { step, script, ...level } = isFunction
      ? drawFunctionStep(random, `${name}_step${steps.length}`, from, to, link, root.limit)
      : { step: plain, select: `SELECT t.stamp FROM ${to} t${plain.endsWith("_id") ? " WHERE t.id < 1000" : ""}` };
    const before = steps.at(-1);
    const levels = [...(before?.levels ?? [root]), { ...level, link }];
    steps.push({ include: before ? `${before.include}.${step}` : step, levels, script });
    from = to;
  }
  return steps;
}

/** A step with a filter, an order and a limit of its own. */
function drawFunctionStep(random, step, from, to, link, rootLimit) {
  let condition;
  do condition = drawCondition(random, to, 0.2);
  while (Object.keys(PARAMETERS).some((name) => mentions(condition, name)));
  const [order, limit] = [drawOrder(random, to), random.pick([0, 1, 1, 2, 3, rootLimit])];
  return {
    step,
    limit,
    select: `SELECT t.stamp FROM ${to} t WHERE ${condition} ORDER BY ${order}, t.id`,
    script: `CREATE FUNCTION ${step}(above ${from}${limit === "n" ? ", n int" : ""}) RETURNS SETOF ${to} STABLE
      BEGIN ATOMIC SELECT t FROM ${to} t WHERE t.${link[1]} = above.id AND ${condition} ORDER BY ${order} LIMIT ${limit}; END`,
  };
}
