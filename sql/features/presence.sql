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

-- Any role may listen to a channel or notify it, so this one's name is a secret. The table is unlogged, which keeps it
-- out of publications. A crash or a promotion empties it, and also ends the connections that knew the name.
CREATE UNLOGGED TABLE ship.bus (channel text NOT NULL);
ALTER TABLE ship.bus ALTER channel SET STATISTICS 0;
CREATE UNIQUE INDEX bus_has_one_row ON ship.bus ((true));

CREATE FUNCTION ship.channel() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (TABLE ship.bus) THEN
    INSERT INTO ship.bus VALUES ('ship_' || replace(gen_random_uuid()::text, '-', '')) ON CONFLICT DO NOTHING;
  END IF;
  RETURN (TABLE ship.bus);
END $$;

CREATE FUNCTION ship.listen() RETURNS void
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('LISTEN %I', ship.channel());
END $$;

CREATE FUNCTION ship.notify(payloads text[]) RETURNS void
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify((SELECT ship.channel()), payload) FROM unnest(payloads) payload;
END $$;

-- Encrypts what the nodes send each other through NATS.
CREATE FUNCTION ship.relay_key() RETURNS bytea
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp
  RETURN sha256(convert_to('relay ' || ship.channel(), 'UTF8'));
