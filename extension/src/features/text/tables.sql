-- The tables and queries of a collaborative column.

-- A document is the rows that are `is_whole`, each of which appends a piece, followed by the edits that are not folded
-- into those. Spaces stand for text that has been deleted since, and for all the text of an edit that is folded.
CREATE TABLE {edits} (
  row_id    {key_type} REFERENCES {table} ON DELETE CASCADE ON UPDATE CASCADE,
  rev       integer,
  is_whole  boolean,
  id        text NOT NULL,
  op        text NOT NULL,
  -- An edit that has been folded has its own time here, and so leaves by retention.
  folded_at timestamptz,
  length    integer NOT NULL,
  author    text,
  at        timestamptz NOT NULL,
  PRIMARY KEY (row_id, rev, is_whole)
);
CREATE INDEX ON {edits} (row_id) WHERE folded_at IS NULL;
-- Statistics would keep samples.
ALTER TABLE {edits} ALTER op SET STATISTICS 0, ENABLE ROW LEVEL SECURITY, OWNER TO {owner};
COMMENT ON TABLE {edits} IS 'Made by ship.collab: the edits of each document, in format 2';

-- The column has its document as of `rev`. With no row here, it has the latest.
CREATE TABLE {lags} (
  row_id    {key_type} PRIMARY KEY REFERENCES {table} ON DELETE CASCADE ON UPDATE CASCADE,
  rev       integer NOT NULL,
  author    text,
  role      text NOT NULL,
  since     timestamptz NOT NULL,
  failed_at timestamptz
);
ALTER TABLE {lags} ENABLE ROW LEVEL SECURITY, OWNER TO {owner};
COMMENT ON TABLE {lags} IS 'Made by ship.collab: the rows whose column lacks their latest edits';

{policy};
SELECT ship.sync('{edits}', via => {via}, soft_delete => 'folded_at',
  columns => ARRAY['row_id', 'rev', 'is_whole', 'id', 'op', 'folded_at']);

CREATE FUNCTION {edits_of}(row_id {key_type}) RETURNS SETOF {edits} STABLE
BEGIN ATOMIC
  SELECT edit FROM {edits} edit WHERE edit.row_id = $1 ORDER BY rev;
END;
-- It names the trash, so that it has the folded edits too.
CREATE FUNCTION {edits_from}(row_id {key_type}, rev integer) RETURNS SETOF {edits} STABLE
BEGIN ATOMIC
  SELECT edit FROM {edits} edit
  WHERE edit.row_id = $1 AND edit.rev >= $2 AND NOT is_whole AND (folded_at IS NULL OR folded_at IS NOT NULL)
  ORDER BY edit.rev;
END;
SELECT ship.live('{edits_of}'), ship.live('{edits_from}');

CREATE TYPE {cursor} AS (author text, rev integer, anchor integer, head integer);
CREATE FUNCTION {room}(row_id {key_type}) RETURNS {table} STABLE
BEGIN ATOMIC
  SELECT holder FROM {table} holder WHERE holder.{key} = $1;
END;
SELECT ship.presence('{room}', '{cursor}');
