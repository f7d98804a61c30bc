// The index in docs/reference/troubleshooting.md has every error code that the source can give.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { read } from "../fixtures/pages.js";
import { sourceFiles } from "../fixtures/sources.js";
import { BUILD } from "../harness/paths.js";

const PAGE = read("docs/reference/troubleshooting.md");

const source = (folder, pattern) => sourceFiles(folder, pattern).map(read).join("\n");
const sorted = (items) => [...new Set(items)].sort();

/** The first group of each match. There must be some, or the source has changed its form. */
function found(text, pattern) {
  const items = Array.from(text.matchAll(pattern), ([, item]) => item);
  assert.ok(items.length > 0, `nothing matches ${pattern}`);
  return items;
}

/** The codes in the first column of the table that follows `title`. */
function listed(title, page = PAGE) {
  const [table] = page.slice(page.indexOf(title)).match(/(^\|.*\n)+/m);
  return sorted(
    found(
      found(table, /^\|(.*?)\|/gm)
        .slice(1)
        .join(),
      /`(\w+)`/g,
    ),
  );
}

const [variants] = found(source("shiprel/src/protocol", /\.rs$/), /\benum ErrorCode \{(.*?)\}/gs);
const PROTOCOL_CODES = sorted(
  found(variants, /^ +(\w+),/gm).map((name) => name.replace(/\B[A-Z]/g, "_$&").toLowerCase()),
);

test("the index and the protocol's page list the fanout's codes", () => {
  assert.deepEqual(listed("### Protocol codes"), PROTOCOL_CODES);
  assert.deepEqual(listed("## Errors", read("docs/reference/protocol.md")), PROTOCOL_CODES);
});

test("the index lists the client's codes, errors and kinds of dead letter", () => {
  const runtime = source("client/runtime", /\.ts$/);
  const words = (pattern) => sorted(found(found(runtime, pattern).join(), /"(\w+)"/g));
  const ownCodes = words(/\btype FailureCode =(.*?);/gs).filter((code) => !PROTOCOL_CODES.includes(code));
  assert.deepEqual(listed("### Client codes"), ownCodes);

  const errors = found(source("client/runtime/api", /\.ts$/), /^export class (\w+) extends \w*Error\b/gm);
  assert.deepEqual(listed("classes of error"), sorted(errors));
  assert.deepEqual(listed("has a `kind`"), words(/\binterface (?:Write|LostWrites) \{[^}]*?\bkind: (.*?);/gs));
});

test("the index lists every SQLSTATE that the extension raises, under Postgres's name for it", () => {
  const shared = execFileSync(join(BUILD, "pg_config"), ["--sharedir"], { encoding: "utf8" }).trim();
  const lines = readFileSync(join(shared, "errcodes.txt"), "utf8");
  const errors = Array.from(
    lines.matchAll(/^(?<code>\w{5}) +E +(?<macro>\w+) +(?<name>\w+)/gm),
    ({ groups }) => groups,
  );

  const rust = source("extension/src", /\.rs$/) + source("shiprel/src", /\.rs$/);
  const sql = [...sourceFiles("sql", /^(?!ship_sync--).*\.sql$/), ...sourceFiles("extension/src", /\.sql$/)]
    .map(read)
    .join();
  const macros = found(rust, /\b(ERRCODE_\w+)/g);
  const names = found(sql, /(?:RAISE |ERRCODE = ')([a-z_]+)/g);
  // A few names have two codes, and Postgres raises the first.
  const raised = [
    ...macros.map((used) => errors.find(({ macro }) => macro === used)?.code),
    ...names.map((used) => errors.find(({ name }) => name === used)?.code),
    ...found(rust + sql, /["'](SY\d{3})["']/g),
  ];

  const rows = Array.from(PAGE.matchAll(/^\| `([0-9A-Z]{5})` \| (?:`(\w+)` )?\|/gm));
  const missing = sorted(raised).filter((code) => code && !rows.some((row) => row[1] === code));
  assert.deepEqual(missing, []);
  for (const [, code, name] of rows) assert.equal(name, errors.find((error) => error.code === code)?.name, code);
});
