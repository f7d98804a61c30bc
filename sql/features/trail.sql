-- Finding a write or a row in the log.

-- A mark is a hash of a write's id, of a row's key or of a table's reset. Plain SQL marks only rows that have history.
CREATE TABLE ship.trail (
  mark   bigint,
  log_id bigint,
  PRIMARY KEY (mark, log_id)
);
CREATE INDEX ON ship.trail (log_id);

-- The tables that have history.
CREATE TABLE ship.historied (
  relation regclass PRIMARY KEY REFERENCES ship.synced ON DELETE CASCADE,
  since    timestamptz NOT NULL,
  -- The qualified name of the function that says who may read a row's history.
  allow    text
);

SELECT pg_extension_config_dump('ship.trail', '');
SELECT pg_extension_config_dump('ship.historied', '');

-- The names of a table's columns with these numbers, in that order.
CREATE FUNCTION ship.column_names(target oid, numbers smallint[]) RETURNS text[]
  STABLE
  RETURN ARRAY(
    SELECT attname::text FROM unnest(numbers) WITH ORDINALITY part (number, place)
    JOIN pg_attribute ON (attrelid, attnum) = (target, number) ORDER BY place);
