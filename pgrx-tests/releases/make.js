// Keeps what the build under test stores as the fixture of its version. `make freeze` runs it.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { derivedRows } from "./derived.js";
import { FOLDER } from "./story.js";
import { writeEverything } from "./write.js";

test("a release's fixture is written", async (t) => {
  const { site, browser, readings } = await writeEverything(t);
  const folder = join(FOLDER, await site.value("SELECT version FROM ship.status"));
  assert.ok(!existsSync(folder), `${folder} is there already`);
  const files = {
    "browser.json": browser,
    "readings.json": readings,
    "dump.sql": await site.cluster.client("pg_dump", [site.database.url]),
    "derived.sql": await derivedRows(site.database),
  };
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
});
