/** Crews, their tasks and the tasks' labels, with one declaration of each shape that the client has. */
export const CREWS = `
  CREATE TABLE crews (id integer PRIMARY KEY, name text NOT NULL, link uuid NOT NULL UNIQUE DEFAULT gen_random_uuid());
  CREATE TABLE members (crew_id integer REFERENCES crews, user_id text, PRIMARY KEY (user_id, crew_id));
  CREATE TABLE people (id bigint PRIMARY KEY, crew_id integer NOT NULL REFERENCES crews, name text NOT NULL);
  CREATE TABLE labels (id integer PRIMARY KEY, crew_id integer NOT NULL REFERENCES crews, name text NOT NULL);
  CREATE TABLE tasks (
    id integer PRIMARY KEY, crew_id integer NOT NULL REFERENCES crews, title text NOT NULL,
    hours integer NOT NULL DEFAULT 1, assignee_id integer REFERENCES people, made timestamptz NOT NULL DEFAULT now()
  );
  CREATE TABLE task_labels (
    id integer PRIMARY KEY, task_id integer NOT NULL REFERENCES tasks, label_id integer NOT NULL REFERENCES labels,
    UNIQUE (task_id, label_id)
  );
  INSERT INTO crews VALUES (1, 'Harbor'), (2, 'Summit');
  INSERT INTO members VALUES (1, 'ana'), (2, 'ben');
  INSERT INTO people VALUES (1, 1, 'Ana'), (2, 1, 'Abe');
  INSERT INTO labels VALUES (1, 1, 'urgent'), (2, 1, 'paint');
  INSERT INTO tasks VALUES (1, 1, 'Door', 2, 1), (2, 1, 'Roof', 5, NULL), (3, 2, 'Wall', 1, NULL);
  INSERT INTO task_labels VALUES (1, 1, 1), (2, 1, 2);
  SELECT ship.sync('crews', members => 'members.user_id', token => 'link');
  SELECT ship.sync('people', via => 'crew_id'), ship.sync('labels', via => 'crew_id', writable => '{name}');
  SELECT ship.sync('tasks', via => 'crew_id', writable => '{title,hours}', server_fills => '{made}');
  SELECT ship.sync('task_labels', via => 'task_id');

  CREATE FUNCTION tasks() RETURNS SETOF tasks STABLE BEGIN ATOMIC SELECT task FROM tasks task; END;
  CREATE FUNCTION board() RETURNS SETOF tasks STABLE BEGIN ATOMIC SELECT task FROM tasks task; END;
  CREATE FUNCTION labels() RETURNS SETOF labels STABLE BEGIN ATOMIC SELECT label FROM labels label; END;
  CREATE FUNCTION task(wanted integer) RETURNS tasks STABLE
  BEGIN ATOMIC SELECT task FROM tasks task WHERE id = wanted; END;
  SELECT ship.live('tasks'), ship.live('labels'), ship.live('task', include => '{assignee_id}');
  SELECT ship.live('board', include => '{assignee_id, task_labels.label_id}');

  CREATE FUNCTION longest(most integer) RETURNS TABLE (title text, minutes bigint) STABLE
  BEGIN ATOMIC SELECT title, hours * 60::bigint FROM tasks ORDER BY hours DESC LIMIT most; END;
  CREATE FUNCTION total() RETURNS bigint STABLE RETURN (SELECT sum(hours) FROM tasks);
  SELECT ship.query('longest'), ship.query('total');

  CREATE FUNCTION relabel(tie integer, task integer) RETURNS void
  BEGIN ATOMIC UPDATE task_labels SET task_id = task WHERE id = tie; END;
  CREATE FUNCTION tag(id integer, task integer, label integer) RETURNS void
  BEGIN ATOMIC INSERT INTO task_labels VALUES (id, task, label); END;
  CREATE FUNCTION join_crew(crew text) RETURNS bigint SECURITY DEFINER SET search_path = public LANGUAGE plpgsql AS $$
  DECLARE joined integer := (SELECT id FROM crews WHERE name = crew);
  BEGIN
    IF joined IS NULL THEN RAISE 'no such crew' USING ERRCODE = 'no_data_found'; END IF;
    INSERT INTO members VALUES (joined, ship.user_id());
    RETURN joined;
  END $$;
  CREATE FUNCTION double_hours() RETURNS TABLE (task integer, doubled integer) LANGUAGE plpgsql AS $$
  BEGIN RETURN QUERY UPDATE tasks SET hours = hours * 2 WHERE id = 1 RETURNING id, hours; END $$;
  CREATE FUNCTION idle() RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
  SELECT ship.mutation('relabel'), ship.mutation('tag'), ship.mutation('join_crew', kind => 'server');
  SELECT ship.mutation('double_hours'), ship.mutation('idle');`;
