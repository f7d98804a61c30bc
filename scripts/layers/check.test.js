import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const CHECK = fileURLToPath(new URL("check.js", import.meta.url));
const CLEAN = {
  "layers.json": JSON.stringify({ root: "src", layers: [["low"], ["high", "lib.rs"]], forbidden: { low: ["tokio"] } }),
  "src/lib.rs": "mod high; mod low;",
  "src/low/mod.rs": "mod a; mod b; pub use self::a::A; pub use self::b::B;",
  "src/low/a.rs": 'pub struct A; // crate::high::run\nconst TEXT: &str = "crate::high::run";',
  "src/low/b.rs": "use super::A; pub struct B(A);",
  "src/high/mod.rs": "use crate::low::{A, B};",
  "src/low/c.ts": "export type C = 1;",
  "src/high/d.ts": 'import type { C } from "../low/c.js";',
};

const CASES = {
  "imports that all point down pass": [{}, /^$/],
  "an import from a higher layer": [{ "src/low/a.rs": "use crate::{low, high::{self as up}};" }, /a.rs imports high/],
  "a path from a higher layer": [{ "src/low/a.rs": "fn f() { crate::high::run() }" }, /a.rs imports high/],
  "a type from a higher layer": [{ "src/low/c.ts": 'import type { D } from "../high/d.js";' }, /c.ts imports high/],
  "a cycle through a second name": [{ "src/low/a.rs": "use super::B;" }, /a.rs → low.b.rs\s+low.b.rs → low.a.rs/],
  "a folder in no layer": [{ "src/stray/e.ts": "" }, /stray is in no layer/],
  "a forbidden word": [{ "src/low/a.rs": "use tokio::time;" }, /a.rs uses tokio/],
};

for (const [name, [changed, expected]] of Object.entries(CASES)) {
  test(`layers: ${name}`, (t) => {
    const folder = mkdtempSync(join(tmpdir(), "ship-layers-"));
    t.after(() => rmSync(folder, { recursive: true }));
    for (const [path, text] of Object.entries({ ...CLEAN, ...changed })) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
    const { status, stderr } = spawnSync(process.execPath, [CHECK, join(folder, "layers.json")], { encoding: "utf8" });
    assert.match(stderr, expected);
    assert.equal(status, stderr ? 1 : 0);
  });
}
