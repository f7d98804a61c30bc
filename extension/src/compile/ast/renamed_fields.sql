-- A function whose tree has every field that the compiler reads.
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
CREATE TYPE pair AS (a integer, b integer);
CREATE TABLE things (id integer PRIMARY KEY, size positive, name varchar(9), tags varchar[], pair pair);
CREATE TABLE heirs () INHERITS (things);

CREATE FUNCTION everything(n integer) RETURNS void BEGIN ATOMIC
  INSERT INTO things (id) VALUES (1), (n) ON CONFLICT (id) DO UPDATE SET size = n, pair.a = 1;
  SELECT sum(one.id), rank() OVER (), ARRAY[n], current_user, coalesce(n, 1), nullif(n, 1), n::text
  FROM things one JOIN (SELECT 1 AS id) other ON one.id = other.id, unnest(one.tags::text[]), heirs
  WHERE one.name COLLATE "C" = 'a' AND n IN (1, 2) AND n IS DISTINCT FROM (one.pair).a AND (n, 1) < (one.id, 2)
    AND (heirs::things IS NULL) IS TRUE AND EXISTS (SELECT)
  ORDER BY 1;
  WITH one AS (SELECT greatest(n, 1), CASE WHEN n = 1 THEN 2 END) SELECT FROM one;
END;

-- A policy that reads another table.
CREATE TABLE members (note_id integer, user_id text);
CREATE TABLE notes (id integer PRIMARY KEY);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY read ON notes USING (id IN (SELECT note_id FROM members WHERE user_id = ship.user_id()));
GRANT SELECT ON notes, members TO ship_user;
CREATE CAST (text AS pg_node_tree) WITHOUT FUNCTION;
