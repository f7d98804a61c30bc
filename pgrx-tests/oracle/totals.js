// Random queries whose strategy is `aggregate`.

import { drawSource } from "./conditions.js";

const GROUPS = {
  cards: { state: "state", list_id: "int", author: "text", is_open: "boolean", rank: "int" },
  remarks: { card_id: "int", author: "text", is_open: "boolean" },
};
const OF_EITHER = [
  ["count(*)", "bigint"],
  ["count(t.rank)", "bigint"],
  ["count(*) FILTER (WHERE t.is_open)", "bigint"],
  ["sum(t.rank)", "bigint"],
  ["sum(t.id) FILTER (WHERE t.rank > 2)", "bigint"],
  ["avg(t.rank)", "numeric"],
  ["min(t.rank)", "int"],
  ["max(t.id)", "int"],
];
const TOTALS = {
  cards: [
    ...OF_EITHER,
    ["sum(t.points)", "numeric"],
    ["avg(t.points)", "numeric"],
    ["max(t.points)", "numeric"],
    ["min(t.title)", "text"],
    ["max(t.state)", "state"],
  ],
  remarks: OF_EITHER,
};
const HAVING = [
  ["count(*)", "> 2"],
  ["sum(t.rank)", ">= 6"],
  ["max(t.rank)", "< 5"],
];

export function drawTotals(random) {
  const table = random.pick(["cards", "cards", "remarks"]);
  const groups = random.some(0, 2, Object.entries(GROUPS[table])).map(([column, type]) => [`t.${column}`, type]);
  const shown = [...groups, ...random.some(1, 3, TOTALS[table])];
  const having = random.chance(0.35) ? random.pick(HAVING) : undefined;
  const rest = [
    drawSource(random, table),
    groups.length ? `GROUP BY ${groups.map(([column]) => column)}` : "",
    having ? `HAVING ${having.join(" ")}` : "",
  ].join(" ");
  const values = shown.map(([value]) => value);
  // What else may travel with a group.
  const folds = [...values.slice(groups.length), ...(having?.slice(0, 1) ?? [])];
  const unshown = ["count(*)", ...folds.flatMap((fold) => [fold.replace("avg", "sum"), fold.replace(/^\w+/, "count")])];
  const fields = values.map((_, at) => `total${at}`);
  return {
    returns: `TABLE (${shown.map(([, type], at) => `${fields[at]} ${type}`)})`,
    body: `SELECT ${values} ${rest}`,
    part: { fields, groups: groups.length, select: `SELECT ${[...values, ...unshown].map(asText)} ${rest}` },
  };
}

const asText = (value, at) => `(${value})::text AS value${at}`;
