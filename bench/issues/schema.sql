\ir ../../examples/issues/schema.sql

-- The write of `write_to_confirm`, and a query of its row.
CREATE FUNCTION rename_item(id uuid, title text) RETURNS void
BEGIN ATOMIC
  UPDATE issues SET title = rename_item.title WHERE issues.id = rename_item.id;
END;
CREATE FUNCTION bare_issue(issue uuid) RETURNS issues STABLE
BEGIN ATOMIC
  SELECT i FROM issues i WHERE i.id = issue;
END;
SELECT ship.mutation('rename_item', kind => 'accepted'), ship.live('bare_issue');

-- The queries of `large_tenant` return a row or two, from tables whose policies lead through all of a tenant's issues.
-- A reaction's policy follows another foreign key than its include does. An attachment's follows the same one.
CREATE TABLE reactions (
  id         uuid PRIMARY KEY,
  issue_id   uuid NOT NULL REFERENCES issues,
  comment_id uuid REFERENCES comments,
  note       text NOT NULL DEFAULT ''
);
CREATE TABLE attachments (id uuid PRIMARY KEY, comment_id uuid NOT NULL REFERENCES comments, note text NOT NULL DEFAULT '');
CREATE TABLE watches (
  user_id  text REFERENCES users,
  issue_id uuid REFERENCES issues,
  note     text NOT NULL DEFAULT '',
  PRIMARY KEY (user_id, issue_id)
);
CREATE INDEX ON reactions (issue_id);
CREATE INDEX ON reactions (comment_id);
CREATE INDEX ON attachments (comment_id);
CREATE INDEX ON watches (issue_id);
SELECT ship.sync('reactions', via => 'issue_id'), ship.sync('attachments', via => 'comment_id');
SELECT ship.sync('watches', via => 'issue_id');

CREATE FUNCTION with_reactions(issue uuid) RETURNS SETOF comments STABLE
BEGIN ATOMIC
  SELECT c FROM comments c WHERE c.issue_id = issue;
END;
CREATE FUNCTION with_attachments(issue uuid) RETURNS SETOF comments STABLE
BEGIN ATOMIC
  SELECT c FROM comments c WHERE c.issue_id = issue;
END;
CREATE FUNCTION my_watches() RETURNS SETOF watches STABLE
BEGIN ATOMIC
  SELECT w FROM watches w WHERE w.user_id = ship.user_id();
END;
SELECT ship.live('with_reactions', include => '{reactions}'), ship.live('with_attachments', include => '{attachments}');
SELECT ship.live('my_watches');
