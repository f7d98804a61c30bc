// A function that clients fetch reads past row security only if its declaration says so, and gives only synced columns.
import assert from "node:assert/strict";
import { test } from "node:test";
import { tokenFor, world } from "../harness/index.js";

const SCHEMA = `
  CREATE TABLE people (id text PRIMARY KEY, hash text, "Name" text);
  INSERT INTO people VALUES ('ana', 'hunter2', 'Ana'), ('ben', 'hunter3', 'Ben');
  SELECT ship.sync('people', owner => 'id', columns => '{id,Name}');
  CREATE FUNCTION everybody() RETURNS SETOF people STABLE BEGIN ATOMIC SELECT person FROM people person; END;`;

const fetched = (fanout) =>
  fanout.request("POST", "/v1/fetch", { token: tokenFor("ana"), body: { name: "everybody", args: {} } });

test("a SECURITY DEFINER function is no query, unless an option says so", async (t) => {
  const { sql, fanout } = await world(t, { schema: `${SCHEMA} SELECT ship.query('everybody');` });
  const refused = { code: "42P13", detail: /SECURITY DEFINER/, hint: /security_definer => true/ };
  await assert.rejects(sql("ALTER FUNCTION everybody SECURITY DEFINER"), refused);
  await sql("SELECT ship.query('everybody', security_definer => true); ALTER FUNCTION everybody SECURITY DEFINER");
  assert.match((await fetched(fanout)).text, /Ben/);
  await assert.rejects(sql("SELECT ship.query('everybody')"), refused);
  await assert.rejects(sql("SELECT ship.live('everybody')"), { detail: /SECURITY DEFINER/ });

  await sql("UPDATE ship.functions SET options = '{}'; ALTER FUNCTION ship.user_id STABLE");
  assert.doesNotMatch((await fetched(fanout)).text, /Ben/);
});

test("a function that returns a synced table's rows gives only the columns that sync", async (t) => {
  const schema = `${SCHEMA} SELECT ship.query('everybody'), ship.mutation('everybody', kind => 'server');`;
  const { fanout, value } = await world(t, { schema });
  assert.match((await fetched(fanout)).text, /\[\["ana","Ana"\]\]/);
  assert.deepEqual((await value("SELECT ship.mutate('everybody', '{}')"))[0], { id: "ana", Name: "Ana" });
});
