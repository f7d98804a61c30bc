import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { CREWS } from "../../client/tests/support/crews.js";
import { HELPDESK } from "../../client/tests/support/helpdesk.js";
import { INSERT, NAMES } from "../../client/tests/support/names.js";
import { generateClient, Program, ROOT, world } from "../harness/index.js";

/** Compiles `program` against the client of `schema`. Each `@ts-expect-error` must find an error, and nothing else. */
async function assertCompiles(t, schema, program) {
  const { database } = await world(t, { schema, fanout: false });
  const file = join((await generateClient(database)).folder, "use.ts");
  await writeFile(
    file,
    `import { CallFailed, connect, Entry, inc, Live, type Results, type Rows, set, Synced } from "./index.js";
     const db = connect({ url: "", token: async () => "", onDeadLetter() {} });
     ${program}`,
  );
  const options = ["--ignoreConfig", "--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"];
  const tsc = new Program(join(ROOT, "node_modules/.bin/tsc"), [...options, file]);
  const { code } = await tsc.ended();
  assert.deepEqual([tsc.stdout, code], ["", 0]);
}

test("a wrong argument does not compile", (t) =>
  assertCompiles(
    t,
    CREWS,
    `db.mutate.relabel({ tie: 1, task: 2 }) satisfies void;
    // @ts-expect-error: it is not a number
    db.mutate.relabel({ tie: "1", task: 2 });
    // @ts-expect-error: one is missing
    db.mutate.relabel({ tie: 1 });
    // @ts-expect-error: it cannot be null
    db.query.task({ wanted: null });
    // @ts-expect-error: there is no such parameter
    db.fetch.longest({ most: 1, least: 0 });
    // @ts-expect-error: only a server mutation gives a promise
    db.mutate.relabel({ tie: 1, task: 2 }).then;`,
  ));

test("a column that is not writable does not compile", (t) =>
  assertCompiles(
    t,
    CREWS,
    `db.table.tasks.update(1, { title: set("Door"), hours: inc(1) });
    // @ts-expect-error: it is not writable
    db.table.tasks.update(1, { crew_id: set(2) });
    // @ts-expect-error: no column is
    db.table.people.update(1, { name: set("Al") });
    // @ts-expect-error: text has no sum
    db.table.tasks.update(1, { title: inc("s") });
    // @ts-expect-error: it cannot be null
    db.table.tasks.update(1, { title: set(null) });
    // @ts-expect-error: a change says how it applies
    db.table.tasks.update(1, { hours: 1 });
    // @ts-expect-error: the key is a number
    db.table.tasks.update("1", { hours: set(1) });`,
  ));

test("a missing state does not compile", (t) =>
  assertCompiles(
    t,
    CREWS,
    `const none = () => 0;
    const synced = db.query.board().get();
    const waiting = { idle: none, loading: none, refreshing: none, failure: none };
    Synced.match(synced, { ...waiting, stale: none, success: ({ data }) => data[0].value.id }) satisfies number;
    // @ts-expect-error: stale is missing
    Synced.match(synced, { ...waiting, success: none });
    // @ts-expect-error: some states have no data
    synced.data;
    for (const entry of "data" in synced ? synced.data : []) {
      const usual = { confirmed: none, saving: none, pending: none, corrected: none };
      Entry.match(entry, { ...usual, failed: ({ included, base }) => base?.id ?? included.task_labels.length });
      // @ts-expect-error: failed is missing
      Entry.match(entry, usual);
      if (entry.state === "confirmed") entry.value.made satisfies string;
      // @ts-expect-error: the server fills this column
      entry.value.made satisfies string;
    }`,
  ));

test("results, included rows and derived values have precise types", (t) =>
  assertCompiles(
    t,
    CREWS,
    `type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
    const is = <Wanted>() => <Given>(_: Given) => true as Same<Wanted, Given>;
    is<bigint | null>()(await db.mutate.join_crew({ crew: "" })) satisfies true;
    is<Promise<void>>()(db.mutate.idle()) satisfies true;
    is<{ title: string | null; minutes: bigint | null }[]>()(await db.fetch.longest({ most: 1 })) satisfies true;
    db.fetch.total().catch((error) => error instanceof CallFailed && error.failure.code === "offline");

    const name = Live.derive(db.query.task({ wanted: 1 }), (task) => task?.included.assignee_id?.value.name);
    is<Live<string | undefined>>()(name) satisfies true;
    const pair = Live.derive([name, db.query.board()], (name, [{ included }]) => {
      return name ? included.task_labels[0].included.label_id?.value.id : undefined;
    });
    is<Live<number | undefined>>()(pair) satisfies true;
    // @ts-expect-error: there may be no row
    Live.derive(db.query.task({ wanted: 1 }), (task) => task.value);
    // @ts-expect-error: this query includes nothing
    Live.derive(db.query.tasks(), ([task]) => task.included);`,
  ));

test("values have precise types", (t) =>
  assertCompiles(
    t,
    `CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE DOMAIN serial_number AS bigint CHECK (VALUE > 0);
    CREATE TABLE logs (
      owner text, n serial_number, mood mood NOT NULL, moods mood[], took interval, data jsonb, PRIMARY KEY (owner, n)
    );
    SELECT ship.sync('logs', owner => 'owner', writable => '{mood,moods,took,data}');`,
    `const key = { owner: "", n: 1n };
    ({ ...key, mood: "sad", moods: [null, "glad"], took: "PT1H", data: "{}" }) satisfies Rows["logs"];
    db.table.logs.update(key, { mood: set("glad"), moods: set(["sad", null]), took: set("P1D"), data: set(null) });
    // @ts-expect-error: half of the key is missing
    db.table.logs.update({ n: 1n }, { mood: set("glad") });
    // @ts-expect-error: it is not a label
    db.table.logs.update(key, { moods: set(["mad"]) });
    // @ts-expect-error: it is not ISO 8601
    db.table.logs.update(key, { took: set("1 day") });
    // @ts-expect-error: JSON is text
    db.table.logs.update(key, { data: set({}) });`,
  ));

test("any name stays text in types", (t) =>
  assertCompiles(
    t,
    NAMES,
    `Live.derive(db.query.__proto__({ default: "</script>" }), ([entry]) => {
      entry.value['a"b'] satisfies bigint;
      // @ts-expect-error: an insert leaves this column to the server
      entry.value.made satisfies string;
    });
    Live.derive(db.query.new(), ([entry]) => entry.value satisfies Rows["public.Order"]);
    // @ts-expect-error: it is not a label
    db.query.__proto__({ default: "other" });
    db.mutate[${JSON.stringify(INSERT)}]({ toString: 1n, ["__proto__"]: "" });`,
  ));

test("the result of each strategy has its exact type", (t) =>
  assertCompiles(
    t,
    HELPDESK,
    `type Confirmed<T> = Extract<T extends readonly (infer Item)[] ? Item : T, { state: "confirmed"; value: unknown }>["value"];
    type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
    type Stage = "open" | "waiting" | "done";
    true satisfies Same<Results["ticket_count"], Entry<number>>;
    true satisfies Same<Results["next_title"], Entry<string> | null>;
    true satisfies Same<Confirmed<Results["cards"]>, Readonly<{ name: string; price: string | null; since: string }>>;
    true satisfies Same<Results["tagged"], readonly Entry<Readonly<{ title: string; tag: string | null }>>[]>;
    true satisfies Same<Confirmed<Results["search"]>, Rows["tickets"]>;
    true satisfies Same<Confirmed<NonNullable<Results["thread"]>["included"]["last_notes"]>, Rows["notes"]>;
    true satisfies Same<
      Confirmed<Results["per_stage"]>,
      Readonly<{ stage: Stage; tickets: bigint; spent: string | null; mean: string | null; rounded: string; first: number }>
    >;
    // @ts-expect-error: a predicted row may lack what the server fills
    (cards: Results["cards"]) => cards[0].value.since.length;`,
  ));
