-- An ordinary issue tracker's tables and indexes. schema.sql syncs them.
CREATE TYPE status AS ENUM ('backlog', 'todo', 'doing', 'done', 'cancelled');

CREATE TABLE users (id text PRIMARY KEY, name text NOT NULL);
CREATE TABLE workspaces (id uuid PRIMARY KEY, name text NOT NULL);
CREATE TABLE members (
  workspace_id uuid REFERENCES workspaces ON DELETE CASCADE,
  user_id      text REFERENCES users,
  PRIMARY KEY (user_id, workspace_id)
);
CREATE TABLE labels (
  id           uuid PRIMARY KEY,
  workspace_id uuid NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  name         text NOT NULL,
  hue          smallint NOT NULL
);
CREATE TABLE issues (
  id           uuid PRIMARY KEY,
  workspace_id uuid NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  number       integer GENERATED ALWAYS AS IDENTITY,
  title        varchar(200) NOT NULL CHECK (title <> ''),
  description  text NOT NULL DEFAULT '',
  status       status NOT NULL DEFAULT 'todo',
  priority     smallint NOT NULL DEFAULT 3 CHECK (priority BETWEEN 1 AND 4),
  confidential boolean NOT NULL DEFAULT false,
  creator_id   text NOT NULL REFERENCES users,
  assignee_id  text REFERENCES users,
  due_at       timestamptz,
  created_at   timestamptz NOT NULL,
  modified_at  timestamptz NOT NULL
);
CREATE TABLE issue_labels (
  issue_id uuid REFERENCES issues ON DELETE CASCADE,
  label_id uuid REFERENCES labels ON DELETE CASCADE,
  PRIMARY KEY (issue_id, label_id)
);
CREATE TABLE comments (
  id         uuid PRIMARY KEY,
  issue_id   uuid NOT NULL REFERENCES issues ON DELETE CASCADE,
  author_id  text NOT NULL REFERENCES users,
  body       text NOT NULL CHECK (body <> ''),
  created_at timestamptz NOT NULL
);

CREATE INDEX ON members (workspace_id);
CREATE INDEX ON labels (workspace_id);
CREATE INDEX ON issues (workspace_id, modified_at DESC, id);
CREATE INDEX ON issues (workspace_id, created_at, id);
CREATE INDEX ON issues (workspace_id, priority, modified_at DESC, id);
CREATE INDEX ON issues (assignee_id, modified_at DESC, id);
CREATE INDEX ON issues (creator_id);
CREATE INDEX ON issues (workspace_id, due_at);
CREATE INDEX ON issue_labels (label_id, issue_id);
CREATE INDEX ON comments (issue_id, created_at DESC, id);

CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.modified_at := now(); RETURN NEW; END $$;
CREATE TRIGGER touch BEFORE UPDATE ON issues FOR EACH ROW EXECUTE FUNCTION touch();
