/** Tickets with tags and notes, and a live query of each strategy. Ticket N has the rank 10 N. */
export const HELPDESK = `
  CREATE TYPE stage AS ENUM ('open', 'waiting', 'done');
  CREATE TABLE teams (id integer PRIMARY KEY, link uuid NOT NULL UNIQUE DEFAULT gen_random_uuid());
  CREATE TABLE members (team_id integer REFERENCES teams, user_id text, PRIMARY KEY (user_id, team_id));
  CREATE TABLE tickets (
    id integer PRIMARY KEY, team_id integer NOT NULL DEFAULT 1 REFERENCES teams, title text NOT NULL,
    stage stage NOT NULL DEFAULT 'open', rank integer NOT NULL, cost numeric(8, 2), due timestamptz,
    made timestamptz NOT NULL DEFAULT now()
  );
  CREATE TABLE tags (ticket_id integer REFERENCES tickets ON DELETE CASCADE, tag text, PRIMARY KEY (ticket_id, tag));
  CREATE TABLE notes (id integer PRIMARY KEY, ticket_id integer NOT NULL REFERENCES tickets ON DELETE CASCADE, body text NOT NULL);
  INSERT INTO teams VALUES (1), (2);
  INSERT INTO members VALUES (1, 'ana'), (2, 'ben');
  INSERT INTO tickets (id, title, rank, cost) SELECT n, 'Ticket ' || n, 10 * n, n * 1.25 FROM generate_series(1, 40) n;
  INSERT INTO tickets (id, team_id, title, rank) VALUES (99, 2, 'Ticket of another team', 0);
  INSERT INTO tags SELECT n, 'bug' FROM generate_series(2, 40, 2) n;
  INSERT INTO notes SELECT n, 1, 'Note ' || n FROM generate_series(1, 12) n;
  SELECT ship.sync('teams', members => 'members.user_id', token => 'link');
  SELECT ship.sync('tickets', via => 'team_id', writable => '{title,stage,rank,cost,due}', server_fills => '{made}');
  SELECT ship.sync('tags', via => 'ticket_id'), ship.sync('notes', via => 'ticket_id');

  CREATE FUNCTION queue(wanted text DEFAULT NULL, n integer DEFAULT 3) RETURNS SETOF tickets STABLE BEGIN ATOMIC
    SELECT t FROM tickets t
    WHERE stage = 'open' AND (wanted IS NULL OR EXISTS (SELECT FROM tags WHERE ticket_id = t.id AND tag = wanted))
    ORDER BY rank LIMIT n;
  END;
  CREATE FUNCTION last_notes(ticket tickets, n integer) RETURNS SETOF notes STABLE
  BEGIN ATOMIC SELECT note FROM notes note WHERE ticket_id = ticket.id ORDER BY id DESC LIMIT n; END;
  CREATE FUNCTION thread(wanted integer, n integer DEFAULT 2) RETURNS tickets STABLE
  BEGIN ATOMIC SELECT t FROM tickets t WHERE id = wanted; END;
  CREATE FUNCTION cards() RETURNS TABLE (name text, price numeric, since timestamptz) STABLE
  BEGIN ATOMIC SELECT title, cost, made FROM tickets ORDER BY rank LIMIT 2; END;
  CREATE FUNCTION next_title() RETURNS text STABLE BEGIN ATOMIC SELECT title FROM tickets ORDER BY rank LIMIT 1; END;
  CREATE FUNCTION due_soon() RETURNS SETOF tickets STABLE
  BEGIN ATOMIC SELECT t FROM tickets t WHERE due < now() + interval '1 day'; END;
  CREATE FUNCTION by_title(n integer DEFAULT 3) RETURNS SETOF tickets STABLE
  BEGIN ATOMIC SELECT t FROM tickets t ORDER BY title LIMIT n; END;
  CREATE FUNCTION per_stage()
  RETURNS TABLE (stage stage, tickets bigint, spent numeric, mean numeric, rounded numeric, first integer) STABLE BEGIN ATOMIC
    SELECT t.stage, count(*), sum(cost), avg(cost), round(avg(rank), 1), min(rank) FROM tickets t GROUP BY t.stage ORDER BY t.stage;
  END;
  CREATE FUNCTION ticket_count() RETURNS integer STABLE BEGIN ATOMIC SELECT count(*)::integer FROM tickets; END;
  CREATE FUNCTION search(words text, n integer DEFAULT 3) RETURNS SETOF tickets STABLE
  BEGIN ATOMIC SELECT t FROM tickets t WHERE title ILIKE '%' || words || '%' ORDER BY rank DESC LIMIT n; END;
  CREATE FUNCTION tagged() RETURNS TABLE (title text, tag text) STABLE
  BEGIN ATOMIC SELECT title, tag FROM tickets t LEFT JOIN tags ON ticket_id = t.id ORDER BY rank, tag LIMIT 2; END;
  SELECT ship.live('queue', include => '{tags}'), ship.live('thread', include => '{last_notes}');
  SELECT ship.live('search', include => '{tags}');
  SELECT ship.live(name) FROM unnest('{cards,next_title,due_soon,by_title,per_stage,ticket_count,tagged}'::text[]) name;

  CREATE FUNCTION file_ticket(id integer, title text, rank integer, cost numeric) RETURNS void
  BEGIN ATOMIC INSERT INTO tickets (id, title, rank, cost) VALUES (id, title, rank, cost); END;
  CREATE FUNCTION add_tag(ticket integer, name text) RETURNS void BEGIN ATOMIC INSERT INTO tags VALUES (ticket, name); END;
  CREATE FUNCTION remove_tag(ticket integer, name text) RETURNS void
  BEGIN ATOMIC DELETE FROM tags WHERE ticket_id = ticket AND tag = name; END;
  SELECT ship.mutation('file_ticket'), ship.mutation('add_tag'), ship.mutation('remove_tag');`;
