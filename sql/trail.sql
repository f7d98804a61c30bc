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
