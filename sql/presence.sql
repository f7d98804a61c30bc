-- Declaring presence, and the way that fanouts tell each other of it.

CREATE FUNCTION ship.presence(function text, state regtype) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'presence_wrapper';
COMMENT ON FUNCTION ship.presence IS 'Declares a live query whose one row is a room, where its readers see each other';

CREATE FUNCTION ship.drop_presence(function text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_live_wrapper';
COMMENT ON FUNCTION ship.drop_presence IS 'Undoes ship.presence, and keeps the function and the type';

CREATE VIEW ship.presences WITH (security_barrier) AS
SELECT name, function::regprocedure::text AS function,
  format('%I.%I', options #>> '{state,0}', options #>> '{state,1}') AS state
FROM ship.declared_functions WHERE purpose = 'live' AND options ? 'state' AND ship.may_inspect(current_user, owner);

GRANT SELECT ON ship.presences TO PUBLIC;

-- Any role may listen to a channel or notify it, so this one's name is a secret. A restore draws another.
CREATE TABLE ship.bus (channel text NOT NULL);
INSERT INTO ship.bus VALUES ('ship_' || replace(gen_random_uuid()::text, '-', ''));

CREATE FUNCTION ship.listen() RETURNS void
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('LISTEN %I', (SELECT channel FROM ship.bus));
END $$;

CREATE FUNCTION ship.notify(payloads text[]) RETURNS void
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify((SELECT channel FROM ship.bus), payload) FROM unnest(payloads) payload;
END $$;

REVOKE ALL ON FUNCTION ship.listen, ship.notify FROM PUBLIC;
GRANT EXECUTE ON FUNCTION ship.listen, ship.notify TO ship_fanout;
