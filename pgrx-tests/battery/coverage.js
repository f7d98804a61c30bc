// What a run must have met for its silence to mean anything.

import { FORMS } from "./conditions.js";
import { EXITS } from "./exits.js";
import { MUTATION_SHAPES } from "./mutations.js";

const CONSTRAINTS = [
  ...["not null", "default", "domain", "composite key", "generated column", "soft delete", "owner", "server_fills"],
  ...["check of one column", "check of several columns", "check of any form", "opaque check", "NOT VALID check"],
  ...["unique", "partial unique", "exclusion", "deferrable", "foreign key", "tree"],
  ...["CASCADE", "RESTRICT", "NO ACTION", "SET NULL", "SET DEFAULT"].map((action) => `ON DELETE ${action}`),
  ...["stamping trigger", "refusing trigger", "write policy", "type varchar(3)", "type numeric(5,2)"],
];

const EXPECTED = {
  cases: ["accepted write", "request write", "server write", "rejected call", "predicate", "sort"],
  "applied as accepted": MUTATION_SHAPES.filter((shape) => shape !== "guard"),
  "applied as request": MUTATION_SHAPES,
  "met as request": CONSTRAINTS,
  // Out of range, null, foreign key, unique, check, exclusion, trigger and no row.
  "refused requests": ["22003", "23502", "23503", "23505", "23514", "23P01", "P0001", "P0002"],
  "rejected calls": ["refused with 22001", "refused with 22003", "refused with 22023", "refused with 23514"],
  exits: EXITS,
  rows: ["predicted on a stale base", "changed by ON DELETE"],
  "direct writes": ["applied"],
  "predicates with a form": FORMS,
  "predicates with a truth": ["t", "f", "n"],
};

/** A sentence for each thing that the run lacks. */
export function gaps(tally) {
  const missing = Object.entries(EXPECTED).flatMap(([group, names]) =>
    names.filter((name) => tally.of(group, name) === 0).map((name) => `${group}: no ${name}`),
  );
  const shares = [
    ["mutations are accepted", tally.of("mutations", "accepted") / tally.of("mutations"), 0.15],
    ["accepted writes apply", tally.of("applied", "accepted") / tally.of("cases", "accepted write"), 0.6],
  ];
  const low = shares.filter(([, share, least]) => !(share >= least));
  return [...missing, ...low.map(([what, share]) => `only ${Math.round(share * 100)}% of ${what}`)];
}
