// The statement in a hint runs as it is printed, and cures what it was printed for.
import assert from "node:assert/strict";
import { test } from "node:test";
import { world } from "../harness/index.js";

// No name here can be written bare, and each function has a namesake.
const S = `"It's ""Odd"""`;
const named = (name) => `${S}."${name} {'x'}"`;
const literal = (text) => `'${text.replaceAll("'", "''")}'`;
const [TABLE, OTHER, FUNCTION, SECOND] = ["Table", "Other", "Function", "Second"].map(named);
const ROLE = `"Odd ""role"""`;
const SCHEMA = `
  DO $$ BEGIN CREATE ROLE ${ROLE}; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
  CREATE SCHEMA ${S};
  GRANT USAGE ON SCHEMA ${S} TO PUBLIC;
  CREATE TABLE ${TABLE} ("Id" uuid PRIMARY KEY, "Who" text, "Up" uuid, "Body" text);
  CREATE TABLE ${OTHER} ("Id" uuid PRIMARY KEY, "Of" uuid REFERENCES ${TABLE}, "Who" text);
  CREATE FUNCTION ${FUNCTION}(boolean, boolean) RETURNS int RETURN 1;`;

const call = (name, ...args) => `SELECT ship.${name}(${args.map((arg) => (arg.includes("=>") ? arg : literal(arg)))});`;
const SYNC = call("sync", TABLE, "owner => 'Who'");
const policy = (role, condition) => `ALTER TABLE ${TABLE} ENABLE ROW LEVEL SECURITY;
  GRANT SELECT ON ${TABLE} TO ${role}; CREATE POLICY p ON ${TABLE} TO ${role} USING (${condition});`;
const live = (where) => `${SYNC} CREATE FUNCTION ${FUNCTION}(k uuid) RETURNS SETOF ${TABLE} STABLE
  BEGIN ATOMIC SELECT t FROM ${TABLE} t WHERE ${where}; END;`;
const OF_UUID = `${FUNCTION}(uuid)`;
const WRITE = `${SYNC} CREATE FUNCTION ${FUNCTION}(k uuid) RETURNS void
  BEGIN ATOMIC UPDATE ${TABLE} SET "Body" = 'x' WHERE "Id" = k; END;`;
const HOOK = `CREATE FUNCTION ${SECOND}() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';`;
const TRIGGER = `CREATE TRIGGER "Odd 'one'" BEFORE UPDATE ON ${TABLE} FOR EACH ROW EXECUTE FUNCTION ${SECOND}();`;
const ACCEPT = call("mutation", OF_UUID, "kind => 'accepted'");
const migration = (name) => `CREATE FUNCTION ${name}(text, jsonb) RETURNS jsonb IMMUTABLE RETURN $2;`;
const migrate = (name) =>
  call(
    "migrate",
    `${name}(text, jsonb)`,
    `contracts => '{v1-${"0".repeat(24)}-accepted}'`,
    `mutation => ${literal(OF_UUID)}`,
  );

/** What is there, and what then fails or warns until the hint has been followed. */
const CASES = {
  "a procedural helper": [
    `CREATE FUNCTION ${FUNCTION}(k uuid) RETURNS boolean STABLE SECURITY DEFINER LANGUAGE plpgsql
     AS $$ BEGIN RETURN EXISTS (SELECT FROM ${OTHER} WHERE "Of" = k); END $$; ${policy("ship_user", `${FUNCTION}("Id")`)}`,
    call("sync", TABLE),
    /tables => .*Other/,
  ],
  "a helper that a role may not call": [
    `CREATE FUNCTION ${FUNCTION}() RETURNS text STABLE RETURN 'ana'; REVOKE ALL ON FUNCTION ${FUNCTION}() FROM PUBLIC;
     ${policy(ROLE, `"Who" = ${FUNCTION}()`)}`,
    call("sync", TABLE),
  ],
  "a schema that the table's owner cannot open": [
    `REVOKE USAGE ON SCHEMA ${S} FROM PUBLIC; GRANT USAGE ON SCHEMA ${S} TO ${ROLE}; ALTER TABLE ${TABLE} OWNER TO ${ROLE};`,
    `SET LOCAL ROLE ${ROLE}; ${SYNC}`,
  ],
  "a members list that forces row security": [
    `ALTER TABLE ${OTHER} FORCE ROW LEVEL SECURITY;`,
    call("sync", TABLE, `members => ${literal(`${OTHER}."Who"`)}`),
  ],
  "a query with no index": [live(`"Up" = k`), call("live", OF_UUID)],
  "an include with no index": [
    live(`"Id" = k`) + call("sync", OTHER, "via => 'Of'"),
    call("live", OF_UUID, `include => ARRAY[${literal(`"Other {'x'}"`)}]`),
  ],
  "a tree with no foreign key": [SYNC, call("tree", TABLE, "Up")],
  "a subject with no index": [SYNC, `${call("drop_pii", TABLE, "Body")} ${call("pii", TABLE, "Body", "Who")}`],
  "PII in a table that is to stop syncing": [SYNC + call("pii", TABLE, "Body", "Id"), call("unsync", TABLE)],
  "a hold on a table that is to stop syncing": [
    SYNC + call("legal_hold", "It's", `tables => ARRAY[${literal(TABLE)}]::regclass[]`),
    call("unsync", TABLE),
  ],
  "a SECURITY DEFINER query": [
    `CREATE FUNCTION ${FUNCTION}(uuid) RETURNS int SECURITY DEFINER RETURN 1;`,
    `${call("query", OF_UUID).slice(0, -1)} WHERE NOT EXISTS (TABLE ship.queries)`,
  ],
  "a name that is taken": [
    `CREATE FUNCTION ${FUNCTION}(uuid) RETURNS int RETURN 1; ${call("query", `${FUNCTION}(boolean, boolean)`)}`,
    call("query", OF_UUID),
  ],
  "a contract that is migrated already": [
    WRITE + ACCEPT + migration(FUNCTION) + migration(SECOND) + migrate(FUNCTION),
    migrate(SECOND),
  ],
  "a mutation that a role may not call": [
    `${WRITE} ${ACCEPT} REVOKE ALL ON FUNCTION ${OF_UUID} FROM PUBLIC; GRANT ship_user TO ${ROLE};
     INSERT INTO ${TABLE} VALUES (md5('')::uuid, 'ana');`,
    `SET LOCAL ROLE ${ROLE}; SET LOCAL request.jwt.claims = '{"sub": "ana"}';
     SELECT ship.mutate(${literal("Function {'x'}")}, jsonb_build_object('k', md5('')::uuid))`,
  ],
  "a trigger that is there": [WRITE + HOOK + TRIGGER, ACCEPT],
  "a trigger that is being added": [WRITE + HOOK + ACCEPT, TRIGGER],
  "a demotion": [WRITE + call("mutation", OF_UUID), `ALTER TABLE ${TABLE} ADD UNIQUE ("Body")`],
  "a document with another name": [SYNC + call("collab", TABLE, "Body", "one"), call("collab", TABLE, "Body", "two")],
  "a part of a property bag": [
    SYNC + call("properties", TABLE, "name => 'bag'"),
    `DROP FUNCTION IF EXISTS ${S}.bag_choose`,
  ],
  "a part of a template": [SYNC + call("template", "It's", TABLE), `DROP FUNCTION IF EXISTS ${S}."It's"`],
};

/** From its first word to the end of its sentence, with no end inside quotes. */
const STATEMENT = /\b(?:SELECT ship\.|ALTER TABLE|CREATE INDEX|GRANT|SET ship\.)(?:'[^']*'|"[^"]*"|[^'".;]|\.(?=\S))+/;

for (const [name, [setUp, attempt, expected = /./]] of Object.entries(CASES)) {
  test(`the hint about ${name} runs as printed`, async (t) => {
    const { session } = await world(t, { schema: SCHEMA + setUp, fanout: false });
    const { client, sql } = await session();
    const hints = [];
    const note = ({ hint }) => hints.push(...(hint?.match(STATEMENT) ?? []));
    client.on("notice", note);
    // The hint is printed for somebody who has the schema in their path, and run by somebody who has not.
    await sql(`SET search_path = ${S}`);
    const failure = await sql(attempt).then(
      () => {},
      (error) => error,
    );
    note(failure ?? {});
    assert.equal(hints.length, 1, failure && `${failure.message} ${failure.detail} ${failure.hint}`);
    assert.match(hints[0], expected);
    await sql("SET search_path = ''");
    await sql(hints.pop());
    await sql(attempt);
    assert.deepEqual(hints, []);
  });
}
