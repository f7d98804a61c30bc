--
-- PostgreSQL database dump
--

\restrict JFVq1K9PWC8Q8jR1VOzBqaOOH5x5F9ALSAp3NmAmtL8TaVBaP73NIMsoftq1Yfi

-- Dumped from database version 15.20 (Debian 15.20-0+deb12u1)
-- Dumped by pg_dump version 15.20 (Debian 15.20-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: ship; Type: SCHEMA; Schema: -; Owner: postgres
--

CREATE SCHEMA ship;


ALTER SCHEMA ship OWNER TO postgres;

--
-- Name: ship_sync; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS ship_sync WITH SCHEMA ship;


--
-- Name: EXTENSION ship_sync; Type: COMMENT; Schema: -; Owner: 
--

COMMENT ON EXTENSION ship_sync IS 'live queries and optimistic, offline-safe writes, declared in SQL';


--
-- Name: items_notes_cursor; Type: TYPE; Schema: public; Owner: app
--

CREATE TYPE public.items_notes_cursor AS (
	author text,
	rev integer,
	anchor integer,
	head integer
);


ALTER TYPE public.items_notes_cursor OWNER TO app;

--
-- Name: items_property_type; Type: TYPE; Schema: public; Owner: app
--

CREATE TYPE public.items_property_type AS ENUM (
    'text',
    'number',
    'boolean',
    'date',
    'timestamp',
    'select',
    'multi_select'
);


ALTER TYPE public.items_property_type OWNER TO app;

--
-- Name: pointer; Type: TYPE; Schema: public; Owner: app
--

CREATE TYPE public.pointer AS (
	x real,
	tool text
);


ALTER TYPE public.pointer OWNER TO app;

--
-- Name: stage; Type: TYPE; Schema: public; Owner: app
--

CREATE TYPE public.stage AS ENUM (
    'open',
    'done'
);


ALTER TYPE public.stage OWNER TO app;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: items; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.items (
    id uuid NOT NULL,
    project uuid NOT NULL,
    parent uuid,
    place text DEFAULT 'm'::text NOT NULL COLLATE pg_catalog."C",
    title text NOT NULL,
    stage public.stage DEFAULT 'open'::public.stage NOT NULL,
    notes text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    trashed_at timestamp with time zone,
    CONSTRAINT items_title_check CHECK ((title <> ''::text))
);


ALTER TABLE public.items OWNER TO app;

--
-- Name: add_item(uuid, uuid, text); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.add_item(item uuid, project uuid, title text) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 INSERT INTO public.items (id, project, title)
   VALUES (add_item.item, add_item.project, add_item.title);
END;


ALTER FUNCTION public.add_item(item uuid, project uuid, title text) OWNER TO app;

--
-- Name: samples; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.samples (
    id integer NOT NULL,
    flag boolean,
    big bigint,
    single real,
    wide double precision,
    exact numeric,
    day date,
    clock time without time zone,
    local timestamp without time zone,
    span interval,
    bytes bytea,
    doc jsonb,
    grid integer[]
)
PARTITION BY HASH (id);


ALTER TABLE public.samples OWNER TO app;

--
-- Name: all_samples(); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.all_samples() RETURNS SETOF public.samples
    LANGUAGE sql STABLE
    AS $$SELECT * FROM samples$$;


ALTER FUNCTION public.all_samples() OWNER TO app;

--
-- Name: projects; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.projects (
    id uuid NOT NULL,
    crew text NOT NULL,
    name text NOT NULL,
    link uuid DEFAULT gen_random_uuid()
);


ALTER TABLE public.projects OWNER TO app;

--
-- Name: board(uuid); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.board(wanted uuid) RETURNS public.projects
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT project.*::public.projects AS project
    FROM public.projects project
   WHERE (project.id = board.wanted);
END;


ALTER FUNCTION public.board(wanted uuid) OWNER TO app;

--
-- Name: count_items(); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.count_items() RETURNS integer
    LANGUAGE sql STABLE
    RETURN (SELECT count(*) AS count FROM public.items);


ALTER FUNCTION public.count_items() OWNER TO app;

--
-- Name: stock; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.stock (
    id text NOT NULL,
    crew text NOT NULL,
    on_hand integer NOT NULL,
    shelf text
);


ALTER TABLE public.stock OWNER TO app;

--
-- Name: drop_part(text); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.drop_part(part text) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 DELETE FROM public.stock
   WHERE (stock.id = drop_part.part);
END;


ALTER FUNCTION public.drop_part(part text) OWNER TO app;

--
-- Name: from_dozens(text, jsonb); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.from_dozens(contract text, args jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    RETURN jsonb_build_object('part', (args -> 'part'::text), 'amount', (((args ->> 'dozens'::text))::integer * 12));


ALTER FUNCTION public.from_dozens(contract text, args jsonb) OWNER TO app;

--
-- Name: id(text); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.id(word text) RETURNS uuid
    LANGUAGE sql IMMUTABLE
    RETURN (md5(word))::uuid;


ALTER FUNCTION public.id(word text) OWNER TO app;

--
-- Name: is_staff(); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.is_staff() RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public'
    AS $$
BEGIN RETURN EXISTS (SELECT FROM staff WHERE person = ship.user_id() AND is_active); END $$;


ALTER FUNCTION public.is_staff() OWNER TO app;

--
-- Name: items_options; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.items_options (
    property_id uuid NOT NULL,
    id uuid NOT NULL,
    label text NOT NULL,
    sort_key text NOT NULL COLLATE pg_catalog."C",
    archived_at timestamp with time zone
);


ALTER TABLE public.items_options OWNER TO app;

--
-- Name: TABLE items_options; Type: COMMENT; Schema: public; Owner: app
--

COMMENT ON TABLE public.items_options IS 'Made by ship.properties: what a select or a multi-select offers';


--
-- Name: items_add_option(uuid, uuid, text, text); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_add_option(property_id uuid, id uuid, label text, sort_key text) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 INSERT INTO public.items_options (property_id, id, label, sort_key)
   VALUES (items_add_option.property_id, items_add_option.id, items_add_option.label, items_add_option.sort_key);
END;


ALTER FUNCTION public.items_add_option(property_id uuid, id uuid, label text, sort_key text) OWNER TO app;

--
-- Name: items_properties; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.items_properties (
    id uuid NOT NULL,
    scope_id uuid NOT NULL,
    name text NOT NULL,
    type public.items_property_type NOT NULL,
    sort_key text NOT NULL COLLATE pg_catalog."C",
    archived_at timestamp with time zone,
    CONSTRAINT items_properties_name_check CHECK (((length(name) >= 1) AND (length(name) <= 200)))
);


ALTER TABLE public.items_properties OWNER TO app;

--
-- Name: TABLE items_properties; Type: COMMENT; Schema: public; Owner: app
--

COMMENT ON TABLE public.items_properties IS 'Made by ship.properties: the fields that users have defined';


--
-- Name: items_add_property(uuid, uuid, text, public.items_property_type, text); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_add_property(id uuid, scope_id uuid, name text, type public.items_property_type, sort_key text) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 INSERT INTO public.items_properties (id, scope_id, name, type, sort_key)
   VALUES (items_add_property.id, items_add_property.scope_id, items_add_property.name, items_add_property.type, items_add_property.sort_key);
END;


ALTER FUNCTION public.items_add_property(id uuid, scope_id uuid, name text, type public.items_property_type, sort_key text) OWNER TO app;

--
-- Name: items_values; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.items_values (
    row_id uuid NOT NULL,
    property_id uuid NOT NULL,
    slot uuid DEFAULT '00000000-0000-0000-0000-000000000000'::uuid NOT NULL,
    type public.items_property_type NOT NULL,
    text_value text,
    number_value numeric,
    boolean_value boolean,
    date_value date,
    timestamp_value timestamp with time zone,
    option_id uuid,
    CONSTRAINT items_values_check CHECK (((text_value IS NULL) OR (type = 'text'::public.items_property_type))),
    CONSTRAINT items_values_check1 CHECK (((number_value IS NULL) OR (type = 'number'::public.items_property_type))),
    CONSTRAINT items_values_check2 CHECK (((boolean_value IS NULL) OR (type = 'boolean'::public.items_property_type))),
    CONSTRAINT items_values_check3 CHECK (((date_value IS NULL) OR (type = 'date'::public.items_property_type))),
    CONSTRAINT items_values_check4 CHECK (((timestamp_value IS NULL) OR (type = 'timestamp'::public.items_property_type))),
    CONSTRAINT items_values_check5 CHECK (((option_id IS NULL) OR (type = 'select'::public.items_property_type) OR ((type = 'multi_select'::public.items_property_type) AND (option_id = slot)))),
    CONSTRAINT items_values_check6 CHECK (((type = 'multi_select'::public.items_property_type) OR (slot = '00000000-0000-0000-0000-000000000000'::uuid)))
);


ALTER TABLE public.items_values OWNER TO app;

--
-- Name: TABLE items_values; Type: COMMENT; Schema: public; Owner: app
--

COMMENT ON TABLE public.items_values IS 'Made by ship.properties: a row for each value, and in a multi-select for each option';


--
-- Name: items_choose(uuid, uuid, uuid[], uuid[]); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_choose(row_id uuid, property_id uuid, added uuid[], removed uuid[]) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 INSERT INTO public.items_values (row_id, property_id, slot, type)  SELECT items_choose.row_id,
             items_choose.property_id,
             choice.choice,
             'multi_select'
            FROM unnest(items_choose.removed) choice(choice) ON CONFLICT(row_id, property_id, slot) DO UPDATE SET type = 'multi_select'::public.items_property_type, text_value = NULL::text, number_value = NULL::numeric, boolean_value = NULL::boolean, date_value = NULL::date, timestamp_value = NULL::timestamp with time zone, option_id = NULL::uuid;
 INSERT INTO public.items_values (row_id, property_id, slot, type, option_id)  SELECT items_choose.row_id,
             items_choose.property_id,
             choice.choice,
             'multi_select',
             choice.choice
            FROM unnest(items_choose.added) choice(choice) ON CONFLICT(row_id, property_id, slot) DO UPDATE SET type = 'multi_select'::public.items_property_type, text_value = NULL::text, number_value = NULL::numeric, boolean_value = NULL::boolean, date_value = NULL::date, timestamp_value = NULL::timestamp with time zone, option_id = excluded.option_id;
END;


ALTER FUNCTION public.items_choose(row_id uuid, property_id uuid, added uuid[], removed uuid[]) OWNER TO app;

--
-- Name: items_convert(text, public.items_property_type); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_convert(value text, type public.items_property_type) RETURNS text
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog'
    SET "TimeZone" TO 'UTC'
    AS $$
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
END $$;


ALTER FUNCTION public.items_convert(value text, type public.items_property_type) OWNER TO app;

--
-- Name: items_keep_type(); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_keep_type() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
  RAISE check_violation USING CONSTRAINT = 'type', MESSAGE = 'the type of a property cannot change in place',
    DETAIL = 'Clients that are offline may still hold writes of the old type.',
    HINT = pg_catalog.format('Call %s, which adds a property, migrates the values and archives this one.', 'public.items_retype');
END $$;


ALTER FUNCTION public.items_keep_type() OWNER TO app;

--
-- Name: items_notes_edits; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.items_notes_edits (
    row_id uuid NOT NULL,
    rev integer NOT NULL,
    is_whole boolean NOT NULL,
    id text NOT NULL,
    op text NOT NULL,
    folded_at timestamp with time zone,
    length integer NOT NULL,
    author text,
    at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY public.items_notes_edits ALTER COLUMN op SET STATISTICS 0;


ALTER TABLE public.items_notes_edits OWNER TO app;

--
-- Name: TABLE items_notes_edits; Type: COMMENT; Schema: public; Owner: app
--

COMMENT ON TABLE public.items_notes_edits IS 'Made by ship.collab: the edits of each document, in format 1';


--
-- Name: items_notes_edits_of(uuid); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_notes_edits_of(row_id uuid) RETURNS SETOF public.items_notes_edits
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT edit.*::public.items_notes_edits AS edit
    FROM public.items_notes_edits edit
   WHERE (edit.row_id = items_notes_edits_of.row_id)
   ORDER BY edit.rev;
END;


ALTER FUNCTION public.items_notes_edits_of(row_id uuid) OWNER TO app;

--
-- Name: items_notes_edits_since(uuid, integer); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_notes_edits_since(row_id uuid, rev integer) RETURNS SETOF public.items_notes_edits
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT edit.*::public.items_notes_edits AS edit
    FROM public.items_notes_edits edit
   WHERE ((edit.row_id = items_notes_edits_since.row_id) AND (edit.rev >= items_notes_edits_since.rev) AND (NOT edit.is_whole) AND ((edit.folded_at IS NULL) OR (edit.folded_at IS NOT NULL)))
   ORDER BY edit.rev;
END;


ALTER FUNCTION public.items_notes_edits_since(row_id uuid, rev integer) OWNER TO app;

--
-- Name: items_notes_room(uuid); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_notes_room(row_id uuid) RETURNS public.items
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT holder.*::public.items AS holder
    FROM public.items holder
   WHERE (holder.id = items_notes_room.row_id);
END;


ALTER FUNCTION public.items_notes_room(row_id uuid) OWNER TO app;

--
-- Name: items_properties_in(uuid); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_properties_in(scope uuid) RETURNS SETOF public.items_properties
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT property.*::public.items_properties AS property
    FROM public.items_properties property
   WHERE (property.scope_id = items_properties_in.scope)
   ORDER BY property.sort_key;
END;


ALTER FUNCTION public.items_properties_in(scope uuid) OWNER TO app;

--
-- Name: items_retype(uuid, uuid, public.items_property_type); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_retype(property uuid, new_id uuid, new_type public.items_property_type) RETURNS integer
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "TimeZone" TO 'UTC'
    AS $$
DECLARE
  old public.items_properties;
  has_options constant boolean := new_type IN ('select', 'multi_select');
  is_listed boolean;
  stranded integer;
BEGIN
  UPDATE public.items_properties SET archived_at = now() WHERE id = property AND archived_at IS NULL RETURNING * INTO old;
  IF NOT FOUND THEN
    RAISE no_data_found USING MESSAGE = 'found no such property: it is missing, archived, or not yours';
  END IF;
  is_listed := old.type IN ('select', 'multi_select');
  INSERT INTO public.items_properties (id, scope_id, name, type, sort_key)
  VALUES (new_id, old.scope_id, old.name, new_type, old.sort_key);

  INSERT INTO public.items_options (property_id, id, label, sort_key, archived_at)
  SELECT new_id, id, label, sort_key, archived_at FROM public.items_options WHERE property_id = property AND has_options
  UNION ALL
  SELECT new_id, md5(label)::uuid, label, 'V' || lpad((row_number() OVER (ORDER BY label))::text, 9, '0') || 'V', NULL
  FROM (
    SELECT DISTINCT to_jsonb(cell) ->> (type || '_value') FROM public.items_values cell WHERE property_id = property
  ) used (label) WHERE has_options AND label IS NOT NULL;

  WITH cells AS (
    SELECT row_id, option_id, coalesce(label, to_jsonb(cell) ->> (type || '_value')) AS value, choice.sort_key
    FROM public.items_values cell LEFT JOIN public.items_options choice ON (choice.property_id, id) = (cell.property_id, option_id)
    WHERE cell.property_id = property
  ), merged AS MATERIALIZED (
    SELECT row_id, (array_agg(option_id ORDER BY sort_key))[1] AS option_id, count(*) AS options,
      public.items_convert(string_agg(value, ', ' ORDER BY sort_key), new_type) AS value
    FROM cells WHERE value IS NOT NULL
    GROUP BY row_id, CASE WHEN new_type = 'multi_select' THEN option_id END
  ), chosen AS (
    SELECT row_id, value, options, CASE WHEN is_listed THEN option_id ELSE md5(value)::uuid END AS option_id FROM merged
  ), migrated AS (
    INSERT INTO public.items_values (
      row_id, property_id, slot, type, text_value, number_value, boolean_value, date_value, timestamp_value, option_id)
    SELECT row_id, new_id,
      CASE WHEN new_type = 'multi_select' THEN option_id ELSE '00000000-0000-0000-0000-000000000000' END, new_type,
      CASE WHEN new_type = 'text' THEN value END, CASE WHEN new_type = 'number' THEN value::numeric END,
      CASE WHEN new_type = 'boolean' THEN value::boolean END, CASE WHEN new_type = 'date' THEN value::date END,
      CASE WHEN new_type = 'timestamp' THEN value::timestamptz END, CASE WHEN has_options THEN option_id END
    FROM chosen WHERE value IS NOT NULL)
  SELECT count(*) INTO stranded FROM chosen WHERE value IS NULL OR (new_type = 'select' AND options > 1);
  RETURN stranded;
END $$;


ALTER FUNCTION public.items_retype(property uuid, new_id uuid, new_type public.items_property_type) OWNER TO app;

--
-- Name: items_set_value(uuid, uuid, public.items_property_type, text, numeric, boolean, date, timestamp with time zone, uuid); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_set_value(row_id uuid, property_id uuid, type public.items_property_type, text_value text DEFAULT NULL::text, number_value numeric DEFAULT NULL::numeric, boolean_value boolean DEFAULT NULL::boolean, date_value date DEFAULT NULL::date, timestamp_value timestamp with time zone DEFAULT NULL::timestamp with time zone, option_id uuid DEFAULT NULL::uuid) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 INSERT INTO public.items_values (row_id, property_id, slot, type, text_value, number_value, boolean_value, date_value, timestamp_value, option_id)
   VALUES (items_set_value.row_id, items_set_value.property_id, '00000000-0000-0000-0000-000000000000'::uuid, items_set_value.type, items_set_value.text_value, items_set_value.number_value, items_set_value.boolean_value, items_set_value.date_value, items_set_value.timestamp_value, items_set_value.option_id) ON CONFLICT(row_id, property_id, slot) DO UPDATE SET type = items_set_value.type, text_value = items_set_value.text_value, number_value = items_set_value.number_value, boolean_value = items_set_value.boolean_value, date_value = items_set_value.date_value, timestamp_value = items_set_value.timestamp_value, option_id = items_set_value.option_id;
END;


ALTER FUNCTION public.items_set_value(row_id uuid, property_id uuid, type public.items_property_type, text_value text, number_value numeric, boolean_value boolean, date_value date, timestamp_value timestamp with time zone, option_id uuid) OWNER TO app;

--
-- Name: items_values_of(uuid[]); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.items_values_of(properties uuid[]) RETURNS SETOF public.items_values
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT cell.*::public.items_values AS cell
    FROM public.items_values cell
   WHERE ((cell.property_id = ANY (items_values_of.properties)) AND ((cell.text_value IS NOT NULL) OR (cell.number_value IS NOT NULL) OR (cell.boolean_value IS NOT NULL) OR (cell.date_value IS NOT NULL) OR (cell.timestamp_value IS NOT NULL) OR (cell.option_id IS NOT NULL)));
END;


ALTER FUNCTION public.items_values_of(properties uuid[]) OWNER TO app;

--
-- Name: log_call(integer, text); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.log_call(contact integer, number text) RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE total int;
BEGIN UPDATE contacts SET calls = calls + 1 WHERE id = contact AND phone = number RETURNING calls INTO total; RETURN total; END $$;


ALTER FUNCTION public.log_call(contact integer, number text) OWNER TO app;

--
-- Name: move_item(uuid, uuid); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.move_item(item uuid, new_parent uuid) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 UPDATE public.items SET parent = move_item.new_parent
   WHERE (items.id = move_item.item);
END;


ALTER FUNCTION public.move_item(item uuid, new_parent uuid) OWNER TO app;

--
-- Name: contacts; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.contacts (
    id integer NOT NULL,
    agent text NOT NULL,
    phone text,
    calls integer DEFAULT 0 NOT NULL
);


ALTER TABLE public.contacts OWNER TO app;

--
-- Name: my_contacts(); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.my_contacts() RETURNS SETOF public.contacts
    LANGUAGE sql STABLE
    AS $$SELECT * FROM contacts$$;


ALTER FUNCTION public.my_contacts() OWNER TO app;

--
-- Name: my_items(); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.my_items() RETURNS SETOF public.items
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT item.*::public.items AS item
    FROM public.items item;
END;


ALTER FUNCTION public.my_items() OWNER TO app;

--
-- Name: memos; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.memos (
    id integer NOT NULL,
    body text NOT NULL
);


ALTER TABLE public.memos OWNER TO app;

--
-- Name: my_memos(); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.my_memos() RETURNS SETOF public.memos
    LANGUAGE sql STABLE
    AS $$SELECT * FROM memos$$;


ALTER FUNCTION public.my_memos() OWNER TO app;

--
-- Name: my_stock(); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.my_stock() RETURNS SETOF public.stock
    LANGUAGE sql STABLE
    AS $$SELECT * FROM stock$$;


ALTER FUNCTION public.my_stock() OWNER TO app;

--
-- Name: new_project(uuid, uuid, text); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.new_project(source uuid, id uuid, name text) RETURNS uuid
    LANGUAGE sql
    RETURN ship.fork('public.projects'::regclass, source, (jsonb_build_object('id', id) || jsonb_build_object('name', name)), ARRAY[]::regclass[]);


ALTER FUNCTION public.new_project(source uuid, id uuid, name text) OWNER TO app;

--
-- Name: new_project_rows(uuid[], text[], text[], uuid[], uuid[], uuid[], text[], text[], public.stage[], text[], uuid[], uuid[], text[], public.items_property_type[], text[], uuid[], uuid[], text[], text[], uuid[], uuid[], uuid[], public.items_property_type[], text[], numeric[], boolean[], date[], timestamp with time zone[], uuid[]); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.new_project_rows(t0_id uuid[], t0_crew text[], t0_name text[], t1_id uuid[], t1_project uuid[], t1_parent uuid[], t1_place text[], t1_title text[], t1_stage public.stage[], t1_notes text[], t2_id uuid[], t2_scope_id uuid[], t2_name text[], t2_type public.items_property_type[], t2_sort_key text[], t3_property_id uuid[], t3_id uuid[], t3_label text[], t3_sort_key text[], t4_row_id uuid[], t4_property_id uuid[], t4_slot uuid[], t4_type public.items_property_type[], t4_text_value text[], t4_number_value numeric[], t4_boolean_value boolean[], t4_date_value date[], t4_timestamp_value timestamp with time zone[], t4_option_id uuid[]) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 INSERT INTO public.projects (id, crew, name)  SELECT given.id,
             given.crew,
             given.name
            FROM UNNEST(new_project_rows.t0_id, new_project_rows.t0_crew, new_project_rows.t0_name) given(id, crew, name);
 INSERT INTO public.items (id, project, parent, place, title, stage, notes)  SELECT given.id,
             given.project,
             given.parent,
             given.place,
             given.title,
             given.stage,
             given.notes
            FROM UNNEST(new_project_rows.t1_id, new_project_rows.t1_project, new_project_rows.t1_parent, new_project_rows.t1_place, new_project_rows.t1_title, new_project_rows.t1_stage, new_project_rows.t1_notes) given(id, project, parent, place, title, stage, notes);
 INSERT INTO public.items_properties (id, scope_id, name, type, sort_key)  SELECT given.id,
             given.scope_id,
             given.name,
             given.type,
             given.sort_key
            FROM UNNEST(new_project_rows.t2_id, new_project_rows.t2_scope_id, new_project_rows.t2_name, new_project_rows.t2_type, new_project_rows.t2_sort_key) given(id, scope_id, name, type, sort_key);
 INSERT INTO public.items_options (property_id, id, label, sort_key)  SELECT given.property_id,
             given.id,
             given.label,
             given.sort_key
            FROM UNNEST(new_project_rows.t3_property_id, new_project_rows.t3_id, new_project_rows.t3_label, new_project_rows.t3_sort_key) given(property_id, id, label, sort_key) ON CONFLICT(property_id, id) DO NOTHING;
 INSERT INTO public.items_values (row_id, property_id, slot, type, text_value, number_value, boolean_value, date_value, timestamp_value, option_id)  SELECT given.row_id,
             given.property_id,
             given.slot,
             given.type,
             given.text_value,
             given.number_value,
             given.boolean_value,
             given.date_value,
             given.timestamp_value,
             given.option_id
            FROM UNNEST(new_project_rows.t4_row_id, new_project_rows.t4_property_id, new_project_rows.t4_slot, new_project_rows.t4_type, new_project_rows.t4_text_value, new_project_rows.t4_number_value, new_project_rows.t4_boolean_value, new_project_rows.t4_date_value, new_project_rows.t4_timestamp_value, new_project_rows.t4_option_id) given(row_id, property_id, slot, type, text_value, number_value, boolean_value, date_value, timestamp_value, option_id) ON CONFLICT(row_id, property_id, slot) DO NOTHING;
END;


ALTER FUNCTION public.new_project_rows(t0_id uuid[], t0_crew text[], t0_name text[], t1_id uuid[], t1_project uuid[], t1_parent uuid[], t1_place text[], t1_title text[], t1_stage public.stage[], t1_notes text[], t2_id uuid[], t2_scope_id uuid[], t2_name text[], t2_type public.items_property_type[], t2_sort_key text[], t3_property_id uuid[], t3_id uuid[], t3_label text[], t3_sort_key text[], t4_row_id uuid[], t4_property_id uuid[], t4_slot uuid[], t4_type public.items_property_type[], t4_text_value text[], t4_number_value numeric[], t4_boolean_value boolean[], t4_date_value date[], t4_timestamp_value timestamp with time zone[], t4_option_id uuid[]) OWNER TO app;

--
-- Name: purge_contact(integer); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.purge_contact(contact integer) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 DELETE FROM public.contacts
   WHERE (contacts.id = purge_contact.contact);
END;


ALTER FUNCTION public.purge_contact(contact integer) OWNER TO app;

--
-- Name: rename_item(uuid, text); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.rename_item(item uuid, new_title text) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 UPDATE public.items SET title = rename_item.new_title
   WHERE (items.id = rename_item.item);
END;


ALTER FUNCTION public.rename_item(item uuid, new_title text) OWNER TO app;

--
-- Name: restock(text, integer); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.restock(part text, amount integer) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 UPDATE public.stock SET on_hand = (stock.on_hand + restock.amount)
   WHERE (stock.id = restock.part);
END;


ALTER FUNCTION public.restock(part text, amount integer) OWNER TO app;

--
-- Name: stamp(); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.stamp() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN NEW.created_at = now(); RETURN NEW; END $$;


ALTER FUNCTION public.stamp() OWNER TO app;

--
-- Name: unlog_call(integer, text); Type: FUNCTION; Schema: public; Owner: app
--

CREATE FUNCTION public.unlog_call(contact integer, number text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN UPDATE contacts SET calls = calls - 1 WHERE id = contact AND phone = number; END $$;


ALTER FUNCTION public.unlog_call(contact integer, number text) OWNER TO app;

--
-- Name: crews; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.crews (
    id text NOT NULL
);


ALTER TABLE public.crews OWNER TO app;

--
-- Name: items_notes_lags; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.items_notes_lags (
    row_id uuid NOT NULL,
    rev integer NOT NULL,
    author text,
    role text NOT NULL,
    since timestamp with time zone NOT NULL,
    failed_at timestamp with time zone
);


ALTER TABLE public.items_notes_lags OWNER TO app;

--
-- Name: TABLE items_notes_lags; Type: COMMENT; Schema: public; Owner: app
--

COMMENT ON TABLE public.items_notes_lags IS 'Made by ship.collab: the rows whose column lacks their latest edits';


--
-- Name: members; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.members (
    crew text NOT NULL,
    person text NOT NULL
);


ALTER TABLE public.members OWNER TO app;

--
-- Name: samples_all; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.samples_all (
    id integer NOT NULL,
    flag boolean,
    big bigint,
    single real,
    wide double precision,
    exact numeric,
    day date,
    clock time without time zone,
    local timestamp without time zone,
    span interval,
    bytes bytea,
    doc jsonb,
    grid integer[]
);


ALTER TABLE public.samples_all OWNER TO app;

--
-- Name: ship_crews_memberships; Type: VIEW; Schema: public; Owner: app
--

CREATE VIEW public.ship_crews_memberships WITH (security_barrier='true') AS
 SELECT members.crew AS id
   FROM public.members
  WHERE (members.person = ship.user_id());


ALTER TABLE public.ship_crews_memberships OWNER TO app;

--
-- Name: VIEW ship_crews_memberships; Type: COMMENT; Schema: public; Owner: app
--

COMMENT ON VIEW public.ship_crews_memberships IS 'Made by ship.sync: what the caller is a member of';


--
-- Name: staff; Type: TABLE; Schema: public; Owner: app
--

CREATE TABLE public.staff (
    person text NOT NULL,
    is_active boolean NOT NULL,
    password_hash text
);


ALTER TABLE public.staff OWNER TO app;

--
-- Name: samples_all; Type: TABLE ATTACH; Schema: public; Owner: app
--

ALTER TABLE ONLY public.samples ATTACH PARTITION public.samples_all FOR VALUES WITH (modulus 1, remainder 0);


--
-- Data for Name: contacts; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.contacts (id, agent, phone, calls) FROM stdin;
1	ana	555-0199	1
3	ana	555-0103	2
\.


--
-- Data for Name: crews; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.crews (id) FROM stdin;
north
south
\.


--
-- Data for Name: items; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.items (id, project, parent, place, title, stage, notes, created_at, trashed_at) FROM stdin;
63d721d2-4d2d-de77-6e05-e4b8c47f08a3	611bfc3f-a70a-65e5-a2b5-e40de0f2a153	\N	m	Weld gate	open		2027-01-02 17:23:30.302508+00	\N
3a393f7a-37db-f89c-e378-54b31d7c6908	a3f7b417-5eb3-c1da-2f47-7685808422a5	\N	m	Seal roof	open		2027-01-02 17:23:30.302508+00	2027-01-02 17:23:30.318583+00
2feaaf89-c217-70ea-5c21-196bc33848dd	a3f7b417-5eb3-c1da-2f47-7685808422a5	\N	m	Hang oak door	open	Oak. Three hinges 😀	2027-01-02 17:23:30.302508+00	\N
42f3c93a-0b1c-a287-d545-6f3fc3200366	a3f7b417-5eb3-c1da-2f47-7685808422a5	2feaaf89-c217-70ea-5c21-196bc33848dd	m	Fit latch	open	Brass. Sent.	2027-01-02 17:23:30.302508+00	\N
\.


--
-- Data for Name: items_notes_edits; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.items_notes_edits (row_id, rev, is_whole, id, op, folded_at, length, author, at) FROM stdin;
2feaaf89-c217-70ea-5c21-196bc33848dd	1	f	1e081286-295d-43a5-bd6e-00792d3eb27e	["Oak."]	\N	4	\N	2027-01-02 17:23:30.306136+00
42f3c93a-0b1c-a287-d545-6f3fc3200366	1	f	9704d890-a555-4208-8345-a64b6db278fe	["Brass."]	\N	6	\N	2027-01-02 17:23:30.312419+00
2feaaf89-c217-70ea-5c21-196bc33848dd	2	f	990b555b6ce5e0ee-1	[4," Secret. Three hinges 😀"]	\N	27	ben	2027-01-02 17:23:32.526301+00
2feaaf89-c217-70ea-5c21-196bc33848dd	3	f	990b555b6ce5e0ee-3	[4,-8]	\N	19	ben	2027-01-02 17:23:32.592536+00
2feaaf89-c217-70ea-5c21-196bc33848dd	4	f	990b555b6ce5e0ee-5	[[3,{"bold":true}]]	\N	19	ben	2027-01-02 17:23:32.615834+00
42f3c93a-0b1c-a287-d545-6f3fc3200366	2	f	b5d417ab6a2c1328-1	[6," Sent."]	\N	12	ana	2027-01-02 17:23:38.045272+00
42f3c93a-0b1c-a287-d545-6f3fc3200366	3	f	b5d417ab6a2c1328-3	[12," Unanswered."]	\N	24	ana	2027-01-02 17:24:18.369519+00
\.


--
-- Data for Name: items_notes_lags; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.items_notes_lags (row_id, rev, author, role, since, failed_at) FROM stdin;
42f3c93a-0b1c-a287-d545-6f3fc3200366	2	ana	ship_user	2027-01-02 17:24:18.369496+00	\N
\.


--
-- Data for Name: items_options; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.items_options (property_id, id, label, sort_key, archived_at) FROM stdin;
\.


--
-- Data for Name: items_properties; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.items_properties (id, scope_id, name, type, sort_key, archived_at) FROM stdin;
73cdddd7-730a-bfc1-3a55-efb9f5685a3b	a3f7b417-5eb3-c1da-2f47-7685808422a5	Hours	number	m	\N
\.


--
-- Data for Name: items_values; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.items_values (row_id, property_id, slot, type, text_value, number_value, boolean_value, date_value, timestamp_value, option_id) FROM stdin;
2feaaf89-c217-70ea-5c21-196bc33848dd	73cdddd7-730a-bfc1-3a55-efb9f5685a3b	00000000-0000-0000-0000-000000000000	number	\N	1.5	\N	\N	\N	\N
\.


--
-- Data for Name: members; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.members (crew, person) FROM stdin;
north	ana
north	ben
south	cy
\.


--
-- Data for Name: memos; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.memos (id, body) FROM stdin;
1	For staff
\.


--
-- Data for Name: projects; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.projects (id, crew, name, link) FROM stdin;
a3f7b417-5eb3-c1da-2f47-7685808422a5	north	Harbor	2a304a13-4845-6ccd-2234-cd71a81bd338
611bfc3f-a70a-65e5-a2b5-e40de0f2a153	south	Quarry	88e41427-7ae1-48ad-a47f-cc92725d3bd3
\.


--
-- Data for Name: samples_all; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.samples_all (id, flag, big, single, wide, exact, day, clock, local, span, bytes, doc, grid) FROM stdin;
1	t	9007199254740993	1.5	0.1	1.50	2020-02-29	12:30:00	2020-02-29 12:30:00	1 day	\\x00ff	{"é": [1]}	{{1,2},{3,NULL}}
\.


--
-- Data for Name: staff; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.staff (person, is_active, password_hash) FROM stdin;
ana	t	a hash
\.


--
-- Data for Name: stock; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.stock (id, crew, on_hand, shelf) FROM stdin;
hinges	north	15	A
screws	north	107	B
pins	north	1	D
\.


--
-- Data for Name: captures; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.captures (relation, shape) FROM stdin;
public.staff	1
public.memos	2
public.crews	3
public.members	4
public.projects	5
public.items	6
public.stock	7
public.contacts	8
public.samples	9
public.items_notes_edits	10
public.items_properties	11
public.items_options	12
public.items_values	13
\.


--
-- Data for Name: clients; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.clients (user_id, client, settled, held_bytes, recent) FROM stdin;
ben	48c793909debdbfe520f4787df4657ed	4	0	\\x8786b2bad8c2920b238184b9733b97e5
ana	old client	3	285	\\x0c455ee0bce0241fb67a1259
ana	f8a5ef501b0f6f9709d7c2f925cc5ff4	3	0	\\xaff9714ce69fcae9fe277d0f
\.


--
-- Data for Name: functions; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.functions (purpose, name, schema, arguments, search_path, options) FROM stdin;
live	items_notes_edits_of	public	uuid	{pg_catalog}	{"include": []}
live	items_notes_edits_since	public	uuid, integer	{pg_catalog}	{"include": []}
live	items_notes_room	public	uuid	{pg_catalog}	{"state": ["public", "items_notes_cursor"], "include": []}
live	items_properties_in	public	uuid	{pg_catalog}	{"include": ["items_options"]}
live	items_values_of	public	uuid[]	{pg_catalog}	{"include": []}
mutation	items_add_property	public	uuid, uuid, text, public.items_property_type, text	{pg_catalog}	{"kind": null, "proved": "accepted", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	items_add_option	public	uuid, uuid, text, text	{pg_catalog}	{"kind": null, "proved": "accepted", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	items_set_value	public	uuid, uuid, public.items_property_type, text, numeric, boolean, date, timestamp with time zone, uuid	{pg_catalog}	{"kind": null, "proved": "accepted", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	items_choose	public	uuid, uuid, uuid[], uuid[]	{pg_catalog}	{"kind": null, "proved": "accepted", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	items_retype	public	uuid, uuid, public.items_property_type	{pg_catalog}	{"kind": "server", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	new_project	public	uuid, uuid, text	{pg_catalog}	{"kind": "server", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	new_project_rows	public	uuid[], text[], text[], uuid[], uuid[], uuid[], text[], text[], public.stage[], text[], uuid[], uuid[], text[], public.items_property_type[], text[], uuid[], uuid[], text[], text[], uuid[], uuid[], uuid[], public.items_property_type[], text[], numeric[], boolean[], date[], timestamp with time zone[], uuid[]	{pg_catalog}	{"kind": null, "proved": "request", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
live	my_items	public		{public}	{"include": ["items_notes_edits"]}
live	my_stock	public		{public}	{"include": []}
live	my_memos	public		{public}	{"include": []}
live	my_contacts	public		{public}	{"include": []}
live	all_samples	public		{public}	{"include": []}
live	board	public	uuid	{public}	{"state": ["public", "pointer"], "include": []}
query	count_items	public		{public}	{}
mutation	add_item	public	uuid, uuid, text	{public}	{"kind": null, "proved": "accepted", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	move_item	public	uuid, uuid	{public}	{"kind": null, "proved": "request", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	drop_part	public	text	{public}	{"kind": null, "proved": "accepted", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	restock	public	text, integer	{public}	{"kind": null, "proved": "accepted", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	rename_item	public	uuid, text	{public}	{"kind": null, "proved": "accepted", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": ["v1-000000000000000000000001"]}
mutation	purge_contact	public	integer	{public}	{"kind": null, "proved": "accepted", "purges": true, "undo_by": null, "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
mutation	unlog_call	public	integer, text	{public}	{"kind": "server", "purges": false, "undo_by": null, "queues_offline": null, "is_undo_derived": false, "supports_queued": []}
mutation	log_call	public	integer, text	{public}	{"kind": "server", "purges": false, "undo_by": "unlog_call", "queues_offline": null, "is_undo_derived": null, "supports_queued": []}
migrate	from_dozens	public	text, jsonb	{public}	{"to": {"": "v1-450fdb553d5cb06d09b4f051"}, "from": {"v1-000000000000000000000002": "v1-000000000000000000000002-accepted"}, "mutation": "restock"}
\.


--
-- Data for Name: hierarchies; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.hierarchies (relation, parent, sort, scope) FROM stdin;
public.items	parent	place	project
\.


--
-- Data for Name: synced; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.synced (relation, columns, writable, server_fills, soft_delete) FROM stdin;
public.memos	{id,body}	{}	\N	\N
public.crews	{id}	{}	\N	\N
public.projects	{id,crew,name,link}	{}	\N	\N
public.items	{id,project,parent,place,title,stage,notes,created_at,trashed_at}	{title}	{created_at}	trashed_at
public.stock	{id,crew,on_hand,shelf}	{shelf}	\N	\N
public.contacts	{id,agent,phone,calls}	{phone}	\N	\N
public.samples	{id,flag,big,single,wide,exact,day,clock,local,span,bytes,doc,grid}	{}	\N	\N
public.items_notes_edits	{row_id,rev,is_whole,id,op,folded_at}	{}	\N	folded_at
public.items_properties	{id,scope_id,name,type,sort_key,archived_at}	{name,sort_key,archived_at}	{}	archived_at
public.items_options	{property_id,id,label,sort_key,archived_at}	{label,sort_key,archived_at}	\N	archived_at
public.items_values	{row_id,property_id,slot,type,text_value,number_value,boolean_value,date_value,timestamp_value,option_id}	{}	\N	\N
\.


--
-- Data for Name: historied; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.historied (relation, since, allow) FROM stdin;
public.items	2027-01-02 17:23:29.687976+00	\N
public.contacts	2027-01-02 17:23:29.718067+00	\N
public.samples	2027-01-02 17:23:29.725917+00	\N
\.


--
-- Data for Name: holds; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.holds (name, relation, since) FROM stdin;
Acme v. Harbor	public.stock	2027-01-02 17:23:30.342986+00
\.


--
-- Data for Name: horizons; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.horizons (relation, at) FROM stdin;
public.memos	2027-01-02 17:23:30.342733+00
\.


--
-- Data for Name: keys; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.keys (role, user_id, key, digest, result, is_erased, at) FROM stdin;
ship_user	ana	\\xb4af39d5b65a14849e885a9d65f0efe4f4e689989689c28c16cfcb3a6e78db5a	\\xa75098c65adc39dedb3c82a0280c81472adf35038b711f66a4dd71f85b73cf44	\N	f	2027-01-02 17:23:30.991341+00
ship_user	ana	\\x9e84869d369b2a5336f6aa599b6e91116cc3d761827ef5f4b90841b8848ec35e	\\x155f51bb28059cc963b92470d9c72aabdf4cfc9d2976e23a7e90870cbdcb2d99	\N	f	2027-01-02 17:23:31.056281+00
ship_user	ana	\\xd90ee9ccf6bea1d2942a7b21319338198dec2a746f8a0d0771621f00da2e0864	\\x4b938137abce918295ab5024ab4fa2ed72fb0c5f84e5c3a5c486c4b73b0fc355	\N	f	2027-01-02 17:23:31.083391+00
ship_user	ana	\\xbada5a68b59c7d7a6acee3d12401b085d4f4e451fd0a544989e09b5ec4806889	\\xf4a5307a765e8f2a08e959ea2df5a5157134512353ba7b23ffdca4f7d6517db3	\N	f	2027-01-02 17:23:31.107523+00
ship_user	ana	\\x5d4391f62a35045ae3bfd5de07cf26b861037175e9a415957c521f26d3fd2401	\\xb6da99e1d685bbe9b74543f4345deb94779f19f9ffa1e981cc8d2bb03bfe841e	\N	f	2027-01-02 17:23:31.138387+00
ship_user	ana	\\x7edb360f06acaef2cc80dba16cf563f199d347db4443da04da0c8173e3f9e4ed	\\x10ecb82f3a7df9356fe8db327d96c78e65ff01904562b4b01abee9bcab7b916e	\N	t	2027-01-02 17:23:31.125716+00
ship_user	ana	\\x8898e2a8552492475c01aa61898fe4cacf5f9e50f9a35cb3bbeeffdf32b07bf6	\\x75e28c3ba4cbe107e134e5322c8a36df7e305f5434ed5b16985b4b0b8c83a223	1	f	2027-01-02 17:23:31.175176+00
\.


--
-- Data for Name: log; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.log (id, xid, at, facts) FROM stdin;
1	12884902645	2027-01-02 17:23:28.766762+00	\\x0104
2	12884902646	2027-01-02 17:23:28.821613+00	\\x0104
3	12884902647	2027-01-02 17:23:28.86523+00	\\x0104
4	12884902648	2027-01-02 17:23:28.90848+00	\\x0104
5	12884902649	2027-01-02 17:23:28.933199+00	\\x0104
6	12884902650	2027-01-02 17:23:28.945597+00	\\x0104
7	12884902651	2027-01-02 17:23:28.960144+00	\\x0104
8	12884902652	2027-01-02 17:23:28.965912+00	\\x0104
9	12884902653	2027-01-02 17:23:28.983439+00	\\x0104
10	12884902654	2027-01-02 17:23:29.211282+00	\\x01040404040404040404
11	12884902655	2027-01-02 17:23:29.670344+00	\\x010404040404040404040404040404040404040404
12	12884902656	2027-01-02 17:23:29.686141+00	\\x0104
13	12884902657	2027-01-02 17:23:29.733241+00	\\x01040404
14	12884902658	2027-01-02 17:23:30.012204+00	\\x010404040404
15	12884902661	2027-01-02 17:23:30.027424+00	\\x0104
16	12884902662	2027-01-02 17:23:30.031463+00	\\x0104
17	12884902663	2027-01-02 17:23:30.0328+00	\\x0104
18	12884902664	2027-01-02 17:23:30.039592+00	\\x0104
19	12884902665	2027-01-02 17:23:30.041038+00	\\x0104
20	12884902666	2027-01-02 17:23:30.047571+00	\\x0104
21	12884902667	2027-01-02 17:23:30.049021+00	\\x0104
22	12884902668	2027-01-02 17:23:30.08396+00	\\x0104
23	12884902669	2027-01-02 17:23:30.106429+00	\\x0104040404
24	12884902670	2027-01-02 17:23:30.141612+00	\\x010404
25	12884902671	2027-01-02 17:23:30.151636+00	\\x0104
26	12884902672	2027-01-02 17:23:30.159581+00	\\x0104
27	12884902673	2027-01-02 17:23:30.160905+00	\\x0104
28	12884902674	2027-01-02 17:23:30.167472+00	\\x0104
29	12884902675	2027-01-02 17:23:30.16877+00	\\x0104
30	12884902676	2027-01-02 17:23:30.171677+00	\\x0104
31	12884902677	2027-01-02 17:23:30.175246+00	\\x0104
32	12884902678	2027-01-02 17:23:30.179166+00	\\x0104
33	12884902679	2027-01-02 17:23:30.22567+00	\\x0104040404
34	12884902680	2027-01-02 17:23:30.244925+00	\\x0104
35	12884902681	2027-01-02 17:23:30.262092+00	\\x010404
36	12884902682	2027-01-02 17:23:30.270124+00	\\x0104
37	12884902683	2027-01-02 17:23:30.275849+00	\\x0104
38	12884902684	2027-01-02 17:23:30.287864+00	\\x0104
39	12884902685	2027-01-02 17:23:30.296765+00	\\x010006f4830100010107056e6f7274680006f483010002010705736f757468
40	12884902686	2027-01-02 17:23:30.298552+00	\\x010008fb830100010207056e6f7274680703616e610008fb830100020207056e6f727468070362656e0008fb83010003020705736f75746807026379
41	12884902687	2027-01-02 17:23:30.299787+00	\\x01000a87840100010408a3f7b4175eb3c1da2f477685808422a507056e6f7274680706486172626f72082a304a1348456ccd2234cd71a81bd338000a87840100020408611bfc3fa70a65e5a2b5e40de0f2a1530705736f75746807065175617272790888e414277ae148ada47fcc92725d3bd3
42	12884902688	2027-01-02 17:23:30.313199+00	\\x010700036170700000000c968401000109082feaaf89c21770ea5c21196bc33848dd08a3f7b4175eb3c1da2f477685808422a50007016d070948616e6720646f6f7207046f70656e07044f616b2e0cd898888b89c683030000148c8501000106082feaaf89c21770ea5c21196bc33848dd02020100072431653038313238362d323935642d343361352d626436652d30303739326433656232376507085b224f616b2e225d00000c9684010002090842f3c93a0b1ca287d5456f3fc320036608a3f7b4175eb3c1da2f477685808422a5082feaaf89c21770ea5c21196bc33848dd07016d0709466974206c6174636807046f70656e070642726173732e0cd898888b89c683030000148c85010002060842f3c93a0b1ca287d5456f3fc320036602020100072439373034643839302d613535352d343230382d383334352d613634623664623237386665070a5b2242726173732e225d00000c968401000309083a393f7a37dbf89ce37854b31d7c690808a3f7b4175eb3c1da2f477685808422a50007016d07095365616c20726f6f6607046f70656e07000cd898888b89c6830300000c9684010004090863d721d24d2dde776e05e4b8c47f08a308611bfc3fa70a65e5a2b5e40de0f2a1530007016d070957656c64206761746507046f70656e07000cd898888b89c6830300
43	12884902689	2027-01-02 17:23:30.319675+00	\\x010700036170700000010c9684010003968401000509083a393f7a37dbf89ce37854b31d7c690808a3f7b4175eb3c1da2f477685808422a50007016d07095365616c20726f6f6607046f70656e07000cd898888b89c683030cee938a8b89c68303010800
44	12884902690	2027-01-02 17:23:30.321086+00	\\x01000eac8401000104070668696e67657307056e6f727468020a070141000eac8401000204070673637265777307056e6f72746802c801070142000eac840100030407056e61696c7307056e6f7274680212070143000eac8401000404070470696e7307056e6f7274680200070144
45	12884902691	2027-01-02 17:23:30.322261+00	\\x010700036170700000080010b8840100010402020703616e610002000100010201023348a9be1ed3dadc1a77d00ebf413db95bbc34c563862e2a0a335c5867fc11cab6ee54887d113ab91af996de45f02d40f6cbf25c080010b8840100020402040703616e610002000100010201063324c34ff00b6b848f27b6cd0f6f567a66376eafc51e17c56c95159fae7e70fc42e4da13d9183a676b043c3384405be08fbda6db080010b8840100030402060703616e61000200010001020104331267a54bb52806f278c764ddcc9b6db7714deb07c456d8e2ad44202329c56299933aeecbecae54cdc1d1fb49f0db20e3a315d5
46	12884902692	2027-01-02 17:23:30.331692+00	\\x010002cc84010001030703616e6101010706612068617368
48	12884902694	2027-01-02 17:23:30.333671+00	\\x010016c585010001060873cdddd7730abfc13a55efb9f5685a3b08a3f7b4175eb3c1da2f477685808422a50705486f75727307066e756d62657207016d00
49	12884902695	2027-01-02 17:23:30.341909+00	\\x010312
50	12884902696	2027-01-02 17:23:30.342732+00	\\x0107000361707000000112c584010001c5840100020d02020101038280808080808020040000c03f059a9999999999b93f0604312e35300988730a8088aca3cf020b8088d8999cada10207035031440d0200ff070b7b22c3a9223a205b315d7d0e020e02020202040e020206000c0100020003000400050006000700080009000a000b000c00
47	12884902693	2027-01-02 17:23:30.332593+00	\\x0109
51	12884902701	2027-01-02 17:23:31.051403+00	\\x01070009736869705f757365720103616e61010120623461663339643562363561313438343965383835613964363566306566653407726573746f636b00070100000102000000010eac84010001ac8401000504070668696e67657307056e6f727468021e0701410102020a070201000503616e610007726573746f636b00
52	12884902702	2027-01-02 17:23:31.081369+00	\\x01070009736869705f757365720103616e6101012039653834383639643336396232613533333666366161353939623665393131310b72656e616d655f6974656d00070100010400000000010c9684010001968401000609082feaaf89c21770ea5c21196bc33848dd08a3f7b4175eb3c1da2f477685808422a50007016d070d48616e67206f616b20646f6f7207046f70656e07044f616b2e0cd898888b89c68303000104070948616e6720646f6f72070201000503616e61000b72656e616d655f6974656d00
53	12884902703	2027-01-02 17:23:31.102956+00	\\x01070009736869705f757365720103616e6101012064393065653963636636626561316432393432613762323133313933333831390964726f705f70617274000701000000000000020eac840100030407056e61696c7307056e6f7274680212070143070201000503616e61000964726f705f7061727400
54	12884902704	2027-01-02 17:23:31.12285+00	\\x01070009736869705f757365720103616e6101012062616461356136386235396337643761366163656533643132343031623038351570617463683a7075626c69632e636f6e746163747300070100010200000000080110b884010001b8840100040402020703616e6100020001020002010102010233c2b9b5719a4b3d24a5a7328b4b0253372da775177e656bf8be7c5933904a4ae92bd23c90b1922ef83e0b0cfe0f51d00113eded00010201023341a2a2ec509884580c315abccd9586f3b7daf95f53507c43ac0b5192299f4207638687489aacb180fa6066b4c497cf56a5f3ec070201000503616e61001570617463683a7075626c69632e636f6e746163747300
55	12884902705	2027-01-02 17:23:31.136186+00	\\x01070009736869705f757365720103616e610101203765646233363066303661636165663263633830646261313663663536336631086c6f675f63616c6c0007010001030001030000080110b884010004b8840100050402020703616e6100020201030200010001020102339858f93592090fc513040dcc88fe63a202b3ccf3e852ef6ec86b591705f17a880a6dec23137982e6818ff4ed1e2227cfe19aa70807020101010201026df02d4d0190b37af1a2de3ce7cd8dab2ee76a3de7bbdc640436381d3689eeeb8c3a28a9e0c7700aa48bb8d6aa9a1e3a7cd845a2cf9ba31c85e701f1c9d602c299947c3c4e455b7c9d72b5775168b8a9392ae7de7095fcee3ee671621f70ab0a343391fdf42dddad9842ea362a0e0503616e6100086c6f675f63616c6c00
56	12884902706	2027-01-02 17:23:31.142743+00	\\x01070009736869705f757365720103616e61010120356434333931663632613335303435616533626664356465303763663236623807726573746f636b00070100000102000000010eac84010002ac8401000604070673637265777307056e6f727468029811070142010202c801070201000503616e610007726573746f636b00
57	12884902707	2027-01-02 17:23:31.154757+00	\\x01070009736869705f757365720103616e61010120356434333931663632613335303435616533626664356465303763663236623807726573746f636b01070100000102000000010eac84010006ac8401000704070673637265777307056e6f72746802c8010701420102029811070201000503616e610009736869703a756e646f00
58	12884902708	2027-01-02 17:23:31.170809+00	\\x01070009736869705f757365720103616e61010114333037313834386261666134332e353230362e370d70757267655f636f6e74616374000701000000000000080210b8840100020402040703616e61000200010001020106331f1238a697f44cff7ecd4cb7618e6d01d52bac1b54b8bb216ff3117a010c6b1eefaaa9945ee6fabbcd8e198f9eb53b9311bff2070201010503616e61000d70757267655f636f6e7461637400
59	12884902709	2027-01-02 17:23:31.182724+00	\\x01070009736869705f757365720103616e610101203838393865326138353532343932343735633031616136313839386665346361086c6f675f63616c6c0007010001030001030000080110b884010003b8840100060402060703616e610002020103020001000102010433fe3a0c6ff55f9d7abecf71d5f65b75dcdfe4159c8f75d2343108fb00a3b6965b4fa58da79137c37929d5503c2b5a0b9d2e56fc0807020101010201046d414fd2a5af5a2f62927eb5ebb83b2fa30b2eedf934ade8ba754ae7e68d06f804bdb84dec3517512df34d82cb9ea3ddb307e6b45aeb3640461cd43ae4c09090005db114bdd5ce477e662b657d391ae018f69ec5e0cd761c9e524680db3f8178fffcefa5a0da739ca7184c810c9f0503616e6100086c6f675f63616c6c00
61	12884902712	2027-01-02 17:23:32.534327+00	\\x0100148c8501000306082feaaf89c21770ea5c21196bc33848dd020401000712393930623535356236636535653065652d3107205b342c22205365637265742e2054687265652068696e67657320f09f9880225d00050362656e012034386337393339303964656264626665353230663437383764663436353765640109736869703a7465787400
62	12884902714	2027-01-02 17:23:32.592904+00	\\x0100148c8501000406082feaaf89c21770ea5c21196bc33848dd020601000712393930623535356236636535653065652d3307065b342c2d385d00050362656e012034386337393339303964656264626665353230663437383764663436353765640209736869703a7465787400
63	12884902716	2027-01-02 17:23:32.616226+00	\\x0100148c8501000506082feaaf89c21770ea5c21196bc33848dd020801000712393930623535356236636535653065652d3507135b5b332c7b22626f6c64223a747275657d5d5d00050362656e012034386337393339303964656264626665353230663437383764663436353765640309736869703a7465787400
65	12884902719	2027-01-02 17:23:32.768691+00	\\x01070009736869705f75736572010362656e0101153765663464623063633565313136313537326238340f6974656d735f7365745f76616c7565000701000000000000001ae1850100010a082feaaf89c21770ea5c21196bc33848dd0873cdddd7730abfc13a55efb9f5685a3b080000000000000000000000000000000007066e756d626572000603312e350000000007020100050362656e01203438633739333930396465626462666535323066343738376466343635376564040f6974656d735f7365745f76616c756500
66	12884902721	2027-01-02 17:23:32.825396+00	\\x01070009736869705f757365720103616e6101010b6279206120636c69656e7407726573746f636b00070100000102000000010eac84010007ac8401000804070673637265777307056e6f72746802d601070142010202c801070201000503616e61010a6f6c6420636c69656e740107726573746f636b000503616e61010a6f6c6420636c69656e74020b72656e616d655f6974656d01000550303030320000
67	12884902723	2027-01-02 17:23:32.837202+00	\\x01070009736869705f757365720103616e610100086c6f675f63616c6c0007010001030001030000080110b884010006b8840100070402060703616e610002040103020201000102010433b9310b47705020920ff6e455790a980c5efcbfbbc6c3b590c1d4f1af47ca22b1753796f8a8c5fe5bafd265262d815acb142bc3070201010503616e61010a6f6c6420636c69656e7403086c6f675f63616c6c00
70	12884902728	2027-01-02 17:23:38.045624+00	\\x0100148c85010006060842f3c93a0b1ca287d5456f3fc3200366020401000712623564343137616236613263313332382d31070c5b362c222053656e742e225d000503616e61012066386135656635303162306636663937303964376332663932356363356666340109736869703a7465787400
68	12884902725	2027-01-02 17:23:33.839701+00	\\x01070009736869705f75736572010362656e010009736869703a746578740007010001060001060000010c9684010006968401000709082feaaf89c21770ea5c21196bc33848dd08a3f7b4175eb3c1da2f477685808422a50007016d070d48616e67206f616b20646f6f7207046f70656e07164f616b2e2054687265652068696e67657320f09f98800cd898888b89c6830300010607044f616b2e07020100
71	12884902730	2027-01-02 17:23:39.085472+00	\\x01070009736869705f757365720103616e61010009736869703a746578740007010001060001060000010c96840100029684010008090842f3c93a0b1ca287d5456f3fc320036608a3f7b4175eb3c1da2f477685808422a5082feaaf89c21770ea5c21196bc33848dd07016d0709466974206c6174636807046f70656e070c42726173732e2053656e742e0cd898888b89c68303000106070642726173732e07020100
73	12884902737	2027-01-02 17:24:18.369809+00	\\x01070009736869705f757365720103616e6101011538383061353634303734383661326439303766313207726573746f636b00070100000102000000010eac84010004ac8401000904070470696e7307056e6f727468020207014401020200070201000503616e61012066386135656635303162306636663937303964376332663932356363356666340207726573746f636b0000148c85010007060842f3c93a0b1ca287d5456f3fc3200366020601000712623564343137616236613263313332382d3307135b31322c2220556e616e7377657265642e225d000503616e61012066386135656635303162306636663937303964376332663932356363356666340309736869703a7465787400
\.


--
-- Data for Name: outcomes; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.outcomes (user_id, client, n, sqlstate, body, constraint_name, bytes, is_erased) FROM stdin;
ana	old client	2	P0002	mutation "rename_item" found no such row in "items": it is missing, or not yours	\N	80	f
ana	old client	3	\N	[[2]]	\N	5	f
\.


--
-- Data for Name: patterns; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.patterns (kind, name, relation, given, left_out, sidecars) FROM stdin;
collab	items_notes	public.items	{notes}	{}	{public.items_notes_edits,public.items_notes_lags}
properties	items	public.items	{}	{}	{}
template	new_project	public.projects	{name}	{}	{}
\.


--
-- Data for Name: reads; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.reads (schema, name, arguments, tables) FROM stdin;
public	is_staff		{public.staff}
\.


--
-- Data for Name: secrets; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.secrets (id, subjects, subject, secret) FROM stdin;
1	1	1	\\x248c20fe870820791803434174abc67307c7e803eb9ffd310e750d90bb37e8e2
2	1	3	\\x88e5d6cb7700326655ce23f0947e477b7e80335678fcb062d9d8b21d7e0ea165
\.


--
-- Data for Name: shapes; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.shapes (id, table_name, columns, synced, relation, present) FROM stdin;
1	public.staff	{person,is_active,password_hash}	0	public.staff	{person,is_active,password_hash}
2	public.memos	{id,body}	2	public.memos	{id,body}
3	public.crews	{id}	1	public.crews	{id}
4	public.members	{crew,person}	0	public.members	{crew,person}
5	public.projects	{id,crew,name,link}	4	public.projects	{id,crew,name,link}
6	public.items	{id,project,parent,place,title,stage,notes,created_at,trashed_at}	9	public.items	{id,project,parent,place,title,stage,notes,created_at,trashed_at}
7	public.stock	{id,crew,on_hand,shelf}	4	public.stock	{id,crew,on_hand,shelf}
8	public.contacts	{id,agent,phone,calls}	4	public.contacts	{id,agent,phone,calls}
9	public.samples	{id,flag,big,single,wide,exact,day,clock,local,span,bytes,doc,grid}	13	public.samples	{id,flag,big,single,wide,exact,day,clock,local,span,bytes,doc,grid}
10	public.items_notes_edits	{row_id,rev,is_whole,id,op,folded_at}	6	public.items_notes_edits	{row_id,rev,is_whole,id,op,folded_at}
11	public.items_properties	{id,scope_id,name,type,sort_key,archived_at}	6	public.items_properties	{id,scope_id,name,type,sort_key,archived_at}
12	public.items_options	{property_id,id,label,sort_key,archived_at}	5	public.items_options	{property_id,id,label,sort_key,archived_at}
13	public.items_values	{row_id,property_id,slot,type,text_value,number_value,boolean_value,date_value,timestamp_value,option_id}	10	public.items_values	{row_id,property_id,slot,type,text_value,number_value,boolean_value,date_value,timestamp_value,option_id}
\.


--
-- Data for Name: shorthands; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.shorthands (relation, kind, own_column, other, other_column, user_column, roster, writes, is_under_token) FROM stdin;
public.crews	members	id	public.members	crew	person	public.ship_crews_memberships	\N	f
public.projects	token	link	\N	\N	\N	\N	\N	f
public.projects	via	crew	public.crews	id	\N	\N	listed	f
public.items	via	project	public.projects	id	\N	\N	same	t
public.stock	via	crew	public.crews	id	\N	\N	listed	f
public.contacts	owner	agent	\N	\N	\N	\N	\N	f
public.samples	public	\N	\N	\N	\N	\N	\N	f
public.items_notes_edits	via	row_id	public.items	id	\N	\N	none	t
public.items_properties	via	scope_id	public.projects	id	\N	\N	same	t
public.items_options	via	property_id	public.items_properties	id	\N	\N	same	t
public.items_values	via	row_id	public.items	id	\N	\N	same	t
\.


--
-- Data for Name: subjects; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.subjects (id, relation, subject, columns) FROM stdin;
1	public.contacts	id	{phone}
\.


--
-- Data for Name: trail; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.trail (mark, log_id) FROM stdin;
-7210481892344571513	42
-4438639709717536010	42
-723429572915935063	42
-396836540771231474	42
6129837542431944164	43
-3902776759504860389	45
-843472349850874018	45
2249113217121337944	45
8658221535894950957	49
-7311852350471997445	50
-153429391891836401	51
8717651121667879714	51
-7603586522632992331	52
-153429394099669977	52
-8881897876274862996	53
-153429395714676470	53
-5731930204836259578	54
-153429394111898160	54
-5731930204836259578	55
-153429395634300719	55
-153429394761962836	56
3319358967937727416	56
-153429394761962836	57
3319358967937727416	57
-153429395430020976	58
5942941257047970767	58
-8826635046169008303	59
-153429392124069938	59
-4922987318052760582	65
-153429394247634065	66
3319358967937727416	66
-8826635046169008303	67
-7603586522632992331	68
-5371214106428522162	71
-8842996098409738663	73
-153429395425384738	73
\.


--
-- Data for Name: windows; Type: TABLE DATA; Schema: ship; Owner: postgres
--

COPY ship.windows (relation, hot, trash) FROM stdin;
\N	900 years	\N
public.items	800 years	800 years
public.memos	00:00:00	\N
\.


--
-- Name: log_id; Type: SEQUENCE SET; Schema: ship; Owner: postgres
--

SELECT pg_catalog.setval('ship.log_id', 73, true);


--
-- Name: secret_id; Type: SEQUENCE SET; Schema: ship; Owner: postgres
--

SELECT pg_catalog.setval('ship.secret_id', 3, true);


--
-- Name: shape_id; Type: SEQUENCE SET; Schema: ship; Owner: postgres
--

SELECT pg_catalog.setval('ship.shape_id', 13, true);


--
-- Name: subject_id; Type: SEQUENCE SET; Schema: ship; Owner: postgres
--

SELECT pg_catalog.setval('ship.subject_id', 1, true);


--
-- Name: contacts contacts_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.contacts
    ADD CONSTRAINT contacts_pkey PRIMARY KEY (id);


--
-- Name: crews crews_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.crews
    ADD CONSTRAINT crews_pkey PRIMARY KEY (id);


--
-- Name: items_notes_edits items_notes_edits_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_notes_edits
    ADD CONSTRAINT items_notes_edits_pkey PRIMARY KEY (row_id, rev, is_whole);


--
-- Name: items_notes_lags items_notes_lags_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_notes_lags
    ADD CONSTRAINT items_notes_lags_pkey PRIMARY KEY (row_id);


--
-- Name: items_options items_options_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_options
    ADD CONSTRAINT items_options_pkey PRIMARY KEY (property_id, id);


--
-- Name: items items_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (id);


--
-- Name: items_properties items_properties_id_type_key; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_properties
    ADD CONSTRAINT items_properties_id_type_key UNIQUE (id, type);


--
-- Name: items_properties items_properties_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_properties
    ADD CONSTRAINT items_properties_pkey PRIMARY KEY (id);


--
-- Name: items_values items_values_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_values
    ADD CONSTRAINT items_values_pkey PRIMARY KEY (row_id, property_id, slot);


--
-- Name: members members_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (person, crew);


--
-- Name: memos memos_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.memos
    ADD CONSTRAINT memos_pkey PRIMARY KEY (id);


--
-- Name: projects projects_link_key; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_link_key UNIQUE (link);


--
-- Name: projects projects_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (id);


--
-- Name: samples samples_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY (id);


--
-- Name: samples_all samples_all_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.samples_all
    ADD CONSTRAINT samples_all_pkey PRIMARY KEY (id);


--
-- Name: staff staff_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.staff
    ADD CONSTRAINT staff_pkey PRIMARY KEY (person);


--
-- Name: stock stock_pkey; Type: CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (id);


--
-- Name: contacts_agent_idx; Type: INDEX; Schema: public; Owner: app
--

CREATE INDEX contacts_agent_idx ON public.contacts USING btree (agent);


--
-- Name: items_notes_edits_row_id_idx; Type: INDEX; Schema: public; Owner: app
--

CREATE INDEX items_notes_edits_row_id_idx ON public.items_notes_edits USING btree (row_id) WHERE (folded_at IS NULL);


--
-- Name: items_parent_idx; Type: INDEX; Schema: public; Owner: app
--

CREATE INDEX items_parent_idx ON public.items USING btree (parent);


--
-- Name: items_project_idx; Type: INDEX; Schema: public; Owner: app
--

CREATE INDEX items_project_idx ON public.items USING btree (project);


--
-- Name: items_properties_scope_id_idx; Type: INDEX; Schema: public; Owner: app
--

CREATE INDEX items_properties_scope_id_idx ON public.items_properties USING btree (scope_id);


--
-- Name: items_values_property_id_option_id_idx; Type: INDEX; Schema: public; Owner: app
--

CREATE INDEX items_values_property_id_option_id_idx ON public.items_values USING btree (property_id, option_id);


--
-- Name: members_crew_idx; Type: INDEX; Schema: public; Owner: app
--

CREATE INDEX members_crew_idx ON public.members USING btree (crew);


--
-- Name: projects_crew_idx; Type: INDEX; Schema: public; Owner: app
--

CREATE INDEX projects_crew_idx ON public.projects USING btree (crew);


--
-- Name: stock_crew_idx; Type: INDEX; Schema: public; Owner: app
--

CREATE INDEX stock_crew_idx ON public.stock USING btree (crew);


--
-- Name: samples_all_pkey; Type: INDEX ATTACH; Schema: public; Owner: app
--

ALTER INDEX public.samples_pkey ATTACH PARTITION public.samples_all_pkey;


--
-- Name: items Before_ship_tree_purge; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER "Before_ship_tree_purge" AFTER DELETE ON public.items FOR EACH ROW WHEN ((old.trashed_at IS NOT NULL)) EXECUTE FUNCTION ship.keep_tree('OLD.trashed_at IS NOT NULL');


--
-- Name: items_properties keep_type; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER keep_type BEFORE UPDATE ON public.items_properties FOR EACH ROW WHEN ((old.type <> new.type)) EXECUTE FUNCTION public.items_keep_type();


--
-- Name: contacts ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.contacts FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.contacts ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: crews ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.crews FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.crews ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: items ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.items FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: items_notes_edits ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.items_notes_edits FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items_notes_edits ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: items_options ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.items_options FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items_options ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: items_properties ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.items_properties FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items_properties ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: items_values ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.items_values FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items_values ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: members ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.members FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.members ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: memos ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.memos FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.memos ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: projects ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.projects FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.projects ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: samples ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.samples FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.samples ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: staff ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.staff FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.staff ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: stock ship_capture; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture AFTER INSERT OR DELETE OR UPDATE ON public.stock FOR EACH ROW EXECUTE FUNCTION ship.capture();

ALTER TABLE public.stock ENABLE ALWAYS TRIGGER ship_capture;


--
-- Name: contacts ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.contacts FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.contacts ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: crews ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.crews FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.crews ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: items ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.items FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: items_notes_edits ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.items_notes_edits FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items_notes_edits ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: items_options ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.items_options FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items_options ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: items_properties ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.items_properties FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items_properties ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: items_values ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.items_values FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.items_values ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: members ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.members FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.members ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: memos ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.memos FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.memos ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: projects ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.projects FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.projects ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: samples ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.samples FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.samples ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: samples_all ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.samples_all FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.samples_all ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: staff ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.staff FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.staff ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: stock ship_capture_truncate; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON public.stock FOR EACH STATEMENT EXECUTE FUNCTION ship.capture();

ALTER TABLE public.stock ENABLE ALWAYS TRIGGER ship_capture_truncate;


--
-- Name: items ship_text_insert_items_notes; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_text_insert_items_notes AFTER INSERT ON public.items FOR EACH ROW WHEN ((octet_length(new.notes) > 0)) EXECUTE FUNCTION ship.follow_text('items_notes');


--
-- Name: items ship_text_update_items_notes; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_text_update_items_notes AFTER UPDATE ON public.items FOR EACH ROW WHEN (((old.notes COLLATE "C") IS DISTINCT FROM (new.notes COLLATE "C"))) EXECUTE FUNCTION ship.follow_text('items_notes');


--
-- Name: items ship_tree_insert; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_tree_insert AFTER INSERT ON public.items FOR EACH ROW WHEN (true) EXECUTE FUNCTION ship.keep_tree('true');


--
-- Name: items ship_tree_update; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER ship_tree_update AFTER UPDATE ON public.items FOR EACH ROW WHEN (((old.id <> new.id) OR (old.parent IS DISTINCT FROM new.parent) OR (old.project IS DISTINCT FROM new.project) OR ((old.trashed_at IS NULL) <> (new.trashed_at IS NULL)))) EXECUTE FUNCTION ship.keep_tree('OLD.id <> NEW.id OR OLD.parent IS DISTINCT FROM NEW.parent OR OLD.project IS DISTINCT FROM NEW.project OR (OLD.trashed_at IS NULL) <> (NEW.trashed_at IS NULL)');


--
-- Name: items stamp; Type: TRIGGER; Schema: public; Owner: app
--

CREATE TRIGGER stamp BEFORE INSERT ON public.items FOR EACH ROW EXECUTE FUNCTION public.stamp();


--
-- Name: items_notes_edits items_notes_edits_row_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_notes_edits
    ADD CONSTRAINT items_notes_edits_row_id_fkey FOREIGN KEY (row_id) REFERENCES public.items(id) ON UPDATE CASCADE ON DELETE CASCADE;


--
-- Name: items_notes_lags items_notes_lags_row_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_notes_lags
    ADD CONSTRAINT items_notes_lags_row_id_fkey FOREIGN KEY (row_id) REFERENCES public.items(id) ON UPDATE CASCADE ON DELETE CASCADE;


--
-- Name: items_options items_options_property_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_options
    ADD CONSTRAINT items_options_property_id_fkey FOREIGN KEY (property_id) REFERENCES public.items_properties(id) ON DELETE CASCADE;


--
-- Name: items items_parent_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_parent_fkey FOREIGN KEY (parent) REFERENCES public.items(id);


--
-- Name: items items_project_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_project_fkey FOREIGN KEY (project) REFERENCES public.projects(id) ON DELETE CASCADE;


--
-- Name: items_properties items_properties_scope_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_properties
    ADD CONSTRAINT items_properties_scope_id_fkey FOREIGN KEY (scope_id) REFERENCES public.projects(id) ON DELETE CASCADE;


--
-- Name: items_values items_values_property_id_option_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_values
    ADD CONSTRAINT items_values_property_id_option_id_fkey FOREIGN KEY (property_id, option_id) REFERENCES public.items_options(property_id, id) ON DELETE CASCADE;


--
-- Name: items_values items_values_property_id_type_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_values
    ADD CONSTRAINT items_values_property_id_type_fkey FOREIGN KEY (property_id, type) REFERENCES public.items_properties(id, type) ON DELETE CASCADE;


--
-- Name: items_values items_values_row_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.items_values
    ADD CONSTRAINT items_values_row_id_fkey FOREIGN KEY (row_id) REFERENCES public.items(id) ON UPDATE CASCADE ON DELETE CASCADE;


--
-- Name: members members_crew_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_crew_fkey FOREIGN KEY (crew) REFERENCES public.crews(id);


--
-- Name: projects projects_crew_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_crew_fkey FOREIGN KEY (crew) REFERENCES public.crews(id);


--
-- Name: stock stock_crew_fkey; Type: FK CONSTRAINT; Schema: public; Owner: app
--

ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_crew_fkey FOREIGN KEY (crew) REFERENCES public.crews(id);


--
-- Name: contacts; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.contacts ENABLE ROW LEVEL SECURITY;

--
-- Name: crews; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.crews ENABLE ROW LEVEL SECURITY;

--
-- Name: items; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.items ENABLE ROW LEVEL SECURITY;

--
-- Name: items_notes_edits; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.items_notes_edits ENABLE ROW LEVEL SECURITY;

--
-- Name: items_notes_lags; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.items_notes_lags ENABLE ROW LEVEL SECURITY;

--
-- Name: items_options; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.items_options ENABLE ROW LEVEL SECURITY;

--
-- Name: items_properties; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.items_properties ENABLE ROW LEVEL SECURITY;

--
-- Name: items_values; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.items_values ENABLE ROW LEVEL SECURITY;

--
-- Name: members; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.members ENABLE ROW LEVEL SECURITY;

--
-- Name: memos; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.memos ENABLE ROW LEVEL SECURITY;

--
-- Name: projects; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.projects ENABLE ROW LEVEL SECURITY;

--
-- Name: samples; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.samples ENABLE ROW LEVEL SECURITY;

--
-- Name: members ship_crews_memberships; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_crews_memberships ON public.members FOR SELECT TO ship_user USING ((crew = ANY (ARRAY( SELECT ship_crews_memberships.id
   FROM public.ship_crews_memberships))));


--
-- Name: items ship_guest; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest ON public.items FOR SELECT TO ship_guest USING ((EXISTS ( SELECT
   FROM public.projects ship_parent
  WHERE (ship_parent.id = items.project))));


--
-- Name: items_notes_edits ship_guest; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest ON public.items_notes_edits FOR SELECT TO ship_guest USING ((EXISTS ( SELECT
   FROM public.items ship_parent
  WHERE (ship_parent.id = items_notes_edits.row_id))));


--
-- Name: items_options ship_guest; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest ON public.items_options FOR SELECT TO ship_guest USING ((EXISTS ( SELECT
   FROM public.items_properties ship_parent
  WHERE (ship_parent.id = items_options.property_id))));


--
-- Name: items_properties ship_guest; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest ON public.items_properties FOR SELECT TO ship_guest USING ((EXISTS ( SELECT
   FROM public.projects ship_parent
  WHERE (ship_parent.id = items_properties.scope_id))));


--
-- Name: items_values ship_guest; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest ON public.items_values FOR SELECT TO ship_guest USING ((EXISTS ( SELECT
   FROM public.items ship_parent
  WHERE (ship_parent.id = items_values.row_id))));


--
-- Name: projects ship_guest; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest ON public.projects FOR SELECT TO ship_guest USING ((link = ship.share_uuid()));


--
-- Name: items ship_guest_only; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest_only ON public.items AS RESTRICTIVE TO ship_guest USING ((EXISTS ( SELECT
   FROM public.projects ship_parent
  WHERE (ship_parent.id = items.project)))) WITH CHECK (false);


--
-- Name: items_notes_edits ship_guest_only; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest_only ON public.items_notes_edits AS RESTRICTIVE TO ship_guest USING ((EXISTS ( SELECT
   FROM public.items ship_parent
  WHERE (ship_parent.id = items_notes_edits.row_id)))) WITH CHECK (false);


--
-- Name: items_options ship_guest_only; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest_only ON public.items_options AS RESTRICTIVE TO ship_guest USING ((EXISTS ( SELECT
   FROM public.items_properties ship_parent
  WHERE (ship_parent.id = items_options.property_id)))) WITH CHECK (false);


--
-- Name: items_properties ship_guest_only; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest_only ON public.items_properties AS RESTRICTIVE TO ship_guest USING ((EXISTS ( SELECT
   FROM public.projects ship_parent
  WHERE (ship_parent.id = items_properties.scope_id)))) WITH CHECK (false);


--
-- Name: items_values ship_guest_only; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest_only ON public.items_values AS RESTRICTIVE TO ship_guest USING ((EXISTS ( SELECT
   FROM public.items ship_parent
  WHERE (ship_parent.id = items_values.row_id)))) WITH CHECK (false);


--
-- Name: projects ship_guest_only; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_guest_only ON public.projects AS RESTRICTIVE TO ship_guest USING ((link = ship.share_uuid())) WITH CHECK (false);


--
-- Name: crews ship_members; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_members ON public.crews TO ship_user USING ((id = ANY (ARRAY( SELECT ship_crews_memberships.id
   FROM public.ship_crews_memberships))));


--
-- Name: contacts ship_owner; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_owner ON public.contacts TO ship_user USING ((agent = ship.user_id()));


--
-- Name: samples ship_public; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_public ON public.samples FOR SELECT TO ship_user USING ((ship.user_id() IS NOT NULL));


--
-- Name: projects ship_token; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_token ON public.projects FOR SELECT TO ship_user USING ((link = ship.share_uuid()));


--
-- Name: items ship_via; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_via ON public.items TO ship_user USING ((EXISTS ( SELECT
   FROM public.projects ship_parent
  WHERE (ship_parent.id = items.project))));


--
-- Name: items_notes_edits ship_via; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_via ON public.items_notes_edits FOR SELECT TO ship_user USING ((EXISTS ( SELECT
   FROM public.items ship_parent
  WHERE (ship_parent.id = items_notes_edits.row_id))));


--
-- Name: items_options ship_via; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_via ON public.items_options TO ship_user USING ((EXISTS ( SELECT
   FROM public.items_properties ship_parent
  WHERE (ship_parent.id = items_options.property_id))));


--
-- Name: items_properties ship_via; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_via ON public.items_properties TO ship_user USING ((EXISTS ( SELECT
   FROM public.projects ship_parent
  WHERE (ship_parent.id = items_properties.scope_id))));


--
-- Name: items_values ship_via; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_via ON public.items_values TO ship_user USING ((EXISTS ( SELECT
   FROM public.items ship_parent
  WHERE (ship_parent.id = items_values.row_id))));


--
-- Name: projects ship_via; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_via ON public.projects TO ship_user USING ((crew = ANY (ARRAY( SELECT ship_crews_memberships.id
   FROM public.ship_crews_memberships))));


--
-- Name: stock ship_via; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY ship_via ON public.stock TO ship_user USING ((crew = ANY (ARRAY( SELECT ship_crews_memberships.id
   FROM public.ship_crews_memberships))));


--
-- Name: memos staff; Type: POLICY; Schema: public; Owner: app
--

CREATE POLICY staff ON public.memos TO ship_user USING (public.is_staff());


--
-- Name: stock; Type: ROW SECURITY; Schema: public; Owner: app
--

ALTER TABLE public.stock ENABLE ROW LEVEL SECURITY;

--
-- Name: ship_sync; Type: PUBLICATION; Schema: -; Owner: postgres
--

CREATE PUBLICATION ship_sync WITH (publish = 'insert');


ALTER PUBLICATION ship_sync OWNER TO postgres;

--
-- Name: SCHEMA public; Type: ACL; Schema: -; Owner: pg_database_owner
--

GRANT CREATE ON SCHEMA public TO app;


--
-- Name: TABLE items; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.items TO ship_user;
GRANT SELECT ON TABLE public.items TO ship_guest;


--
-- Name: TABLE samples; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT ON TABLE public.samples TO ship_user;


--
-- Name: TABLE projects; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.projects TO ship_user;
GRANT SELECT ON TABLE public.projects TO ship_guest;


--
-- Name: TABLE stock; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.stock TO ship_user;


--
-- Name: TABLE items_options; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.items_options TO ship_user;
GRANT SELECT ON TABLE public.items_options TO ship_guest;


--
-- Name: TABLE items_properties; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.items_properties TO ship_user;
GRANT SELECT ON TABLE public.items_properties TO ship_guest;


--
-- Name: TABLE items_values; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.items_values TO ship_user;
GRANT SELECT ON TABLE public.items_values TO ship_guest;


--
-- Name: TABLE items_notes_edits; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT ON TABLE public.items_notes_edits TO ship_user;
GRANT SELECT ON TABLE public.items_notes_edits TO ship_guest;


--
-- Name: TABLE contacts; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.contacts TO ship_user;


--
-- Name: TABLE memos; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT ON TABLE public.memos TO ship_user;


--
-- Name: TABLE crews; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.crews TO ship_user;


--
-- Name: TABLE members; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT ON TABLE public.members TO ship_user;


--
-- Name: TABLE ship_crews_memberships; Type: ACL; Schema: public; Owner: app
--

GRANT SELECT ON TABLE public.ship_crews_memberships TO ship_user;


--
-- PostgreSQL database dump complete
--

\unrestrict JFVq1K9PWC8Q8jR1VOzBqaOOH5x5F9ALSAp3NmAmtL8TaVBaP73NIMsoftq1Yfi

