// Holds what the client and ShipRel said of one write against what Postgres did with it.

import { isDeepStrictEqual } from "node:util";
import { exitOf, resolve } from "./exits.js";

/** What play.sql raises to undo a probe that nothing refused. */
const TOOK = "TOOK0";

export function judge(scene) {
  const { tally, write, refusal } = scene;
  const { rejection, verdict, kind } = write;
  if (verdict && verdict.breaks !== (rejection?.constraint ?? null))
    report(scene, "ShipRel and the client disagree on a check");
  if (rejection) return judgeRejection(scene);
  tally.count("cases", `${kind} write`);
  const ops = resolve(scene.stage.tables, verdict.ops);
  if (refusal) return judgeRefusal(scene, ops);
  tally.count("applied", kind);
  for (const shape of write.mutation.shapes) tally.count(`applied as ${kind}`, shape);
  for (const feature of new Set(ops.flatMap(({ table }) => [...table.features])))
    tally.count(`met as ${kind}`, feature);
  if (kind === "server") return;
  judgePrediction(scene, ops);
  judgeOps(scene, ops);
}

function judgeRejection(scene) {
  const { tally, write, refusal } = scene;
  tally.count("cases", "rejected call");
  const values = Object.values(write.args.values);
  const limit = /at most (\d+) characters/.exec(write.rejection.message)?.[1];
  const isPadded = (value) => typeof value === "string" && value.endsWith(" ") && [...value.trimEnd()].length <= limit;
  if (refusal.sqlstate !== TOOK) tally.count("rejected calls", `refused with ${refusal.sqlstate}`);
  // Postgres drops the spaces that make a text too long. The client refuses what would be cut short.
  else if (values.flat().some(isPadded)) tally.count("rejected calls", "cut short");
  else if (write.mutation.signature.addressesNoRow(write.args.values)) tally.count("rejected calls", "for no row");
  // Postgres minds a repeated key only on a base where the upsert's guard lets it change that row.
  else if (/distinct/.test(write.rejection.constraint) && write.mutation.shapes.has("guard")) {
    tally.count("rejected calls", "refused on another base");
  } else report(scene, "the client rejects a call that Postgres takes");
}

function judgeRefusal(scene, ops) {
  const { tally, write, refusal, before } = scene;
  if (refusal.sqlstate.startsWith("XX")) return report(scene, "the extension failed");
  if (write.kind === "accepted") {
    const exit = exitOf(refusal, ops, before);
    return exit ? tally.count("exits", exit) : report(scene, "an accepted write was refused");
  }
  tally.count("refused requests", refusal.sqlstate);
  const [op, ...more] = write.ops;
  if (refusal.sqlstate !== "P0002" || !op?.key || more.length || exitOf(refusal, ops, before)) return;
  const row = visible(before, ops[0].table, op.id);
  if (row && (!op.guard || op.guard(row) === true)) report(scene, "Postgres missed a row that the client matched");
}

/** The client lays its ops over the latest confirmed row, which by commit order is the one that Postgres changed. */
function judgePrediction(scene, resolved) {
  const { stage, client, tally, write, before, after, changed } = scene;
  const tableOf = (op) => stage.tables.find(({ name }) => name === client.tableOf(op));
  const touched = [...write.ops.map((op) => ({ table: tableOf(op), id: op.id, op })), ...changed];
  for (const [at, { table, id }] of touched.entries()) {
    const same = touched.filter((other) => other.table === table && other.id === id);
    if (same[0] !== touched[at]) continue;
    const ops = same.flatMap(({ op }) => op ?? []);
    const [base, stored] = [visible(before, table, id), visible(after, table, id)];
    const predicted = client.predict(base, write.kind, ops);
    const lost = orphaned(scene, resolved, table, predicted);
    if (lost.length) tally.count("rows", "changed by ON DELETE");
    if (!stored && lost.some(({ onDelete }) => onDelete === "CASCADE")) continue;
    const isOrphaned = (column) => lost.some(({ columns }) => columns.includes(column));
    const columns = predictable(scene, table).filter((column) => !isOrphaned(column));
    const differs = ({ name }) => !isDeepStrictEqual(predicted[name], stored[name]);
    tally.count("rows", "compared");
    if (predicted && stored ? columns.some(differs) : predicted !== stored) {
      report(scene, `${write.kind === "accepted" ? "an accepted write" : "a request"} differs from its prediction`, {
        predicted,
        stored,
      });
    } else if (write.kind === "accepted" && stored && ops.length && !lost.length) {
      const stale = visible(write.base, table, id);
      if (!isDeepStrictEqual(stale, base)) tally.count("rows", "predicted on a stale base");
      if (
        client.corrects(base, write.kind, ops, stored) ||
        (stale && base && client.corrects(stale, write.kind, ops, stored))
      ) {
        report(scene, "an accepted write shows as corrected", { stale, stored });
      }
    }
  }
}

/** Whatever ShipRel says that the only op on a row gives a column, Postgres has stored. */
function judgeOps(scene, ops) {
  const { write, before, after } = scene;
  if (write.mutation.shapes.has("guard") || ops.some(({ verb }) => verb === "delete" && ops.length > 1)) return;
  for (const { verb, table, key, inserted, set } of ops) {
    const [old, stored] = [before.byKey(table, key), after.byKey(table, key)];
    if (ops.filter((op) => op.table === table && `${op.key}` === `${key}`).length > 1) continue;
    if ((old && !table.admits(old.cells)) || (!old && verb === "update")) continue;
    const given = old ? set : inserted;
    const differs = ({ name, type }) => name in given && !isSame(type, given[name], stored.cells[name]);
    if (verb === "delete" ? stored : !stored || predictable(scene, table).some(differs)) {
      report(scene, "ShipRel's op differs from what Postgres stored", { stored: stored?.cells });
    }
  }
}

function isSame({ family }, a, b) {
  if (a === null || b === null) return a === b;
  if (family === "float") return Object.is(Number(a), Number(b));
  return family === "integer" ? String(a) === String(b) : isDeepStrictEqual(a, b);
}

/** An accepted write answers for every column but those in `server_fills`. A request may leave more to the server. */
function predictable({ stage, write }, table) {
  if (write.kind === "accepted") return table.columns.filter(({ serverFills }) => !serverFills);
  const { reasons } = stage.proofs.get(write.mutation.name);
  const isExcused = ({ name }) =>
    reasons.some(
      (reason) =>
        reason.includes(`"${name}" of table "${table.name}"`) && /respell|clock|only the server knows/.test(reason),
    );
  return table.columns.filter((column) => !column.isComputed && !isExcused(column));
}

/** The foreign keys of `row` whose parent this write has deleted. The client does not predict what they then do. */
function orphaned({ before, after }, ops, table, row) {
  if (!row || !ops.some(({ verb }) => verb === "delete")) return [];
  return table.foreignKeys.filter(({ parent, columns }) => {
    const key = columns.map(({ name }) => row[name] ?? null);
    if (key.includes(null)) return false;
    // A parent that the write inserts may have been deleted before that, or after.
    const isInserted = ops.some((op) => op.table === parent && op.inserts && `${op.key}` === `${key}`);
    return isInserted || (before.byKey(parent, key) && !after.byKey(parent, key));
  });
}

function visible(state, table, id) {
  const record = state.byId(table, id);
  return record && table.admits(record.cells) ? record.row : undefined;
}

function report({ stage, tally, round, write, refusal, before }, problem, details = {}) {
  const { mutation, args, rejection, verdict } = write;
  tally.find(problem, stage.seed, mutation.name, () => {
    const tables = stage.tables.filter(({ name }) => new RegExp(`\\b${name}\\b`).test(mutation.sql));
    const values = Object.values(args.values).flat();
    const named = stage.tables
      .flatMap((table) => before.of(table))
      .filter(({ key }) => key.every((part) => values.includes(part)));
    return {
      tables: tables.flatMap(({ create, finish }) => [...create, ...finish]).join("\n"),
      mutation: mutation.sql,
      "rows that the call names": named.map(({ table, cells }) => ({ [table.name]: cells })),
      [`call, in round ${round}`]: `SELECT ship.mutate('${mutation.name}', $$${args.json}$$);`,
      outcome: {
        client: rejection?.message ?? write.kind,
        shiprel: verdict?.breaks,
        postgres: refusal ?? "applied",
        ...details,
      },
    };
  });
}
