-- The tables of a property bag. They need nothing of the extension, so they outlive it.

CREATE TYPE {property_type} AS ENUM ('text', 'number', 'boolean', 'date', 'timestamp', 'select', 'multi_select');

CREATE TABLE {properties} (
  id          uuid PRIMARY KEY,
  scope_id    {scope_type} NOT NULL {scope_key},
  name        text NOT NULL CHECK (length(name) BETWEEN 1 AND 200),
  type        {property_type} NOT NULL,
  sort_key    text COLLATE "C" NOT NULL,
  archived_at timestamptz,
  UNIQUE (id, type)
);
CREATE INDEX ON {properties} (scope_id);
COMMENT ON TABLE {properties} IS 'Made by ship.properties: the fields that users have defined';

-- An option's id is its own only within its property, so it stays the same in a fork, and so can `slot`.
CREATE TABLE {options} (
  property_id uuid REFERENCES {properties} ON DELETE CASCADE,
  id          uuid,
  label       text NOT NULL,
  sort_key    text COLLATE "C" NOT NULL,
  archived_at timestamptz,
  PRIMARY KEY (property_id, id)
);
COMMENT ON TABLE {options} IS 'Made by ship.properties: what a select or a multi-select offers';

-- Clearing a value keeps its row, so that every write is an upsert, which no other write can get in the way of.
CREATE TABLE {values} (
  row_id          {key_type} REFERENCES {table} ON DELETE CASCADE ON UPDATE CASCADE,
  property_id     uuid,
  slot            uuid DEFAULT '00000000-0000-0000-0000-000000000000',
  type            {property_type} NOT NULL,
  text_value      text CHECK (text_value IS NULL OR type = 'text'),
  number_value    numeric CHECK (number_value IS NULL OR type = 'number'),
  boolean_value   boolean CHECK (boolean_value IS NULL OR type = 'boolean'),
  date_value      date CHECK (date_value IS NULL OR type = 'date'),
  timestamp_value timestamptz CHECK (timestamp_value IS NULL OR type = 'timestamp'),
  option_id       uuid CHECK (option_id IS NULL OR type = 'select' OR (type = 'multi_select' AND option_id = slot)),
  CHECK (type = 'multi_select' OR slot = '00000000-0000-0000-0000-000000000000'),
  PRIMARY KEY (row_id, property_id, slot),
  FOREIGN KEY (property_id, type) REFERENCES {properties} (id, type) ON DELETE CASCADE,
  FOREIGN KEY (property_id, option_id) REFERENCES {options} ON DELETE CASCADE
);
CREATE INDEX ON {values} (property_id, option_id);
COMMENT ON TABLE {values} IS 'Made by ship.properties: a row for each value, and in a multi-select for each option';

CREATE FUNCTION {keep_type}() RETURNS trigger LANGUAGE plpgsql AS $body$
BEGIN
  RAISE check_violation USING CONSTRAINT = 'type', MESSAGE = 'the type of a property cannot change in place',
    DETAIL = 'Clients that are offline may still hold writes of the old type.',
    HINT = pg_catalog.format('Call %s, which adds a property, migrates the values and archives this one.', '{retype}');
END $body$;
CREATE TRIGGER keep_type BEFORE UPDATE ON {properties}
FOR EACH ROW WHEN (OLD.type <> NEW.type) EXECUTE FUNCTION {keep_type}();

-- A value's text as another type, or null if it means nothing there.
CREATE FUNCTION {convert}(value text, type {property_type}) RETURNS text
STABLE LANGUAGE plpgsql SET search_path = pg_catalog SET TimeZone = 'UTC' AS $body$
BEGIN
  RETURN CASE
    WHEN type = 'number' THEN value::numeric::text
    WHEN type = 'boolean' THEN value::boolean::text
    WHEN type NOT IN ('date', 'timestamp') THEN value
    WHEN value !~ '^\s*\d\d\d\d-\d\d-\d\d' THEN NULL
    WHEN type = 'date' THEN to_jsonb(value::timestamptz::date) ->> 0
    ELSE to_jsonb(value::timestamptz) ->> 0 END;
EXCEPTION WHEN data_exception THEN
  RETURN NULL;
END $body$;
