-- Property bags, templates and collaborative columns, which are made of ordinary tables and functions.

CREATE TABLE ship.patterns (
  kind     text CHECK (kind IN ('properties', 'template', 'collab')),
  name     text,
  relation regclass NOT NULL,
  -- For a template: the columns that a call gives, and the tables that it does not copy. For text: its column.
  given    text[] NOT NULL DEFAULT '{}',
  left_out regclass[] NOT NULL DEFAULT '{}',
  -- For text: the table of its edits, then that of the rows whose column lags behind those.
  sidecars regclass[] NOT NULL DEFAULT '{}',
  PRIMARY KEY (kind, name)
);
CREATE INDEX ON ship.patterns (relation);
SELECT pg_extension_config_dump('ship.patterns', '');

CREATE VIEW ship.sidecars AS
SELECT unnest(sidecars) AS sidecar, relation AS holder, given[1] AS text_column FROM ship.patterns WHERE kind = 'collab';
