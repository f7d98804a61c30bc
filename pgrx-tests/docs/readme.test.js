import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { Program, ROOT, scratchFolder, shipDev } from "../harness/index.js";

test("the README's schema and program show a confirmed row", async (t) => {
  const readme = await readFile(join(ROOT, "README.md"), "utf8");
  const example = (language) => readme.match(RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "s"))[1];
  const folder = scratchFolder();
  const [schema, script] = ["schema.sql", "main.mjs"].map((name) => join(folder, name));
  await writeFile(schema, example("sql"));
  const { url, database } = await shipDev(t, ["--schema", schema, "--out", join(folder, "sync")]);

  await writeFile(script, example("js").replace("http://127.0.0.1:4700", url));
  const program = new Program(process.execPath, [script]);
  t.after(() => program.stop());
  await program.printed(/Fix the door \(confirmed\)/);
  await database.reaches("SELECT user_id = 'ana' FROM todos");
  assert.equal(program.stderr, "");
});
