import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS } from "../../client/tests/support/crews.js";
import { drained, failsWith, liveWorld, loaded, valuesOf, when } from "../../client/tests/support/live.js";

/** A line for each task: its title, its assignee and its labels. */
function lines({ data }) {
  return data.map(({ value, included: { assignee_id, task_labels } }) => {
    const labels = task_labels.map(({ included }) => included.label_id?.value.name);
    return `${value.title}: ${assignee_id?.value.name ?? "nobody"} [${labels}]`;
  });
}

async function anasBoard(t) {
  const made = await liveWorld(t, CREWS);
  const db = made.connect("ana");
  return { ...made, db, board: await loaded(db.query.board()) };
}

test("a one-row query has an entry or null", async (t) => {
  const { connect, sql } = await liveWorld(t, CREWS);
  const task = await loaded(connect("ana").query.task({ wanted: 9 }));
  assert.equal(task.get().data, null);
  await sql("INSERT INTO tasks VALUES (9, 1, 'Gate', 1, 2)");
  const { data } = await when(task, ({ data }) => data);
  assert.deepEqual([data.state, data.value.title, data.included.assignee_id.value.name], ["confirmed", "Gate", "Abe"]);
  await sql("DELETE FROM tasks WHERE id = 9");
  await when(task, ({ data }) => data === null);
});

test("law 4: included rows come in the same step as the change that ties them", async (t) => {
  const { board, sql } = await anasBoard(t);
  const frames = [];
  board.subscribe((synced) => frames.push(lines(synced)));
  await sql(`
    INSERT INTO labels VALUES (3, 1, 'high');
    INSERT INTO task_labels VALUES (3, 2, 3);
    DELETE FROM task_labels WHERE id = 1;
    UPDATE tasks SET assignee_id = 2 WHERE id = 2`);
  await when(board, ({ data }) => data[1].value.assignee_id === 2);
  assert.deepEqual(frames, [
    ["Door: Ana [urgent,paint]", "Roof: nobody []"],
    ["Door: Ana [paint]", "Roof: Abe [high]"],
  ]);
});

test("law 1: a write shows in included rows, and what it does not reach keeps its identity", async (t) => {
  const { db, board, module } = await anasBoard(t);
  const [door, roof] = board.get().data;
  db.table.labels.update(2, { name: module.set("varnish") });
  for (const state of ["saving", "confirmed"]) {
    const { data } = board.get();
    const [urgent, varnish] = data[0].included.task_labels;
    assert.deepEqual([lines({ data })[0], varnish.included.label_id.state], ["Door: Ana [urgent,varnish]", state]);
    assert.equal(data[1], roof);
    assert.equal(data[0].value, door.value);
    assert.equal(data[0].included.assignee_id, door.included.assignee_id);
    assert.equal(urgent, door.included.task_labels[0]);
    await drained(db);
  }
});

test("law 1: a row that only a prediction points to is included, if another query holds it", async (t) => {
  const { db, board, module, sql } = await anasBoard(t);
  await sql("INSERT INTO labels VALUES (3, 1, 'high')");
  await when(await loaded(db.query.labels()), ({ data }) => data.length === 3);
  const frames = new Set();
  board.subscribe((synced) => frames.add(lines(synced)[1]));
  db.mutate.tag({ id: 3, task: 2, label: 3 });
  db.table.labels.update(3, { name: module.set("top") });
  await drained(db);
  assert.deepEqual([...frames], ["Roof: nobody []", "Roof: nobody [high]", "Roof: nobody [top]"]);
});

test("law 3: an included row that a request moves stays with its parent until the fact", async (t) => {
  const { db, board } = await anasBoard(t);
  db.mutate.relabel({ tie: 1, task: 2 });
  assert.deepEqual(lines(board.get()), ["Door: Ana [urgent,paint]", "Roof: nobody [urgent]"]);
  assert.deepEqual(
    board.get().data.map(({ included }) => included.task_labels[0].filtered_out),
    [true, false],
  );
  await drained(db);
  assert.deepEqual(lines(board.get()), ["Door: Ana [paint]", "Roof: nobody [urgent]"]);
});

test("law 7: included rows catch up after an outage", async (t) => {
  const { board, fanout, sql } = await anasBoard(t);
  await fanout.kill();
  await when(board, ({ state }) => state === "stale");
  await sql("UPDATE tasks SET assignee_id = 2 WHERE id = 1; UPDATE labels SET name = 'soon' WHERE id = 1");
  await fanout.start();
  const synced = await when(board, ({ state }) => state === "success");
  assert.deepEqual(lines(synced), ["Door: Abe [soon,paint]", "Roof: nobody []"]);
});

test("law 4: a derived value folds once for a commit that changes several of its sources", async (t) => {
  const { connect, module, sql } = await liveWorld(t, CREWS);
  const db = connect("ana");
  const folds = [];
  const counts = module.Live.derive([db.query.tasks(), db.query.labels()], (tasks, labels) => {
    folds.push([tasks.length, labels.length]);
    return tasks.length + labels.length;
  });
  await loaded(counts);
  await sql("INSERT INTO tasks VALUES (9, 1, 'Gate'); INSERT INTO labels VALUES (9, 1, 'new')");
  await when(counts, ({ data }) => data === 6);
  assert.deepEqual(folds, [
    [2, 2],
    [3, 3],
  ]);
});

test("held rows take their columns' new names, and a query that loses one fails alone", async (t) => {
  const { connect, sql } = await liveWorld(t, CREWS);
  const db = connect("ana");
  const [tasks, labels] = await Promise.all([loaded(db.query.tasks()), loaded(db.query.labels())]);
  await sql(`
    DROP FUNCTION board, task;
    ALTER TABLE tasks RENAME hours TO spare;
    ALTER TABLE tasks RENAME assignee_id TO hours;
    ALTER TABLE tasks RENAME spare TO assignee_id`);
  await when(tasks, ({ data }) => data[0].value.hours === 1);
  assert.deepEqual(
    valuesOf(tasks).map(({ assignee_id }) => assignee_id),
    [2, 5],
  );
  await sql("ALTER TABLE tasks RENAME title TO headline");
  const { failure } = await when(tasks, ({ state }) => state === "failure");
  assert.equal(failure.code, "schema_changed");
  await sql("UPDATE labels SET name = 'still live' WHERE id = 1");
  await when(labels, ({ data }) => data[0].value.name === "still live");
});

test("a share link shows its rows to a guest, who cannot write, and to a user beside their own", async (t) => {
  const { connect, module, sql, value } = await liveWorld(t, CREWS);
  const share = await value("SELECT link FROM crews WHERE id = 1");
  const guest = connect(undefined, { share });
  const [board, bens] = await Promise.all([
    loaded(guest.query.board()),
    loaded(connect("ben", { share }).query.tasks()),
  ]);
  assert.deepEqual([lines(board.get()), bens.get().data.length], [["Door: Ana [urgent,paint]", "Roof: nobody []"], 3]);
  assert.throws(() => guest.table.tasks.update(1, { title: module.set("Mine") }), failsWith("guest"));
  await assert.rejects(guest.mutate.idle(), failsWith("guest"));
  await assert.rejects(guest.fetch.total(), failsWith("guest"));

  await sql("UPDATE crews SET link = gen_random_uuid()");
  await when(board, ({ data }) => data.length === 0);
  await when(bens, ({ data }) => data.length === 1);
});
