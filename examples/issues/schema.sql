CREATE EXTENSION IF NOT EXISTS ship_sync;
\ir tables.sql

-- Who sees what. A workspace's members see all that is in it, except for other people's confidential issues.

CREATE POLICY confidential ON issues AS RESTRICTIVE FOR SELECT
  USING (NOT confidential OR creator_id = ship.user_id() OR assignee_id = ship.user_id());
CREATE POLICY signed ON issues AS RESTRICTIVE FOR INSERT WITH CHECK (creator_id = ship.user_id());
CREATE POLICY signed ON comments AS RESTRICTIVE FOR INSERT WITH CHECK (author_id = ship.user_id());

SELECT ship.sync('workspaces', members => 'members.user_id');
SELECT ship.sync('members');
SELECT ship.sync('labels', via => 'workspace_id');
SELECT ship.sync('issues', via => 'workspace_id', server_fills => '{number,modified_at}',
  writable => '{title,description,status,priority,confidential,assignee_id,due_at}');
SELECT ship.vouch('issues', 'touch');
SELECT ship.sync('issue_labels', via => 'issue_id');
SELECT ship.sync('comments', via => 'issue_id');

ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY teammates ON users FOR SELECT USING (id IN (SELECT user_id FROM members));
GRANT SELECT ON users TO ship_user;
SELECT ship.sync('users');

-- What the app reads.

CREATE FUNCTION my_workspace() RETURNS workspaces STABLE
BEGIN ATOMIC
  SELECT w FROM workspaces w ORDER BY w.id LIMIT 1;
END;
SELECT ship.live('my_workspace', include => '{labels, members.user_id}');

CREATE FUNCTION recent_issues(
  workspace uuid, state status DEFAULT NULL, assignee text DEFAULT NULL, label uuid DEFAULT NULL,
  overdue boolean DEFAULT false, n integer DEFAULT 50
) RETURNS SETOF issues STABLE
BEGIN ATOMIC
  SELECT i FROM issues i
  WHERE i.workspace_id = workspace
    AND (state IS NULL OR i.status = state)
    AND (assignee IS NULL OR i.assignee_id = assignee)
    AND (label IS NULL OR EXISTS (SELECT FROM issue_labels l WHERE l.issue_id = i.id AND l.label_id = label))
    AND (NOT overdue OR (i.due_at < now() AND i.status NOT IN ('done', 'cancelled')))
  ORDER BY i.modified_at DESC LIMIT n;
END;
SELECT ship.live('recent_issues', include => '{assignee_id, issue_labels.label_id}', strategy => 'window');

CREATE FUNCTION oldest_issues(
  workspace uuid, state status DEFAULT NULL, assignee text DEFAULT NULL, label uuid DEFAULT NULL,
  overdue boolean DEFAULT false, n integer DEFAULT 50
) RETURNS SETOF issues STABLE
BEGIN ATOMIC
  SELECT i FROM issues i
  WHERE i.workspace_id = workspace
    AND (state IS NULL OR i.status = state)
    AND (assignee IS NULL OR i.assignee_id = assignee)
    AND (label IS NULL OR EXISTS (SELECT FROM issue_labels l WHERE l.issue_id = i.id AND l.label_id = label))
    AND (NOT overdue OR (i.due_at < now() AND i.status NOT IN ('done', 'cancelled')))
  ORDER BY i.created_at LIMIT n;
END;
SELECT ship.live('oldest_issues', include => '{assignee_id, issue_labels.label_id}', strategy => 'window');

CREATE FUNCTION urgent_issues(
  workspace uuid, state status DEFAULT NULL, assignee text DEFAULT NULL, label uuid DEFAULT NULL,
  overdue boolean DEFAULT false, n integer DEFAULT 50
) RETURNS SETOF issues STABLE
BEGIN ATOMIC
  SELECT i FROM issues i
  WHERE i.workspace_id = workspace
    AND (state IS NULL OR i.status = state)
    AND (assignee IS NULL OR i.assignee_id = assignee)
    AND (label IS NULL OR EXISTS (SELECT FROM issue_labels l WHERE l.issue_id = i.id AND l.label_id = label))
    AND (NOT overdue OR (i.due_at < now() AND i.status NOT IN ('done', 'cancelled')))
  ORDER BY i.priority, i.modified_at DESC LIMIT n;
END;
SELECT ship.live('urgent_issues', include => '{assignee_id, issue_labels.label_id}', strategy => 'window');

CREATE FUNCTION status_counts(workspace uuid) RETURNS TABLE (status status, issues bigint) STABLE
BEGIN ATOMIC
  SELECT i.status, count(*) FROM issues i WHERE i.workspace_id = workspace GROUP BY i.status;
END;
SELECT ship.live('status_counts', strategy => 'aggregate');

CREATE FUNCTION search_issues(workspace uuid, words text, state status DEFAULT NULL, n integer DEFAULT 50)
RETURNS SETOF issues STABLE
BEGIN ATOMIC
  SELECT i FROM issues i
  WHERE i.workspace_id = workspace AND (state IS NULL OR i.status = state) AND strpos(lower(i.title), lower(words)) > 0
  ORDER BY i.modified_at DESC, i.id LIMIT n;
END;
SELECT ship.live('search_issues', include => '{assignee_id, issue_labels.label_id}');

CREATE FUNCTION issue_by_id(issue uuid) RETURNS issues STABLE
BEGIN ATOMIC
  SELECT i FROM issues i WHERE i.id = issue;
END;
SELECT ship.live('issue_by_id', include => '{creator_id, issue_labels}');

CREATE FUNCTION last_comments(issue uuid, n integer DEFAULT 10) RETURNS SETOF comments STABLE
BEGIN ATOMIC
  SELECT c FROM comments c WHERE c.issue_id = issue ORDER BY c.created_at DESC LIMIT n;
END;
SELECT ship.live('last_comments', include => '{author_id}', strategy => 'window');

-- What the app writes, beside the writable columns of issues.

CREATE FUNCTION create_issue(id uuid, workspace uuid, title text) RETURNS void
BEGIN ATOMIC
  INSERT INTO issues (id, workspace_id, title, creator_id, created_at, modified_at)
  VALUES (id, workspace, title, ship.user_id(), now(), now());
END;
SELECT ship.mutation('create_issue');

CREATE FUNCTION add_label(issue uuid, label uuid) RETURNS void
BEGIN ATOMIC
  INSERT INTO issue_labels VALUES (issue, label) ON CONFLICT DO NOTHING;
END;
SELECT ship.mutation('add_label');

CREATE FUNCTION remove_label(issue uuid, label uuid) RETURNS void
BEGIN ATOMIC
  DELETE FROM issue_labels WHERE issue_id = issue AND label_id = label;
END;
SELECT ship.mutation('remove_label');

CREATE FUNCTION add_comment(id uuid, issue uuid, body text) RETURNS void
BEGIN ATOMIC
  INSERT INTO comments VALUES (id, issue, ship.user_id(), body, now());
END;
SELECT ship.mutation('add_comment');
