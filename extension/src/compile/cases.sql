-- The tables that the compiler's test cases are written against.
CREATE TYPE mood AS ENUM ('calm', 'busy');
CREATE DOMAIN percent AS integer CHECK (VALUE >= 0 AND VALUE <= 100);
CREATE DOMAIN slug AS text CHECK (VALUE ~ '^[a-z]+$');
CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);

CREATE TABLE teams (id uuid PRIMARY KEY, code text UNIQUE, name text);
CREATE TABLE seats (team_id uuid REFERENCES teams ON DELETE CASCADE, user_id text, note text);
CREATE TABLE cards (
  id       uuid PRIMARY KEY,
  team_id  uuid REFERENCES teams ON DELETE CASCADE,
  title    varchar(20) NOT NULL DEFAULT 'new' CHECK (title <> ''),
  english  text COLLATE "en-x-icu",
  sort_key text COLLATE "C",
  folded   text COLLATE loose,
  padded   char(4),
  mood     mood,
  votes    bigint NOT NULL DEFAULT 0 CHECK (votes >= 0),
  low      integer,
  high     integer,
  done     percent,
  handle   slug,
  price    numeric(6, 2),
  weight   real,
  due      timestamptz,
  tags     varchar(5)[],
  marks    numeric(4, 1)[],
  hidden   text,
  CONSTRAINT in_order CHECK (low <= high)
);
CREATE TABLE pins (id uuid PRIMARY KEY, card_id uuid CONSTRAINT pinned REFERENCES cards, up uuid REFERENCES pins);
CREATE TABLE visits (id serial PRIMARY KEY, n integer, twice integer GENERATED ALWAYS AS (n * 2) STORED);
CREATE TABLE stamps (id uuid PRIMARY KEY, author text DEFAULT ship.user_id(), at timestamptz DEFAULT now());

SELECT ship.sync('teams', members => 'seats.user_id');
SELECT ship.sync('cards', via => 'team_id',
  columns => '{id,team_id,title,english,sort_key,folded,padded,mood,votes,low,high,done,handle,price,weight,due,tags,marks}');
SELECT ship.sync('pins', via => 'card_id');
SELECT ship.sync('visits', public => true);
SELECT ship.sync('stamps', owner => 'author');
