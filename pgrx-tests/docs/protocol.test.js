import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CREWS } from "../fixtures/index.js";
import { Program, Replica, ROOT, run, tokenFor, world } from "../harness/index.js";

const page = readFileSync(join(ROOT, "docs/reference/protocol.md"), "utf8");
const examples = [...page.matchAll(/```sh\n(.*?)```\n\n```\w+\n(.*?)```/gs)].map(([, command, output]) => ({
  command,
  output,
}));

/** The events of a stream, each as its name and the names of its fields. */
const outline = (stream) =>
  [...stream.matchAll(/^event: (\w+)\ndata: (.*)$/gm)].map(([, event, data]) => [
    event,
    Object.keys(JSON.parse(data)).sort(),
  ]);

test("the curl examples of docs/reference/protocol.md do what the page shows", async (t) => {
  assert.equal(examples.length, page.match(/^curl /gm).length, "each example is followed by its output");
  const [read, write, ...untested] = examples;
  assert.deepEqual(untested, []);
  const { value, fanout } = await world(t, { schema: CREWS });
  const env = { SHIP_URL: fanout.url, TOKEN: tokenFor("ana"), ITEM: "door", no_proxy: "127.0.0.1" };

  const curl = new Program("sh", ["-c", `exec ${read.command}`], { env });
  t.after(() => curl.stop());
  const [loaded] = await curl.printed(/.*?event: commit\n.*?\n\n/s);
  assert.deepEqual(outline(loaded), outline(read.output));
  const replica = new Replica([{ name: "my_projects" }]);
  replica.reader()(loaded);
  assert.deepEqual(
    replica.scopes[0].rows().map(({ id }) => id),
    ["depot", "harbor"],
  );

  assert.equal((await run("sh", ["-c", write.command], { env })).trim(), write.output.trim());
  assert.equal(await value("SELECT title FROM items WHERE id = 'door'"), "Fix door");
  await curl.printed(/"settled":1/);
});
