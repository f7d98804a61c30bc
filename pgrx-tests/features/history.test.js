import assert from "node:assert/strict";
import { test } from "node:test";
import { drained } from "../../client/tests/support/live.js";
import { boards } from "../fixtures/boards.js";
import { generateClient, tokenFor } from "../harness/index.js";

const MORE = `
  CREATE TABLE clients (id text PRIMARY KEY, team text NOT NULL REFERENCES teams, name text, fee bigint);
  CREATE TABLE visits (id text PRIMARY KEY, team text NOT NULL REFERENCES teams, client text, place text);
  SELECT ship.sync('clients', via => 'team'), ship.sync('visits', via => 'team');
  SELECT ship.properties('cards');
  SELECT ship.pii('clients', 'name', subject => 'id');
  SELECT ship.history(name) FROM unnest('{cards, clients, visits}'::regclass[]) name;`;

test("history", async (t) => {
  const { ana, ben, story, sql, value, database, fanout, cluster } = await boards(t, MORE);
  const { module } = await generateClient(database);
  const connect = (user) => {
    const db = module.connect({ url: fanout.url, token: () => tokenFor(user), onDeadLetter: () => {} });
    t.after(() => db.close());
    return db;
  };
  const pastOf = (user) => connect(user).past;
  const [anas, cys] = [pastOf("ana"), pastOf("cy")];
  const now = () => value("SELECT to_json(clock_timestamp()) #>> '{}'");
  const told = ({ changes }) =>
    changes.map(({ user, mutation, action, fields: { title } }) =>
      [user, mutation, action, title?.before?.value, title?.after?.value].map((part) => part ?? "-").join(" "),
    );

  await story("it tells who changed a field, by which mutation, from SQL and from the client", async () => {
    const write = await ana.does("retitle", { ids: ["c"], title: "Ana's" });
    await ben.adds("c", { votes: 1 });
    await ana.undoes(write);
    await sql("UPDATE cards SET title = 'By hand' WHERE id = 'c'");
    assert.deepEqual(told(await anas.cards.changes("c", { field: "title" })), [
      "- - update One By hand",
      "ana ship:undo update Ana's One",
      "ana retitle update One Ana's",
      "- - insert - One",
    ]);
    const votes =
      "SELECT user_id, role, mutation, old_value, new_value FROM ship.changes('cards', 'c'::text, 'VOTES') LIMIT 1";
    assert.deepEqual((await database.as("ana", (client) => client.query(votes))).rows, [
      { user_id: "ben", role: "ship_user", mutation: "patch:public.cards", old_value: 5, new_value: 6 },
    ]);
  });

  await story("a change has the time at which its device made it, beside that of the server", async () => {
    const morning = "2020-02-03T08:09:10.123000Z";
    for (const at of [Date.parse(morning), 2 ** 53]) {
      await ana.write([{ name: "retitle", args: { ids: ["c"], title: `At ${at}` }, at }]);
    }
    const [farOff, early, inserted] = (await anas.cards.changes("c")).changes;
    assert.deepEqual([farOff.device_at, early.device_at, inserted.device_at], [null, morning, null]);
    assert.ok(early.at > inserted.at);
  });

  /** Each change as its author, and then what it did to each property. */
  const withProperties = (changes, names) =>
    changes.map(({ user, properties }) => {
      const spell = ({ value }) =>
        `${[value ?? "-"]
          .flat()
          .map((id) => names[id] ?? id)
          .sort()}`;
      const all = Object.entries(properties).map(([id, it]) => `${names[id]} ${spell(it.before)}>${spell(it.after)}`);
      return [user ?? "-", ...all].join(" ");
    });

  await story("the values of a row's properties are in its history, on whichever page", async () => {
    const db = connect("ana");
    const bag = db.properties.cards;
    const [hours, tags] = [
      bag.define("b", { name: "Hours", type: "number" }),
      bag.define("b", { name: "Tags", type: "multi_select" }),
    ];
    const [red, blue] = ["red", "blue"].map((label) => bag.addOption(tags, label));
    const names = { [hours.id]: "hours", [tags.id]: "tags", [red]: "red", [blue]: "blue" };
    bag.set("c", hours, 1);
    db.history.undo();
    bag.set("c", hours, 2);
    bag.set("d", hours, 9);
    db.mutate.retitle({ ids: ["c"], title: "Between" });
    bag.choose("c", tags, { add: [red, blue] });
    bag.choose("c", tags, { remove: [red] });
    await drained(db);
    await sql("UPDATE cards_values SET number_value = 3 WHERE row_id = 'c' AND type = 'number'");
    const lines = [
      "- hours 2>3",
      "ana tags red>",
      "ana tags >blue,red",
      "ana",
      "ana hours ->2",
      "ana hours 1>-",
      "ana hours ->1",
      "-",
    ];
    for (const limit of [100, 1]) {
      const all = [];
      for (let before; before !== null; ) {
        const page = await anas.cards.changes("c", { limit, before });
        all.push(...page.changes);
        before = page.next;
      }
      assert.deepEqual(withProperties(all, names), lines);
    }
    assert.equal((await anas.cards.changes("c", { field: "title" })).changes.length, 2);
    assert.deepEqual(await sql(`SELECT field, new_value FROM ship.changes('cards', 'c'::text, "limit" => 1)`), [
      { field: hours.id, new_value: "3" },
    ]);
  });

  await story("law 6: but not a value from before the row was the reader's, or one that a policy hides", async (t) => {
    const db = connect("ana");
    const cost = db.properties.cards.define("b", { name: "Cost", type: "text" });
    db.properties.cards.set("c", cost, "before");
    await drained(db);
    await sql("UPDATE cards SET board = 'far' WHERE id = 'c'");
    for (const text of ["hidden", "last"]) await sql("UPDATE cards_values SET text_value = $1", [text]);
    const seen = async () => withProperties((await cys.cards.changes("c")).changes, { [cost.id]: "cost" });
    assert.deepEqual(await seen(), ["- cost hidden>last", "- cost before>hidden", "-"]);
    await sql(`SET ship.allow_demotion = on;
      CREATE POLICY hide ON cards_values AS RESTRICTIVE FOR SELECT USING (text_value <> 'hidden')`);
    t.after(() => sql("DROP POLICY hide ON cards_values"));
    assert.deepEqual(await seen(), ["- cost ->last", "-"]);
  });

  await story("pages have every change once, and a row is found as of each moment", async () => {
    const moments = [[await now(), "One"]];
    for (let step = 1; step <= 70; step++) {
      await sql("UPDATE cards SET title = $1 WHERE id = 'c'", [`v${step}`]);
      moments.push([await now(), `v${step}`]);
    }
    const titles = [];
    for (let before; before !== null; ) {
      const page = await anas.cards.changes("c", { limit: 9, before });
      titles.push(...page.changes.map(({ fields }) => fields.title.after.value));
      before = page.next;
    }
    assert.deepEqual(titles, moments.map(([, title]) => title).reverse());
    for (const [at, title] of moments) assert.equal((await anas.cards.asOf("c", at)).title.value, title);
    assert.deepEqual((await anas.cards.asOf("c", new Date(0))).title, { state: "expired" });
  });

  await story("law 6: nothing shows of a row, or of a version, that the reader may not see", async () => {
    const nothing = { changes: [], next: null };
    assert.deepEqual([await cys.cards.changes("c"), await cys.cards.changes("none")], [nothing, nothing]);
    assert.equal(await cys.cards.asOf("c", new Date()), null);
    await sql("UPDATE cards SET title = 'Secret' WHERE id = 'c'");
    const whileRed = await now();
    await sql("UPDATE cards SET title = 'Handed over', board = 'far' WHERE id = 'c'");
    const page = await cys.cards.changes("c");
    assert.deepEqual(told(page), ["- - update - Handed over"]);
    assert.doesNotMatch(JSON.stringify(page), /Secret|One/);
    assert.deepEqual((await cys.cards.asOf("c", whileRed)).title, { state: "redacted" });
    assert.deepEqual(await anas.cards.changes("c"), nothing);
  });

  await story("law 6: a new row under an old key has none of the old row's past", async () => {
    await sql("UPDATE cards SET title = 'Secret' WHERE id = 'c'; DELETE FROM cards WHERE id = 'c'");
    await sql("INSERT INTO cards (id, board, title) VALUES ('c', 'b', 'Again')");
    assert.deepEqual(told(await anas.cards.changes("c")), ["- - insert - Again"]);
    await sql("UPDATE cards SET id = 'renamed' WHERE id = 'c'");
    assert.equal(told(await anas.cards.changes("renamed")).at(-1), "- - insert - Again");
  });

  await story("a capability narrows who reads it, and a table without history says so", async () => {
    await sql(`CREATE FUNCTION is_auditor(board text) RETURNS boolean STABLE RETURN ship.user_id() = 'ben';
      SELECT ship.history('cards', allow => 'is_auditor')`);
    assert.deepEqual((await anas.cards.changes("c")).changes, []);
    assert.equal((await pastOf("ben").cards.changes("c")).changes.length, 1);
    await assert.rejects(sql("ALTER FUNCTION is_auditor VOLATILE"), { detail: /VOLATILE/ });
    await assert.rejects(sql("SELECT ship.history('remarks', allow => 'is_auditor')"), { detail: /parameter 1/ });
    await assert.rejects(sql("SELECT ship.changes('remarks', 'r'::text)"), /"remarks" has no history/);
    await sql("SELECT ship.history('cards')");
    for (const options of [{ limit: 1001 }, { before: "x" }, { field: "nope" }]) {
      await assert.rejects(anas.cards.changes("c", options), /limit|before|"nope"/);
    }
  });

  await story("an import is a reset, and what retention has pruned is expired", async () => {
    await sql("INSERT INTO visits VALUES ('v', 'red', NULL, 'Pier')");
    const before = await now();
    await sql("SELECT ship.import('visits'); UPDATE visits SET place = 'Quay'");
    assert.deepEqual(
      (await anas.visits.changes("v")).changes.map(({ action }) => action),
      ["reset", "insert"],
    );
    assert.equal((await anas.visits.asOf("v", before)).place.value, "Pier");
    await sql(`SELECT ship.retention(hot => '0', "table" => 'visits')`);
    await sql("CALL ship.prune()");
    assert.deepEqual(
      (await anas.visits.changes("v")).changes.map(({ action }) => action),
      ["expired"],
    );
    assert.deepEqual((await anas.visits.asOf("v", before)).place, { state: "expired" });
  });

  await story("after a purge, a dump has neither the plaintext nor the key, and history answers purged", async () => {
    await sql("INSERT INTO clients VALUES ('k', 'red', 'Marguerite Oyelaran', 9007199254740993)");
    const before = await now();
    await sql("UPDATE clients SET name = 'Marguerite Adeyemi'");
    assert.deepEqual(await anas.clients.asOf("k", before), {
      ...(await anas.clients.asOf("k", before)),
      name: { state: "value", value: "Marguerite Oyelaran" },
      fee: { state: "value", value: 9007199254740993n },
    });
    const key = await value("SELECT encode(secret, 'hex') FROM ship.secrets");
    const dump = () => cluster.client("pg_dump", [database.url]);
    assert.ok((await dump()).includes(key));
    await sql("DELETE FROM clients");
    const after = await dump();
    for (const secret of [key, "Marguerite", Buffer.from("Marguerite").toString("hex")])
      assert.ok(!after.includes(secret));
    const states = await sql(
      "SELECT field, state FROM ship.as_of('clients', 'k'::text, $1) WHERE field IN ('name', 'fee')",
      [before],
    );
    assert.deepEqual(states, [
      { field: "fee", state: "value" },
      { field: "name", state: "purged" },
    ]);
    const names = await sql(
      "SELECT old_state, new_state FROM ship.changes('clients', 'k'::text, 'name') WHERE action = 'update'",
    );
    assert.deepEqual(names, [{ old_state: "purged", new_state: "purged" }]);
  });
});
