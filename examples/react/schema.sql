CREATE EXTENSION IF NOT EXISTS ship_sync;

CREATE TABLE todos (
  id       uuid PRIMARY KEY,
  user_id  text NOT NULL DEFAULT ship.user_id(),
  title    text NOT NULL CHECK (title <> ''),
  done     boolean NOT NULL DEFAULT false,
  added_at timestamptz NOT NULL,
  UNIQUE (user_id, title)
);
SELECT ship.sync('todos', owner => 'user_id', writable => '{title,done}');

CREATE FUNCTION my_todos(done boolean) RETURNS SETOF todos STABLE
BEGIN ATOMIC
  SELECT todo FROM todos todo WHERE todo.done = my_todos.done ORDER BY todo.added_at;
END;
SELECT ship.live('my_todos');

-- Another device may have taken the title, so this one has to ask.
CREATE FUNCTION add_todo(id uuid, title text, added_at timestamptz) RETURNS void
BEGIN ATOMIC
  INSERT INTO todos (id, title, added_at) VALUES (id, title, added_at);
END;
SELECT ship.mutation('add_todo', kind => 'request');
