-- All that it takes to sync schema.sql. Its own policies decide who sees what.
CREATE EXTENSION IF NOT EXISTS ship_sync;

-- The role may select only id and name, so emails stay on the server.
SELECT ship.sync('profiles');
SELECT ship.sync('workspaces');
SELECT ship.sync('issues', server_fills => '{number,created_at,updated_at}');
SELECT ship.vouch('issues', 'touch');
SELECT ship.sync('comments');

CREATE FUNCTION teammates() RETURNS SETOF profiles STABLE
BEGIN ATOMIC
  SELECT profile FROM profiles profile;
END;
SELECT ship.live('teammates');

CREATE FUNCTION issues_in(workspace uuid) RETURNS SETOF issues STABLE
BEGIN ATOMIC
  SELECT issue FROM issues issue WHERE workspace_id = workspace ORDER BY number;
END;
SELECT ship.live('issues_in', include => '{assignee_id}');

CREATE FUNCTION assigned_to_me() RETURNS SETOF issues STABLE
BEGIN ATOMIC
  SELECT issue FROM issues issue WHERE assignee_id = auth.uid() ORDER BY number;
END;
SELECT ship.live('assigned_to_me');

CREATE FUNCTION comments_on(issue uuid) RETURNS SETOF comments STABLE
BEGIN ATOMIC
  SELECT comment FROM comments comment WHERE issue_id = issue;
END;
SELECT ship.live('comments_on');

CREATE FUNCTION rename_issue(id uuid, title text) RETURNS void
BEGIN ATOMIC
  UPDATE issues SET title = rename_issue.title WHERE issues.id = rename_issue.id;
END;
SELECT ship.mutation('rename_issue', kind => 'accepted');

CREATE FUNCTION add_comment(id uuid, issue_id uuid, body text) RETURNS void
BEGIN ATOMIC
  INSERT INTO comments VALUES (id, issue_id, auth.uid(), body);
END;
SELECT ship.mutation('add_comment');
