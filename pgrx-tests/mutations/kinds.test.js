// What a kind rests on beyond the table's constraints, and what happens when that is taken away.
import assert from "node:assert/strict";
import { test } from "node:test";
import { mutationOf } from "../fixtures/mutations.js";
import { world } from "../harness/index.js";

const ACCEPTED = ", kind => 'accepted'";
const SCHEMA = `
  CREATE TABLE lists (id uuid PRIMARY KEY, who text, trashed_at timestamptz);
  CREATE TABLE tasks (
    id       uuid PRIMARY KEY,
    list_id  uuid REFERENCES lists,
    title    text,
    number   int GENERATED ALWAYS AS IDENTITY UNIQUE,
    made_at  timestamptz NOT NULL DEFAULT now(),
    moved_at timestamptz
  );
  CREATE TABLE stars (id uuid PRIMARY KEY, task_id uuid REFERENCES tasks ON DELETE SET NULL);
  CREATE TABLE notes (id uuid PRIMARY KEY, task_id uuid REFERENCES tasks ON DELETE CASCADE);
  CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN coalesce(NEW, OLD); END';
  CREATE TRIGGER touch BEFORE UPDATE ON tasks FOR EACH ROW EXECUTE FUNCTION pass();
  SELECT ship.sync('lists', owner => 'who', soft_delete => 'trashed_at');
  SELECT ship.sync('tasks', via => 'list_id', server_fills => '{number,made_at,moved_at}');
  SELECT ship.vouch('tasks', 'touch');
  ${mutationOf("retitle(task uuid, words text)", "UPDATE tasks SET title = words WHERE id = task", ACCEPTED)}
  ${mutationOf("move(task uuid, list uuid)", "UPDATE tasks SET list_id = list WHERE id = task", ACCEPTED)}
  ${mutationOf("remove(task uuid)", "DELETE FROM tasks WHERE id = task", ACCEPTED)}`;

test("a change that takes away what a declared kind rests on fails, and names the fix", async (t) => {
  const { sql } = await world(t, { schema: SCHEMA, fanout: false });
  for (const [change, mutation, detail, hint = /kind => 'request'/] of [
    ["SELECT ship.sync('lists', owner => 'who')", "move", /foreign key "tasks_list_id_fkey"/, /soft_delete/],
    ["SELECT ship.drop_vouch('tasks', 'touch')", "retitle|move", /trigger "touch"/, /ship.vouch/],
    ["ALTER TABLE tasks ADD CHECK (moved_at >= made_at)", "retitle|move", /server change column "m\w+_at".*check/],
    [
      "CREATE CONSTRAINT TRIGGER veto AFTER DELETE ON tasks FOR EACH ROW EXECUTE FUNCTION pass()",
      "remove",
      /constraint trigger "veto"/,
    ],
    ["CREATE TRIGGER keep BEFORE DELETE ON notes FOR EACH ROW EXECUTE FUNCTION pass()", "remove", /"keep"/, /notes/],
    ["ALTER TABLE stars ALTER task_id SET NOT NULL", "remove", /blocked by foreign key "stars_task_id_fkey"/],
    ["ALTER TABLE stars ADD CHECK (task_id IS NOT NULL)", "remove", /"stars_task_id_fkey"/],
    [
      "CREATE TRIGGER keep BEFORE UPDATE ON stars FOR EACH ROW EXECUTE FUNCTION pass()",
      "remove",
      /"stars_task_id_fkey"/,
    ],
    [
      "ALTER TABLE tasks ADD share int GENERATED ALWAYS AS (100 / length(title)) STORED",
      "retitle",
      /generated column "share", which can fail/,
    ],
    ["CREATE POLICY shy ON tasks AS RESTRICTIVE FOR SELECT USING (title <> 'x')", "retitle|move", /policy "shy"/],
  ]) {
    const message = new RegExp(`mutation "(${mutation})" cannot be accepted`);
    await assert.rejects(sql(change), { message, detail, hint }, change);
  }
});

test("a kind that was broken behind the event triggers' back is refused when it is applied", async (t) => {
  const { sql } = await world(t, { schema: SCHEMA, fanout: false });
  const retitle = () =>
    sql("SELECT ship.mutate('retitle', jsonb_build_object('task', gen_random_uuid(), 'words', 'x'))");
  await assert.rejects(retitle(), { code: "P0002" });
  const [{ name }] = await sql(`SELECT evtname AS name FROM pg_event_trigger WHERE evtevent = 'ddl_command_end'`);
  await sql(`ALTER EVENT TRIGGER ${name} DISABLE; ALTER TABLE tasks ADD UNIQUE (title)`);
  await assert.rejects(retitle(), { message: 'mutation "retitle" cannot be accepted', detail: /tasks_title_key/ });
});

test("a contract's hash is the same in another database, and moves only with its meaning", async (t) => {
  const here = await world(t, { schema: SCHEMA, fanout: false });
  const there = await world(t, { schema: `CREATE TABLE first (); ${SCHEMA}`, fanout: false });
  const HASHES = "SELECT json_object_agg(name, contract_hash) FROM ship.mutations";
  const before = await here.value(HASHES);
  assert.deepEqual(await there.value(`SET LOCAL search_path = ''; ${HASHES}`), before);

  await here.sql("ALTER TABLE tasks ADD notes text; SELECT ship.mutation('move', offline => 'unavailable')");
  const after = await here.value(HASHES);
  assert.deepEqual(
    Object.keys(after).filter((name) => after[name] !== before[name]),
    ["move"],
  );
});
