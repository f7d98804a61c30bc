import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { generateClient, ROOT, run, tokenFor, world } from "../harness/index.js";

const read = (path) => readFile(join(ROOT, path), "utf8");

test("the examples in docs/client.md run, and print what the page says", async (t) => {
  const manual = await read("docs/client.md");
  const blocks = (language) =>
    Array.from(manual.matchAll(RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs")), ([, code]) => code);
  const punchlist = await Promise.all(["schema", "seed"].map((name) => read(`examples/punchlist/${name}.sql`)));
  const { database, fanout } = await world(t, { schema: [...punchlist, ...blocks("sql")].join("\n") });
  const { folder } = await generateClient(database);
  const program = blocks("js").join("\n");
  const promised = Array.from(program.matchAll(/\/\/ Prints: (.*)/g), ([, line]) => line);
  const script = join(folder, "..", "manual.mjs");
  await writeFile(script, program);
  const stdout = await run(process.execPath, [script], { env: { SHIP_URL: fanout.url, TOKEN: tokenFor("ana") } });
  assert.ok(promised.length > 0);
  assert.deepEqual(stdout.trimEnd().split("\n"), promised);
});
