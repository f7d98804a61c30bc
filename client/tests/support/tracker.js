// A schema with a query of each strategy, in the form that the generator writes, and a client that shows it.

import { includes } from "../../compiled/runtime/features/includes.js";
import { partial, projected } from "../../compiled/runtime/features/projections.js";
import { rerun } from "../../compiled/runtime/features/refresh.js";
import { Relations } from "../../compiled/runtime/features/related/relations.js";
import { related } from "../../compiled/runtime/features/related/scope.js";
import { aggregated } from "../../compiled/runtime/features/totals/scope.js";
import { windowed } from "../../compiled/runtime/features/windows/view.js";
import * as sql from "../../compiled/runtime/values/sql.js";
import { tick } from "./host.js";
import { NO_RECENT, World } from "./world.js";

const { integer, text, bigint } = sql;
const issues = { columns: { id: integer, title: text, status: text, rank: integer }, key: ["id"] };
const labels = { columns: { issue: integer, label: text }, key: ["issue", "label"] };
const comments = { columns: { id: integer, issue: integer, body: text }, key: ["id"] };

export const ISSUES = { columns: Object.keys(issues.columns), key: [0] };
export const LABELS = { columns: Object.keys(labels.columns), key: [0, 1] };
export const COMMENTS = { columns: Object.keys(comments.columns), key: [0] };
export const RANKED = { columns: [...ISSUES.columns, "$id", "$rank"], key: [4] };
export const TOTALS = { columns: ["status", "issues", "sum", "mean", "top"], key: [0] };

/** An open issue whose rank is ten times its id. */
export const issue = (id, more) => Object.values({ id, title: `#${id}`, status: "open", rank: 10 * id, ...more });
export const range = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => from + at);
export const issuesFrom = (from, to) => range(from, to).map((id) => issue(id));
/** An issue as a rerun sends it. */
export const ranked = (row, rank, repeat = "") => [...row, `[${row[0]}]${repeat}`, rank];

const by = (...columns) => columns.map((column) => ({ column }));
const n = { n: { type: integer } };
const label = { label: { type: text } };
const all = { params: {}, table: issues, where: () => true, order: by("rank", "id") };
const open = { ...all, where: (row) => sql.eq(text, row.status, "open") };
const step = (name, query) => ({ path: name, name, on: [["id", "issue"]], many: true, query });
const allLabels = { params: {}, table: labels, where: () => true, order: by("issue", "label") };
const lastComments = { params: n, table: comments, where: () => true, order: [{ column: "id", descending: true }] };
const isLabel = (row, { args }) => sql.eq(text, row.label, args.label);
const hasLabel = (more) => ({
  table: issues,
  where: (row, { related }) => related(0, row),
  terms: [{ on: ["id", "issue"], table: labels, where: isLabel, only: isLabel, ...more }],
});
const same = (...names) => names.map((name) => [name, name]);

function perStatus(params, counted) {
  const columns = { status: text, issues: bigint, sum: bigint, mean: sql.numeric, top: integer };
  const totals = [
    { name: "issues", fold: "count" },
    { name: "sum", fold: "sum", column: "rank", count: "issues" },
    { name: "mean", fold: "avg", column: "rank", count: "issues", sum: "sum" },
    { name: "top", fold: "max", column: "rank", count: "issues" },
  ];
  const query = { params, table: { columns, key: ["status"] }, where: () => true, order: by("status") };
  const described = { ...counted, reads: ["id", "rank", "status"], groups: same("status"), totals, size: "issues" };
  return projected(aggregated(query, described), same(...TOTALS.columns));
}

const queries = {
  all,
  first: windowed({ ...open, params: n, limit: "n" }, ["n"]),
  next: windowed({ ...open, limit: 1, one: true }, []),
  first_labelled: windowed(
    { ...open, params: n, limit: "n", includes: includes(issues, [step("labels", allLabels)]) },
    ["n"],
  ),
  threads: windowed(
    { ...all, params: n, includes: includes(issues, [step("comments", { ...lastComments, limit: "n" })]) },
    ["n"],
  ),
  titles: projected(partial(all, ["id", "title", "rank"]), [["name", "title"]], true),
  cards: projected(partial(open, ISSUES.columns), [
    ["key", "id"],
    ["name", "title"],
  ]),
  labelled: related({ ...all, params: label, ...hasLabel() }),
  unlabelled: related({ ...all, params: label, ...hasLabel({ negated: true }) }),
  discussed: related({
    ...all,
    where: (row, { related }) => related(0, row),
    terms: [{ on: ["id", "issue"], table: comments, where: () => true, conditions: () => [] }],
  }),
  comments: { ...lastComments, params: {}, conditions: () => [] },
  recent: { ...all, where: (row, { now }) => sql.ge(sql.timestamptz, row.title, sql.later(now, 0, -1, 0)) },
  counts: perStatus({}, all),
  label_counts: perStatus(label, { ...hasLabel(), Relations }),
  search: rerun(windowed({ ...all, params: n, order: [], limit: "n" }, ["n"]), { always: true }),
  search_labelled: rerun(
    { ...all, order: [], includes: includes(issues, [step("labels", rerun(allLabels, { always: true, step: true }))]) },
    { always: true },
  ),
  by_title: rerun({ ...all, order: by("title", "id") }, {}),
};

/** Each mutation is there twice: as accepted, and with `ask_` before its name as a request. */
const OPS = {
  add: (set) => ({ verb: "insert", table: issues, set: { title: `#${set.id}`, status: "open", ...set } }),
  edit: ({ id, ...set }) => ({ verb: "update", table: issues, key: [id], set }),
  bump: ({ id }) => ({ verb: "update", table: issues, key: [id], add: { rank: 1 } }),
  reword: ({ id, title }) => ({ ...OPS.edit({ id, title }), guard: (row) => sql.eq(text, row.status, "open") }),
  remove: ({ id }) => ({ verb: "delete", table: issues, key: [id] }),
  label: (set) => ({ verb: "insert", table: labels, set }),
  unlabel: ({ issue, label }) => ({ verb: "delete", table: labels, key: [issue, label] }),
  comment: (set) => ({ verb: "insert", table: comments, set: { body: "", ...set } }),
  uncomment: ({ id }) => ({ verb: "delete", table: comments, key: [id] }),
};
const params = Object.fromEntries(
  Object.entries({ ...issues.columns, ...labels.columns }).map(([name, type]) => [name, { type, default: null }]),
);
const given = (args) => Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null));
const mutations = Object.entries(OPS).flatMap(([name, op]) => {
  const mutation = { contract: "first", params, checks: [], ops: ({ args }) => [op(given(args))] };
  return [
    [name, { ...mutation, kind: "accepted" }],
    [`ask_${name}`, { ...mutation, kind: "request" }],
  ];
});

export const schema = {
  tables: { issues, labels, comments },
  queries,
  mutations: Object.fromEntries(mutations),
  fetches: {},
  patches: {},
};

/** Each entry's id, with its state unless that is `confirmed`. */
export function spell(entries) {
  const one = ({ state, value, filtered_out }) =>
    `${value.id}${state === "confirmed" ? "" : `:${filtered_out ? "leaving" : state}`}`;
  return entries.map(one).join(" ");
}

export const shown = (watched) => spell(watched.get().data);

/** A client that shows some queries. Each is its name, its arguments, and a layout and rows for each of its scopes. */
export async function tracking(...wanted) {
  const world = new World(undefined, undefined, schema, NO_RECENT);
  const watched = wanted.map(([name, args]) => world.watch(name, args));
  await answer(world, ...wanted.flatMap(([, , ...scopes]) => scopes));
  return [world, ...watched];
}

/** Sends a stream's first frame. A scope with a state after its rows is a rerun's. */
export async function answer(world, ...scopes) {
  await tick();
  for (const [query, [layout, rows, state]] of scopes.entries()) {
    world.scope(query, rows, layout);
    if (state) world.stream.event("state", { query, state });
  }
  world.commit([], { settled: 0, stream: "s" });
  await tick();
}
