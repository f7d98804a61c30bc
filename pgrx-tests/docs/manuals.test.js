// The pages whose examples stand on Punchlist.
import assert from "node:assert/strict";
import { symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { blocks, PUNCHLIST } from "../fixtures/pages.js";
import { generateClient, ROOT, run, SHIP, tokenFor, world } from "../harness/index.js";

const [connecting, reading] = blocks("reference/client.md", "js");
const asInClientPage = (program) => [connecting, reading, program, "await db.close();"].join("\n");
const PAGES = {
  "reference/client.md": String,
  "guides/simulation.md": String,
  "guides/native.md": String,
  "guides/local-answers.md": asInClientPage,
  "guides/history.md": asInClientPage,
  "guides/properties.md": asInClientPage,
  "guides/templates.md": asInClientPage,
  "guides/text.md": asInClientPage,
  "guides/trees.md": asInClientPage,
  "guides/undo.md": asInClientPage,
};

for (const [page, complete] of Object.entries(PAGES)) {
  test(`the examples in docs/${page} run, and print what the page says`, async (t) => {
    const { database, fanout } = await world(t, { schema: PUNCHLIST + blocks(page, "sql").join("\n") });
    const { folder } = await generateClient(database, { flags: ["--sim"] });
    const program = complete(blocks(page, "js").join("\n"));
    const promised = Array.from(program.matchAll(/\/\/ Prints: (.*)/g), ([, line]) => line);
    const script = join(folder, "..", "manual.mjs");
    await writeFile(script, program);
    await symlink(join(ROOT, "node_modules"), join(folder, "..", "node_modules"));
    const env = { SHIP, SHIP_URL: fanout.url, TOKEN: tokenFor("ana") };
    assert.deepEqual(
      (await run(process.execPath, [script], { env, cwd: dirname(script) })).trimEnd().split("\n"),
      promised,
    );
  });
}
