// Deliberately wrong rules and code. Each is put into a copy of a generated client, and names what it must cause.

import { compareReads } from "./reads.js";
import { compareWrites } from "./writes.js";

const REFUSED = "an accepted write was refused";

/** A kind checker that lacks one rule: it accepts the requests for which that rule gave the only reasons. */
function withoutRule(pattern, problem = REFUSED) {
  const isAll = (reasons) => reasons.length > 0 && reasons.every((reason) => pattern.test(reason));
  return {
    compare: compareWrites,
    problem,
    bend: ({ kind }, { reasons }) => ({ kind: kind === "request" && isAll(reasons) ? "accepted" : kind }),
    affects: ({ mutations, proofs }) => mutations.some(({ name }) => isAll(proofs.get(name).reasons)),
  };
}

function replacing(from, to, compare, problem) {
  return { compare, problem, rewrite: (source) => source.replaceAll(from, to) };
}

export const FAULTS = {
  "a rule that overlooks unique indexes": withoutRule(/unique/),
  "a rule that overlooks a decrement under a CHECK": withoutRule(/^Decrementing .* check constraint/),
  "a rule that overlooks a null": withoutRule(/not-null/),
  "a rule that trusts any primary key": withoutRule(/primary key/),
  "a rule that overlooks a foreign key": withoutRule(/foreign key/),
  "a rule that overlooks a guard": withoutRule(/can match no row/),
  "a rule that overlooks what the server computes": withoutRule(
    /clock|only the server/,
    "an accepted write differs from its prediction",
  ),
  "a client that drops its checks": { compare: compareWrites, problem: REFUSED, bend: () => ({ checks: [] }) },
  "a check that is too strict": replacing(
    "sql.ge(",
    "sql.gt(",
    compareWrites,
    "the client rejects a call that Postgres takes",
  ),
  "a subtraction that adds": replacing(
    "subtract:",
    "add:",
    compareWrites,
    "an accepted write differs from its prediction",
  ),
  "a flipped comparison": replacing("sql.lt(", "sql.gt(", compareReads, "the client selects otherwise than Postgres"),
  "a null that sorts last": replacing(
    "nullsFirst: true",
    "nullsFirst: false",
    compareReads,
    "the client sorts otherwise than Postgres",
  ),
};
