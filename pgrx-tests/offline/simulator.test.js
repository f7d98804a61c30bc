import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { LIBRARY } from "../../client/tests/support/library.js";
import { NOTES } from "../fixtures/notes.js";
import { blocks, read } from "../fixtures/pages.js";
import { generateClient, Program, ROOT, run, SHIP, scratchFolder, world } from "../harness/index.js";

const SCHEMAS = {
  depot: read("pgrx-tests/fixtures/depot.sql").replace("CREATE EXTENSION ship_sync;", ""),
  library: LIBRARY,
  tracker: read("examples/tracker/schema.sql") + read("examples/tracker/declarations.sql"),
};

const SEEDS = Number(process.env.SEEDS ?? 400);
/** Few enough that a slow machine ends a run before the harness takes it for a hang. */
const SEEDS_PER_RUN = 100;

/** Each is the laws that may report it, a file of the runtime, and a text in that with what replaces it. */
const FAULTS = {
  "a request shows as saved": [
    [1],
    "replica/prediction.js",
    'state: isRequest ? "pending"',
    'state: isRequest ? "saving"',
  ],
  "an increment is not predicted": [[1], "replica/prediction.js", "increment(next, op.table, change.add, 1)", "void 0"],
  "a guess takes a row away": [[3], "replica/prediction.js", "held: stays && !selected", "held: false"],
  "an overlay goes before its rows come": [
    [1, 2, 4],
    "session/streamer.js",
    "const folded = cache.fold(",
    "cache.fold([], head, applied, refused); this.context.owner.publish(); const folded = cache.fold(",
  ],
  "a local answer has a row that its query does not select": [
    [2, 4],
    "features/local/answer.js",
    "if (isAdmitted) into.set",
    "into.set",
  ],
  "a local answer claims to be whole with no proof": [
    [1, 2, 4],
    "features/local/coverage.js",
    "if (scopes.some(isWhole)",
    "if (scopes.length > 1",
  ],
  "a local window shows rows that may not be the first": [
    [2, 4],
    "features/windows/local.js",
    "order.length === table.key.length",
    "order.length",
  ],
  "a write made offline is dropped": [
    [1, 5],
    "session/streamer.js",
    "this.outbox.add(draft, ops);",
    'if (this.connection.state !== "lost") this.outbox.add(draft, ops);',
  ],
};

const TYPING_FAULTS = {
  "an insert that continues a run does not stay with it": [
    [1],
    "features/text/typing.js",
    "return inserted.length &&",
    "return []; 0 &&",
  ],
  "a tab does not hear of another's typing": [[7], "features/text/sketch-store.js", "disk.onChange(", "void ("],
};

test("the command of docs/guides/simulation.md passes on Punchlist, and a seed replays", async () => {
  const [, ...command] = blocks("guides/simulation.md", "sh")[0].trim().split(" ");
  const cwd = join(ROOT, "examples/punchlist");
  const printed = await run(SHIP, command, { cwd });
  assert.match(printed, /^The laws hold in seeds 1 to 60\./);
  for (const name of ["round_trip", "bumpy_landing", "duplicated", "torn", "close_item_with_part"]) {
    assert.match(printed, RegExp(`${name} +[1-9]`));
  }
  assert.match(printed, /Not simulated.*new_project: its body/s);
  const trace = () => run(SHIP, ["test", "--schema=schema.sql", "--seed=40", "--trace"], { cwd });
  const [first, second] = await Promise.all([trace(), trace()]);
  assert.ok(first.split("\n").length > 100);
  assert.equal(first, second);
});

for (const [name, schema] of Object.entries(SCHEMAS)) {
  test(`laws 1 to 7 hold for the ${name}`, async (t) => {
    const { database } = await world(t, { schema, fanout: false });
    // The library is there for its local answers, which most seeds reach.
    const seeds = name === "library" ? SEEDS / 2 : SEEDS;
    for (let done = 0; done < seeds; done += SEEDS_PER_RUN) {
      const args = ["test", `--seed=${done + 1}`, `--seeds=${Math.min(SEEDS_PER_RUN, seeds - done)}`];
      assert.match(await run(SHIP, args, { env: { DATABASE_URL: database.url } }), /^The laws hold/);
    }
  });
}

test("runs of typing stay whole, and none is lost or doubled", async (t) => {
  const { database } = await world(t, { schema: NOTES, fanout: false });
  const printed = await run(SHIP, ["test", `--seeds=${SEEDS_PER_RUN}`], { env: { DATABASE_URL: database.url } });
  assert.match(printed, /^The laws hold.*^[1-9][\d,]* keystrokes, in [1-9]/ms);
});

test("a fault that is planted in the client is reported, under its law", (t) => plant(t, SCHEMAS.depot, FAULTS));
test("so is a fault in typing", (t) => plant(t, NOTES, TYPING_FAULTS));

async function plant(t, schema, faults) {
  const { database } = await world(t, { schema, fanout: false });
  const { folder } = await generateClient(database, { flags: ["--sim"] });
  for (const [name, [laws, file, text, replacement]] of Object.entries(faults)) {
    await t.test(name, async () => {
      const copy = join(scratchFolder(), "sync");
      cpSync(folder, copy, { recursive: true });
      cpSync(join(ROOT, "cli/src/test/test.js"), join(copy, "test.js"));
      const source = readFileSync(join(copy, "runtime", file), "utf8");
      assert.ok(source.includes(text), `${file} no longer has ${text}`);
      writeFileSync(join(copy, "runtime", file), source.replace(text, replacement));
      async function verdict(plan) {
        const program = new Program(process.execPath, [join(copy, "test.js"), JSON.stringify(plan)], { env: { SHIP } });
        assert.equal((await program.ended()).code, 3, program.stderr);
        return program.stdout;
      }
      const printed = await verdict({ first: 1, count: 300 });
      const [, seed, law] = printed.match(/^seed (\d+) breaks law (\d)/) ?? assert.fail(printed);
      assert.ok(laws.includes(Number(law)), printed);
      assert.equal(await verdict({ first: Number(seed), count: 1 }), printed);
    });
  }
}
