-- The declarations of a property bag.

SELECT ship.sync('{properties}', {scope_access} => 'scope_id', soft_delete => 'archived_at',
  writable => ARRAY['name', 'sort_key', 'archived_at']);
SELECT ship.vouch('{properties}', 'keep_type');
SELECT ship.sync('{options}', via => 'property_id', soft_delete => 'archived_at',
  writable => ARRAY['label', 'sort_key', 'archived_at']);
SELECT ship.sync('{values}', via => 'row_id');

CREATE FUNCTION {properties_in}(scope {scope_type}) RETURNS SETOF {properties} STABLE
BEGIN ATOMIC
  SELECT property FROM {properties} property WHERE scope_id = scope ORDER BY sort_key;
END;
SELECT ship.live('{properties_in}', include => ARRAY['{include}']);

CREATE FUNCTION {values_of}(properties uuid[]) RETURNS SETOF {values} STABLE
BEGIN ATOMIC
  SELECT cell FROM {values} cell
  WHERE property_id = ANY (properties) AND (
    text_value IS NOT NULL OR number_value IS NOT NULL OR boolean_value IS NOT NULL OR date_value IS NOT NULL
    OR timestamp_value IS NOT NULL OR option_id IS NOT NULL);
END;
SELECT ship.live('{values_of}');

CREATE FUNCTION {add_property}(id uuid, scope_id {scope_type}, name text, type {property_type}, sort_key text)
RETURNS void
BEGIN ATOMIC
  INSERT INTO {properties} (id, scope_id, name, type, sort_key) VALUES ($1, $2, $3, $4, $5);
END;
SELECT ship.mutation('{add_property}');

CREATE FUNCTION {add_option}(property_id uuid, id uuid, label text, sort_key text) RETURNS void
BEGIN ATOMIC
  INSERT INTO {options} (property_id, id, label, sort_key) VALUES ($1, $2, $3, $4);
END;
SELECT ship.mutation('{add_option}');

CREATE FUNCTION {set_value}(
  row_id {key_type}, property_id uuid, type {property_type}, text_value text DEFAULT NULL,
  number_value numeric DEFAULT NULL, boolean_value boolean DEFAULT NULL, date_value date DEFAULT NULL,
  timestamp_value timestamptz DEFAULT NULL, option_id uuid DEFAULT NULL
) RETURNS void
BEGIN ATOMIC
  INSERT INTO {values} (
    row_id, property_id, slot, type, text_value, number_value, boolean_value, date_value, timestamp_value, option_id)
  VALUES ($1, $2, '00000000-0000-0000-0000-000000000000', $3, $4, $5, $6, $7, $8, $9)
  ON CONFLICT (row_id, property_id, slot) DO UPDATE SET type = $3, text_value = $4, number_value = $5,
    boolean_value = $6, date_value = $7, timestamp_value = $8, option_id = $9;
END;
SELECT ship.mutation('{set_value}');

-- Each update sets every column that the checks read, so that the client can make them.
CREATE FUNCTION {choose}(row_id {key_type}, property_id uuid, added uuid[], removed uuid[]) RETURNS void
BEGIN ATOMIC
  INSERT INTO {values} (row_id, property_id, slot, type)
  SELECT $1, $2, choice, 'multi_select' FROM unnest(removed) choice
  ON CONFLICT (row_id, property_id, slot) DO UPDATE SET type = 'multi_select', text_value = NULL, number_value = NULL,
    boolean_value = NULL, date_value = NULL, timestamp_value = NULL, option_id = NULL;
  INSERT INTO {values} (row_id, property_id, slot, type, option_id)
  SELECT $1, $2, choice, 'multi_select', choice FROM unnest(added) choice
  ON CONFLICT (row_id, property_id, slot) DO UPDATE SET type = 'multi_select', text_value = NULL, number_value = NULL,
    boolean_value = NULL, date_value = NULL, timestamp_value = NULL, option_id = EXCLUDED.option_id;
END;
SELECT ship.mutation('{choose}');

-- Returns how many rows have a value that did not carry over whole. The archived property keeps them all.
CREATE FUNCTION {retype}(property uuid, new_id uuid, new_type {property_type}) RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' AS $body$
DECLARE
  old {properties};
  has_options constant boolean := new_type IN ('select', 'multi_select');
  is_listed boolean;
  stranded integer;
BEGIN
  UPDATE {properties} SET archived_at = now() WHERE id = property AND archived_at IS NULL RETURNING * INTO old;
  IF NOT FOUND THEN
    RAISE no_data_found USING MESSAGE = 'found no such property: it is missing, archived, or not yours';
  END IF;
  is_listed := old.type IN ('select', 'multi_select');
  INSERT INTO {properties} (id, scope_id, name, type, sort_key)
  VALUES (new_id, old.scope_id, old.name, new_type, old.sort_key);

  INSERT INTO {options} (property_id, id, label, sort_key, archived_at)
  SELECT new_id, id, label, sort_key, archived_at FROM {options} WHERE property_id = property AND has_options
  UNION ALL
  SELECT new_id, md5(label)::uuid, label, 'V' || lpad((row_number() OVER (ORDER BY label))::text, 9, '0') || 'V', NULL
  FROM (
    SELECT DISTINCT to_jsonb(cell) ->> (type || '_value') FROM {values} cell WHERE property_id = property
  ) used (label) WHERE has_options AND label IS NOT NULL;

  WITH cells AS (
    SELECT row_id, option_id, coalesce(label, to_jsonb(cell) ->> (type || '_value')) AS value, choice.sort_key
    FROM {values} cell LEFT JOIN {options} choice ON (choice.property_id, id) = (cell.property_id, option_id)
    WHERE cell.property_id = property
  ), merged AS MATERIALIZED (
    SELECT row_id, (array_agg(option_id ORDER BY sort_key))[1] AS option_id, count(*) AS options,
      {convert}(string_agg(value, ', ' ORDER BY sort_key), new_type) AS value
    FROM cells WHERE value IS NOT NULL
    GROUP BY row_id, CASE WHEN new_type = 'multi_select' THEN option_id END
  ), chosen AS (
    SELECT row_id, value, options, CASE WHEN is_listed THEN option_id ELSE md5(value)::uuid END AS option_id FROM merged
  ), migrated AS (
    INSERT INTO {values} (
      row_id, property_id, slot, type, text_value, number_value, boolean_value, date_value, timestamp_value, option_id)
    SELECT row_id, new_id,
      CASE WHEN new_type = 'multi_select' THEN option_id ELSE '00000000-0000-0000-0000-000000000000' END, new_type,
      CASE WHEN new_type = 'text' THEN value END, CASE WHEN new_type = 'number' THEN value::numeric END,
      CASE WHEN new_type = 'boolean' THEN value::boolean END, CASE WHEN new_type = 'date' THEN value::date END,
      CASE WHEN new_type = 'timestamp' THEN value::timestamptz END, CASE WHEN has_options THEN option_id END
    FROM chosen WHERE value IS NOT NULL)
  SELECT count(*) INTO stranded FROM chosen WHERE value IS NULL OR (new_type = 'select' AND options > 1);
  RETURN stranded;
END $body$;
SELECT ship.mutation('{retype}', kind => 'server');
