import assert from "node:assert/strict";
import { appendFileSync, cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { blocks } from "../fixtures/pages.js";
import { Program, ROOT, run, SHIP, scratchFolder, world } from "../harness/index.js";

const lines = (text) => text.trim().replace(/ +/g, " ").split("\n");

test("the examples of docs/reference/tables.md run in order", async (t) => {
  const { sql } = await world(t, { schema: blocks("reference/tables.md", "sql").join(""), fanout: false });
  assert.deepEqual(await sql("SELECT name, token, soft_delete FROM ship.tables WHERE via IS NOT NULL ORDER BY via"), [
    { name: "projects", token: "share_token", soft_delete: null },
    { name: "items", token: null, soft_delete: "archived_at" },
  ]);
});

test("ship sync prints what docs/reference/cli.md shows", async () => {
  const cwd = join(scratchFolder(), "app");
  cpSync(join(ROOT, "examples/punchlist/schema.sql"), join(cwd, "schema.sql"));
  const commit = "git -c user.name=Ana -c user.email=ana@example.com commit --no-gpg-sign -m Start";
  await run("sh", ["-c", `git init -b main && git add . && ${commit}`], { cwd });
  const [report, diff] = blocks("reference/cli.md", "sh")
    .filter((command) => command.startsWith("ship sync"))
    .map((command) => command.trim().split(" ").slice(1));
  const [shownReport, shownDiff] = blocks("reference/cli.md", "text").slice(-2);

  const printed = lines(await run(SHIP, report, { cwd }));
  for (const line of lines(shownReport)) assert.ok(printed.includes(line), line);

  appendFileSync(join(cwd, "schema.sql"), blocks("reference/cli.md", "sql").join(""));
  const program = new Program(SHIP, diff, { cwd });
  assert.equal((await program.ended()).code, 3);
  assert.equal(program.stdout, shownDiff);
});
