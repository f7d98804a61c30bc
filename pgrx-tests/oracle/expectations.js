// What one subscription may hold at a commit, worked out from Postgres's answers alone.
//
// An expectation has two functions. `at(commit, n)` gives what is due when the parameter `n` has that value, as an
// object that stays the same while the answers do. `fault(held, due)` gives words for what is wrong, or nothing.
// What is due has `allowed`, the rows that may travel, each as an object of texts.

import { bind } from "./queries.js";

export function expectationOf(history, user, { strategy }, part, args) {
  const probe = ({ select }) => history.probe(user, bind(select, args));
  if (part.levels) return ofTable(history, part, part.levels.map(probe));
  return (strategy === "aggregate" ? ofTotals : ofResult)(part, probe(part));
}

/** A window may hold any more of the query's rows than those that it shows, but only as they are now. */
function ofTable({ versions }, { levels, shown = ["stamp"] }, probes) {
  const at = remembered(probes, (answers, n) => {
    let [allowed, required] = [];
    for (const [depth, { link, limit }] of levels.entries()) {
      const rows = answers[depth].map(([stamp]) => versions.get(stamp));
      const under = (parents) => {
        const values = link && new Set(parents.map((parent) => parent[link[0]]));
        return link ? rows.filter((row) => row[link[1]] !== null && values.has(row[link[1]])) : rows;
      };
      const counts = new Map();
      const isWithinLimit = (row) => {
        const parent = link && row[link[1]];
        return counts.set(parent, (counts.get(parent) ?? 0) + 1).get(parent) <= most(limit, n);
      };
      [allowed, required] = [under(allowed), under(required).filter(isWithinLimit)];
    }
    return { allowed, required };
  });
  function fault({ columns, rows }, { allowed, required }) {
    const lacking = shown.find((column) => rows.length && !columns.includes(column));
    if (lacking) return `lacks the column ${lacking}`;
    const [held, current] = [new Set(rows.map(spell)), new Set(allowed.map((row) => spellAs(columns, row)))];
    const extra = [...held].filter((row) => !current.has(row));
    const missing = required.filter((row) => !held.has(spellAs(columns, row)));
    return difference(
      columns,
      extra,
      missing.map((row) => spellAs(columns, row)),
    );
  }
  return { at, fault };
}

/** After the fields, a group may have only totals that Postgres also gave for it. */
function ofTotals({ fields }, probe) {
  const at = remembered([probe], ([groups]) => ({ allowed: groups.map((values) => named(fields, values)), groups }));
  const isGroup = (row, values) =>
    row.every((value, at) => (at < fields.length ? value === values[at] : values.includes(value)));
  function fault({ columns, rows }, { groups }) {
    const extra = rows.filter((row) => !groups.some((values) => isGroup(row, values)));
    const missing = groups.filter((values) => !rows.some((row) => isGroup(row, values)));
    return difference(columns, extra.map(spell), missing.map(spell));
  }
  return { at, fault };
}

/** A refreshed result is exact, and its ranks give its order. */
function ofResult({ fields, limit }, probe) {
  const at = remembered([probe], ([rows], n) => ({
    allowed: rows.map((values) => named(fields, values)),
    text: spell(rows.slice(0, most(limit, n))),
  }));
  function fault({ columns, rows }, { text }) {
    const rank = columns.indexOf("$rank");
    if (new Set(rows.map((row) => row[rank])).size < rows.length) return `has equal ranks in ${spell(rows)}`;
    const ordered = rows.toSorted((a, b) => a[rank] - b[rank]);
    const held = spell(ordered.map((row) => fields.map((field) => row[columns.indexOf(field)])));
    return held === text ? undefined : `has ${held}\n  in place of ${text}`;
  }
  return { at, fault };
}

function remembered(probes, make) {
  let last;
  return (commit, n) => {
    const answers = probes.map((probe) => probe(commit));
    const isSame = last && last.n === n && answers.every((answer, at) => answer === last.answers[at]);
    if (!isSame) last = { n, answers, due: make(answers, n) };
    return last.due;
  };
}

function difference(columns, extra, missing) {
  if (!extra.length && !missing.length) return undefined;
  return `has too much: ${extra.join(" ") || "nothing"}\n  and lacks: ${missing.join(" ") || "nothing"}\n  (${columns})`;
}

const most = (limit, n) => (limit === "n" ? n : (limit ?? Infinity));
const named = (fields, values) => Object.fromEntries(fields.map((field, at) => [field, values[at]]));
export const spell = (values) => JSON.stringify(values);
export const spellAs = (columns, row) => spell(columns.map((column) => row[column]));
