import { memo, useState } from "react";
import { type Database, type Entries, set } from "./sync/index.js";
import { useDraft, useQuery, useStatus, useWrites } from "./sync/react.js";

export function App({ db }: { db: Database }) {
  const [done, setDone] = useState(false);
  const todos = useQuery(db.query.my_todos, { done });
  const { connection } = useStatus(db);
  const { queued } = useWrites(db);

  function add(form: FormData) {
    db.mutate.add_todo({ id: crypto.randomUUID(), title: String(form.get("title")), added_at: new Date() });
  }

  return (
    <>
      <h1>Todos</h1>
      <label>
        <input type="checkbox" checked={done} onChange={() => setDone(!done)} /> Show those that are done
      </label>
      {todos.state === "loading" && <p>Loading…</p>}
      {todos.state === "failure" && <p role="alert">{todos.failure.message}</p>}
      <ul>{"data" in todos && todos.data.map((entry) => <Todo key={entry.value.id} db={db} entry={entry} />)}</ul>
      <form action={add}>
        <input name="title" aria-label="New todo" required /> <button type="submit">Add</button>
      </form>
      <p>
        {connection}, {queued.length} to send
      </p>
    </>
  );
}

// An unchanged entry is the same object as before, so only the rows that change render again.
const Todo = memo(function Todo({ db, entry }: { db: Database; entry: Entries["todos"] }) {
  const { id, title, done } = (entry.state === "failed" && entry.base) || entry.value;
  const draft = useDraft(title, (text) => db.table.todos.update(id, { title: set(text) }));
  const write = entry.state === "failed" ? entry.failure.write : undefined;
  return (
    <li data-state={entry.state}>
      <input aria-label="Title" {...draft} />{" "}
      <button type="button" onClick={() => db.table.todos.update(id, { done: set(!done) })}>
        {done ? "Reopen" : "Finish"}
      </button>
      {write !== undefined && (
        <span role="alert">
          {" "}
          Not saved.{" "}
          <button type="button" onClick={() => db.writes.dismiss(write)}>
            Dismiss
          </button>
        </span>
      )}
    </li>
  );
});
