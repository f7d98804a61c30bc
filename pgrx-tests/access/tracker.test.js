// An existing schema syncs under its own role, helper functions and policies.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { assertNeverSent, ROOT, world } from "../harness/index.js";

const file = (name) => readFileSync(join(ROOT, "examples/tracker", name), "utf8");
const [admin, member, guest, outsider, acme, globex, bug, plan, theirs] = Array.from({ length: 9 }, () => randomUUID());

const ROWS = `
  INSERT INTO profiles SELECT id::uuid, name, name || '@example.com'
  FROM (VALUES ('${admin}', 'Admin'), ('${member}', 'Member'), ('${guest}', 'Guest'), ('${outsider}', 'Outsider')) people (id, name);
  INSERT INTO workspaces VALUES ('${acme}', 'Acme'), ('${globex}', 'Globex');
  INSERT INTO members VALUES ('${acme}', '${admin}', 'admin'), ('${acme}', '${member}', 'member'),
    ('${acme}', '${guest}', 'guest'), ('${globex}', '${outsider}', 'admin');
  INSERT INTO issues (id, workspace_id, title, confidential, assignee_id) VALUES
    ('${bug}', '${acme}', 'Login fails', false, '${member}'), ('${plan}', '${acme}', 'Merger plan', true, NULL),
    ('${theirs}', '${globex}', 'Their issue', false, '${member}');
  INSERT INTO comments VALUES (gen_random_uuid(), '${plan}', '${admin}', 'Price agreed');
  CREATE FUNCTION names() RETURNS TABLE (id uuid, name text) LANGUAGE sql AS 'SELECT id, name FROM profiles';
  CREATE FUNCTION assignees(workspace uuid) RETURNS TABLE (id uuid, name text) LANGUAGE sql
    AS 'SELECT id, name FROM profiles WHERE id IN (SELECT assignee_id FROM issues_in(workspace))';`;
const QUERIES = [
  { name: "issues_in", args: { workspace: acme } },
  { name: "issues_in", args: { workspace: acme }, include: "assignee_id", expected: "assignees" },
  { name: "assigned_to_me" },
  { name: "comments_on", args: { issue: plan } },
  { name: "teammates", expected: "names" },
];

const tracker = (t) =>
  world(t, { schema: file("schema.sql") + file("declarations.sql") + ROWS, env: { SHIP_ROLE: "authenticated" } });

test("each user holds what the tracker's own policies show, as rows and memberships change", async (t) => {
  const { sql, subscribe, settle } = await tracker(t);
  const all = await Promise.all([admin, member, guest, outsider].map((user) => subscribe(user, QUERIES)));
  const [asAdmin, asMember, asGuest, asOutsider] = all;
  await settle(...all);
  assert.deepEqual(asAdmin.column("title"), ["Login fails", "Merger plan"]);
  assert.deepEqual(asMember.column("title", "assigned_to_me"), ["Login fails"]);
  assert.deepEqual(asGuest.column("name", "teammates"), ["Admin", "Guest", "Member"]);

  await sql(`INSERT INTO members VALUES ('${globex}', '${member}', 'member')`);
  await sql(`UPDATE issues SET assignee_id = '${member}' WHERE id = '${plan}'`);
  await settle(...all);
  assert.deepEqual(asMember.column("title", "assigned_to_me"), ["Login fails", "Merger plan", "Their issue"]);
  assert.deepEqual(asMember.column("body", "comments_on"), ["Price agreed"]);

  await sql(`UPDATE members SET suspended = true WHERE user_id = '${member}' AND workspace_id = '${acme}';
    UPDATE issues SET title = 'Suspended a member' WHERE id = '${bug}'`);
  await settle(...all);
  assert.deepEqual(asMember.column("title", "assigned_to_me"), ["Their issue"]);
  assertNeverSent(asMember, "Suspended");
  assertNeverSent(asGuest, plan, "Merger", "Price", "Outsider");
  assertNeverSent(asOutsider, bug, plan, "Admin");
  for (const subscriber of all) assertNeverSent(subscriber, "example.com");
});

test("renaming an issue is accepted, and guests cannot write", async (t) => {
  const { sql, value, subscribe, settle } = await tracker(t);
  assert.equal(await value("SELECT provable_kind FROM ship.mutations WHERE name = 'rename_issue'"), "accepted");
  const [asMember, asGuest] = await Promise.all([member, guest].map((user) => subscribe(user, QUERIES)));

  assert.equal(await asMember.mutate("rename_issue", { id: bug, title: "Login fails on Mondays" }), undefined);
  assert.equal((await asGuest.mutate("rename_issue", { id: bug, title: "Defaced" })).sqlstate, "P0002");
  await settle(asMember, asGuest);
  assert.deepEqual(asGuest.column("title"), ["Login fails on Mondays"]);
  assert.deepEqual(await sql(`SELECT FROM issues WHERE title = 'Defaced'`), []);
});

test("the tracker routes by sets, so delivery asks Postgres nothing", async (t) => {
  const { sql, fanout, subscribe, settle } = await tracker(t);
  assert.deepEqual(await sql(`SELECT "table"::text, routing, topic, depends_on FROM ship.access ORDER BY 1`), [
    {
      table: "comments",
      routing: "sets",
      topic: ["author_id", "issue_id"],
      depends_on: ["public.issues", "public.members"],
    },
    {
      table: "issues",
      routing: "sets",
      topic: ["assignee_id", "confidential", "workspace_id"],
      depends_on: ["public.members"],
    },
    { table: "profiles", routing: "sets", topic: ["id"], depends_on: ["public.members"] },
    { table: "workspaces", routing: "sets", topic: ["id"], depends_on: ["public.members"] },
  ]);

  const asMember = await subscribe(member, QUERIES);
  const before = await fanout.metric("ship_joins_total");
  for (let n = 0; n < 20; n++) await sql(`UPDATE issues SET title = 'Version ${n}'`);
  await sql(`UPDATE members SET role = 'member' WHERE user_id = '${outsider}'`);
  await settle(asMember);
  assert.equal(await fanout.metric("ship_joins_total"), before);
});

test("a document of the tracker has its issue's readers and writers", async (t) => {
  const schema = `${file("schema.sql")} ALTER TABLE issues ADD body text; ${file("declarations.sql")} ${ROWS}
    SELECT ship.collab('issues', 'body'); UPDATE issues SET body = 'About ' || title;`;
  const { sql, value, subscribe } = await world(t, { schema, env: { SHIP_ROLE: "authenticated" } });
  const queries = [bug, plan].map((row_id) => ({ name: "issues_body_edits_of", args: { row_id } }));
  const people = await Promise.all([admin, member, guest, outsider].map((user) => subscribe(user, queries)));
  const type = (person, key) =>
    person.mutate("ship:text", { document: "issues_body", key, rev: 0, after: "", id: person.user, op: ["!"] });
  const codes = [];
  for (const key of [bug, plan]) for (const person of people) codes.push((await type(person, key))?.sqlstate ?? "ok");
  assert.equal(String(codes), "ok,ok,P0002,P0002,ok,P0002,P0002,P0002");
  await sql("CALL ship.settle_text()");
  assert.equal(await value("SELECT body FROM issues WHERE id = $1", [bug]), "About Login fails!!");
  assert.ok(people[0].bytes.includes("Merger") && people[2].bytes.includes("Login"));
  for (const person of people.slice(1)) assertNeverSent(person, "Merger");
  assertNeverSent(people[3], "Login");
});
