import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { generateClient, world } from "../harness/index.js";

const CLAIMS = "current_setting('request.jwt.claims', true)::jsonb";
const JWT = `CREATE FUNCTION jwt() RETURNS jsonb STABLE LANGUAGE sql AS $$ SELECT ${CLAIMS} $$;`;
const policy = (condition) => `CREATE POLICY own ON notes USING (${condition});`;
const plpgsql = (signature, body) => `CREATE FUNCTION ${signature} STABLE LANGUAGE plpgsql AS $$ ${body} $$;`;

/** Each is some SQL, and the claims that the generated client then keeps data apart by. */
const READS = {
  "the user's id alone": [policy(`org = ${CLAIMS} ->> 'sub' AND (${CLAIMS} ->> 'exp')::bigint > 0`), []],
  "a policy, and not the values that it compares": [policy(`${CLAIMS} ->> 'org_id' IN ('secret', org)`), ["org_id"]],
  "a function that gives the claims": [
    JWT + policy("org = jwt() -> 'app_metadata' ->> 'tenant'"),
    ["app_metadata", "tenant"],
  ],
  "paths and tests": [
    JWT +
      policy(
        `org = jwt() #>> '{o,id}' OR jwt() ? 'staff' OR jwt() @> '{"admin": true}' OR org = (jwt())['tid'] #>> '{}'`,
      ),
    ["admin", "o", "staff", "tid"],
  ],
  "a function that takes the name": [
    plpgsql("claim(name text) RETURNS text", `BEGIN RETURN ${CLAIMS} ->> name; END`) +
      policy("org = claim('https://app.example/org')"),
    ["https://app.example/org"],
  ],
  "a function that is given the claims": [
    JWT +
      plpgsql(
        "is_in(token jsonb, org text) RETURNS boolean",
        "BEGIN RETURN jsonb_extract_path_text(token, 'team', 'id') = org; END",
      ) +
      policy("is_in(jwt(), org)"),
    ["team"],
  ],
  "a default, a view and a setting of the old form": [
    `${JWT} ALTER TABLE notes ALTER org SET DEFAULT jsonb_extract_path_text(jwt(), 'org');
     CREATE VIEW mine AS SELECT jwt() ->> 'plan', current_setting('request.jwt.claim.email')`,
    ["email", "org", "plan"],
  ],
  "not the keys of other JSON": [
    plpgsql("uid() RETURNS text", `BEGIN RETURN ${CLAIMS} ->> 'sub'; END`) +
      policy("org = uid() AND data ->> 'uti' = ''"),
    [],
  ],
  "any, if they are read as a record": [
    plpgsql("org() RETURNS text", `BEGIN RETURN (SELECT org FROM jsonb_to_record(${CLAIMS}) claims (org text)); END`),
    null,
  ],
};

for (const [name, [code, expected]] of Object.entries(READS)) {
  test(`the claims that matter: ${name}`, async (t) => {
    const schema = `CREATE TABLE notes (id int PRIMARY KEY, org text, data jsonb); ${code}`;
    const { database } = await world(t, { schema, fanout: false });
    const { folder } = await generateClient(database);
    assert.deepEqual((await import(pathToFileURL(join(folder, "schema.js")))).claims, expected);
  });
}
