// Collaborative text in Postgres: its writes, its column, and who may have it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { notes } from "../fixtures/notes.js";
import { poll, Writer } from "../harness/index.js";

test("collaborative text in Postgres", async (t) => {
  const { sql, value, database, cluster, fanout, plain, newPage, subscribe, settle } = await notes(t);
  const column = (id) => value("SELECT body FROM pages WHERE id = $1", [id]);
  const head = async (key) => {
    const [last] = await sql("SELECT rev, id FROM pages_body_edits WHERE row_id = $1 ORDER BY rev DESC", [key]);
    return { document: "pages_body", key, rev: last?.rev ?? 0, after: last?.id ?? "" };
  };
  const writers = {};
  let ids = 0;
  /** Returns the refusal, if there is one. */
  async function type(user, base, op, id = `edit ${++ids}`) {
    writers[user] ??= new Writer(fanout, user);
    return (await writers[user].write([{ name: "ship:text", args: { ...base, id, op } }]))[0];
  }
  const append = async (user, key, text) => type(user, await head(key), [[...(await plain(key))].length, text]);

  await t.test("edits of one version merge in the order of their arrival, and one sent twice counts once", async () => {
    const id = await newPage("a😀c");
    const base = await head(id);
    for (const _ of [1, 2]) await type("ana", base, [2, "ana"], "twice");
    await type("ben", base, [1, "ben", -1]);
    await type("cleo", base, [2, "cleo"]);
    assert.equal(await plain(id), "abenanacleoc");
  });

  await t.test("history names each user who typed before the column followed, once", async (t) => {
    await sql(`SELECT ship.history('pages');
      CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN UPDATE pages SET body = upper(body) WHERE id = NEW.id; RETURN NULL; END $$`);
    t.after(() => sql("SELECT ship.drop_history('pages'); DROP FUNCTION shout CASCADE"));
    /** In one transaction, so that the column cannot follow in between. */
    async function typeInTurns(id) {
      const base = await head(id);
      const turns = [
        ["ben", [4, " is"]],
        ["ana", [4, "."]],
        ["ben", [-1]],
        ["ana", [4, "."]],
      ];
      const session = await database.session();
      await session.sql("BEGIN; SET LOCAL ROLE ship_user");
      for (const [sub, op] of turns) {
        await session.sql("SELECT set_config('request.jwt.claims', $1, true)", [{ sub }]);
        await session.sql("SELECT ship.mutate('ship:text', $1)", [{ ...base, id: `edit ${++ids}`, op }]);
      }
      await session.sql("COMMIT");
      await session.sql("CALL ship.settle_text()");
    }
    const id = await newPage("#Oak");
    await typeInTurns(id);
    const lines = await sql(
      "SELECT user_id, new_value #>> '{}' AS text FROM ship.changes('pages', $1::int) WHERE action = 'update' ORDER BY 2",
      [id],
    );
    assert.deepEqual(lines, [
      { user_id: "ben", text: "Oak is" },
      { user_id: "ana", text: "Oak is.." },
    ]);

    const shouted = await newPage("#Oak");
    await sql(
      "CREATE TRIGGER shout AFTER UPDATE ON pages FOR EACH ROW WHEN (NEW.body ~ '[a-z]') EXECUTE FUNCTION shout()",
    );
    await typeInTurns(shouted);
    assert.deepEqual([await plain(shouted), await column(shouted)], ["OAK IS..", "OAK IS.."]);
  });

  await t.test("a keystroke neither rewrites nor resends the row, whose column follows after a pause", async () => {
    const id = await newPage("word ".repeat(4000));
    const ben = await subscribe("ben", ["my_pages"]);
    const version = () => value("SELECT xmin::text FROM pages WHERE id = $1", [id]);
    const [versions, base] = [new Set([await version()]), await head(id)];
    for (let key = 0; key < 20; key++) {
      await type("ana", base, ["x"]);
      versions.add(await version());
    }
    // A busy machine may pause for that long.
    assert.ok(versions.size <= 3, `${versions.size} versions`);
    await poll(async () => (await column(id)).startsWith(`${"x".repeat(20)}word`), "the column");
    await settle(ben);
    assert.ok(ben.column("body").includes(await plain(id)));
  });

  await t.test("an UPDATE is an edit, which keeps marks and what its author had not seen", async () => {
    const id = await newPage("The north door sticks");
    await type("ana", await head(id), [4, [5, { bold: true }]]);
    await sql("CALL ship.settle_text()");
    await append("ana", id, " badly");
    await sql("UPDATE pages SET body = replace(body, 'door', 'gate') WHERE id = $1", [id]);
    assert.deepEqual([await column(id), await plain(id)], Array(2).fill("The north gate sticks badly"));
    const last = await value("SELECT op FROM pages_body_edits WHERE row_id = $1 ORDER BY rev DESC LIMIT 1", [id]);
    assert.deepEqual(JSON.parse(last), [10, "gate", -4]);
  });

  await t.test(
    "an UPDATE has what was just typed once, whether it starts from the column or from plain_text",
    async () => {
      const PLAIN = "ship.plain_text('pages', 'body', id)";
      for (const [set, expected, where = "true"] of [
        [`${PLAIN} || ' Footer.'`, "The door sticks badly Footer."],
        [`'Note: ' || ${PLAIN}`, "Note: The door sticks badly"],
        [`upper(${PLAIN})`, "THE DOOR STICKS BADLY"],
        [`replace(${PLAIN}, 'badly', 'sadly')`, "The door sticks sadly"],
        ["'The door sticks badly today'", "The door sticks badly today"],
        ["body || ' Footer.'", "The door sticks badly Footer."],
        ["replace(body, 'door', 'gate')", "The gate sticks badly", `${PLAIN} LIKE '%badly'`],
      ]) {
        const id = await newPage("The door");
        // In one transaction, the column cannot catch up in between.
        const typing = [" sticks", " badly"].map(
          (text, at) => `SELECT ship.mutate('ship:text', jsonb_build_object('document', 'pages_body', 'key', ${id},
          'rev', rev, 'after', id, 'id', 'key ${at}', 'op', jsonb_build_array(length, '${text}')))
          FROM pages_body_edits WHERE row_id = ${id} AND rev = ${at + 1};`,
        );
        await sql(`${typing.join("")} UPDATE pages SET body = ${set} WHERE id = ${id} AND ${where}`);
        assert.deepEqual([await column(id), await plain(id)], [expected, expected], set);
      }
    },
  );

  await t.test("a locked table keeps no other table's typing from its column", async (t) => {
    await sql(`CREATE TABLE cards (id int PRIMARY KEY, body text);
      SELECT ship.sync('cards', public => true); SELECT ship.collab('cards', 'body')`);
    const migration = await database.session();
    await migration.sql("BEGIN; TRUNCATE cards CASCADE");
    t.after(() => migration.sql("ROLLBACK; DROP TABLE cards, cards_body_edits, cards_body_lags CASCADE"));
    const id = await newPage("old");
    await append("ana", id, " and new");
    await poll(async () => (await column(id)) === "old and new", "the column");
  });

  await t.test("a fork has what was just typed", async () => {
    const id = await newPage("old");
    const args = JSON.stringify({ ...(await head(id)), id: "forked", op: [3, " and new"] });
    await sql(`SELECT ship.mutate('ship:text', '${args}'); SELECT ship.fork('pages', ${id}, '{"id": -1}')`);
    assert.equal(await column(-1), "old and new");
  });

  await t.test("an op that is wrong is refused with its cause, and changes nothing", async () => {
    const id = await newPage("abc");
    const base = await head(id);
    for (const [op, message, other] of [
      [[4, "x"], /does not fit a document of 3/],
      [[2, -2], /does not fit/],
      [["\ud83d"], /whole characters/],
      [["a\0"], /NUL/],
      [[1.5], /must be a count or a string/],
      [[[1, { Bold: true }]], /a mark's name/],
      [[["x", { bold: null }]], /must be true, or a string/],
      [["x"], /no longer kept/, { rev: 9 }],
      [["x"], /no longer kept/, { after: "another history" }],
      [["x"], /does not fit/, { typed: [3, -1] }],
      [["x"], /"nowhere"/, { document: "nowhere" }],
      [["x"], /no such row/, { key: 0 }],
    ]) {
      const refusal = await type("ana", { ...base, ...other }, op);
      assert.match(refusal?.message ?? "accepted", message);
    }
    await assert.rejects(sql("UPDATE pages SET body = repeat('x', 4194305) WHERE id = $1", [id]), /at most 4194304/);
    assert.deepEqual([await plain(id), await head(id)], ["abc", base]);
  });

  await t.test("only those who may read the row have its edits, and only those who may update it type", async () => {
    const id = await newPage("secret");
    const query = { name: "pages_body_edits_of", args: { row_id: id } };
    const [zed, eli] = await Promise.all(["zed", "eli"].map((user) => subscribe(user, [query])));
    assert.match((await append("zed", id, "!")).message, /no such row/);
    const read = async (client) =>
      (await client.query("SELECT ship.plain_text('pages', 'body', $1::int) AS text", [id])).rows;
    assert.deepEqual(await database.as("zed", read), [{ text: null }]);
    const forge = (client) => client.query("UPDATE pages_body_edits SET op = '[]' WHERE row_id = $1 RETURNING 1", [id]);
    await assert.rejects(database.as("ana", forge), { code: "42501" });
    assert.deepEqual([zed.column("op"), eli.column("op")], [[], ['["secret"]']]);

    await sql("CREATE POLICY reader ON pages AS RESTRICTIVE FOR UPDATE USING (ship.user_id() <> 'eli')");
    assert.match((await append("eli", id, "!")).message, /no such row/);
    await sql("DROP POLICY reader ON pages; DELETE FROM members WHERE person = 'eli'");
    await append("ana", id, "s");
    await settle(zed, eli);
    assert.deepEqual([zed.column("op"), eli.column("op"), await plain(id)], [[], [], "secrets"]);
  });

  await t.test(
    "edits are folded, so loading a document costs about its size, and a late edit still merges",
    async () => {
      const id = await newPage("end");
      const base = await head(id);
      writers.dara = new Writer(fanout, "dara");
      const edit = (at) => ({ ...base, rev: at + 1, after: at ? `${at - 1}` : base.after, id: `${at}`, op: [at, "x"] });
      await writers.dara.write(Array.from({ length: 500 }, (_, at) => ({ name: "ship:text", args: edit(at) })));
      await sql("CALL ship.settle_text()");
      const loaded = await sql("SELECT rev, op FROM pages_body_edits_of($1) WHERE folded_at IS NULL", [id]);
      assert.deepEqual(loaded, [{ rev: 501, op: `["${"x".repeat(500)}end"]` }]);
      await type("ben", base, [3, "!"]);
      assert.equal(await plain(id), `${"x".repeat(500)}end!`);
    },
  );

  await t.test("retention takes deleted words, and a dump restores the rest", async () => {
    const id = await newPage("keep");
    await append("ana", id, " regretted");
    await type("ana", await head(id), [[4, { bold: true }], -10]);
    // Pruning passes over a document that the fanout is settling just then.
    await sql("CALL ship.settle_text()");
    await sql("UPDATE pages_body_edits SET at = at - interval '10 years' WHERE row_id = $1", [id]);
    await sql("CALL ship.prune()");
    assert.deepEqual(await sql("SELECT op FROM pages_body_edits WHERE row_id = $1", [id]), [
      { op: '[["keep",{"bold":true}]]' },
    ]);
    await append("ana", id, " this");
    const copy = await cluster.createDatabase();
    t.after(() => copy.close());
    await cluster.psql(copy, await cluster.client("pg_dump", [database.url]));
    await copy.sql("UPDATE pages SET body = 'We ' || body WHERE id = $1", [id]);
    assert.equal(await copy.value("SELECT body FROM pages WHERE id = $1", [id]), "We keep this");
  });

  await t.test("a column that cannot be a document is refused, and dropping one keeps its text", async () => {
    await sql(`CREATE TABLE forms (id int PRIMARY KEY, n int, short varchar(9), named text CHECK (named <> ''), "Free" text);
               INSERT INTO forms (id, "Free") VALUES (1, 'was here'), (2, NULL);
               SELECT ship.sync('forms', public => true)`);
    for (const [name, message] of [
      ["n", /text/],
      ["short", /text/],
      ["named", /forms_named_check/],
      ["none", /"none"/],
    ]) {
      const error = await sql("SELECT ship.collab('forms', $1)", [name]).catch((error) => error);
      assert.match(`${error.message} ${error.detail} ${error.hint}`, message);
    }
    await sql(`SELECT ship.collab('FORMS', '"Free"', 'free'); SELECT ship.collab('forms', 'Free', 'free')`);
    assert.equal(await value("SELECT ship.plain_text('forms', 'Free', 1)"), "was here");
    assert.equal(await value("SELECT count(*)::int FROM ship.collabs"), 2);

    const id = await newPage("typed");
    await append("ana", id, " last");
    await sql("SELECT ship.drop_collab('pages', 'body')");
    assert.deepEqual([await column(id), await value("SELECT to_regclass('pages_body_edits')")], ["typed last", null]);
  });
});

test("a document of PII", async (t) => {
  const { sql, database, cluster, newPage, typist, agreed } = await notes(t);
  await sql(`SELECT ship.pii('pages', 'body', 'id');
    CREATE FUNCTION purge(page int) RETURNS void BEGIN ATOMIC UPDATE pages SET body = '' WHERE id = page; END;`);
  const id = await newPage("Call ");
  const ana = await typist(t, "ana", id);
  ana.text.replace(5, 5, "Quillfeather");
  await agreed(id, ana);
  await sql("CALL ship.settle_text()");
  await sql(`BEGIN; SELECT purge(${id}); SELECT ship.shred('pages', '${id}'); COMMIT`);
  assert.equal(await agreed(id, ana), "");
  const dump = await cluster.client("pg_dump", [database.url]);
  for (const word of ["Quillfeather", Buffer.from("Quillfeather").toString("hex")]) assert.ok(!dump.includes(word));
});
