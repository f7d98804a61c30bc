-- Generates the workspace Acme, beside 1,000 small workspaces of 20 issues and one user each.
-- Acme has ISSUES issues and PEOPLE users, who are named user1, user2 and so on. Both are environment variables.
-- A workspace has as many comments as issues, and one and a half times as many label links.
\set issues 200000
\set people 24
\getenv issues ISSUES
\getenv people PEOPLE

BEGIN;
SELECT ship.import('issues'), ship.import('issue_labels'), ship.import('comments');
-- The rows fit together, so skip the checks of their foreign keys.
SET LOCAL session_replication_role = replica;

-- Keys of one kind ascend, which is the fastest order to index them in. Acme is workspace 0.
CREATE FUNCTION pg_temp.key(kind integer, n integer) RETURNS uuid IMMUTABLE
  RETURN (lpad(kind::text, 8, '0') || '000040008000' || lpad(n::text, 12, '0'))::uuid;
-- A number below `bound` that looks random, and is the same on every run.
CREATE FUNCTION pg_temp.draw(n integer, salt integer, bound integer) RETURNS integer IMMUTABLE
  RETURN (hashint4extended(n, salt) & 2147483647) % bound;
CREATE FUNCTION pg_temp.pick(n integer, salt integer, choices text[]) RETURNS text IMMUTABLE
  RETURN choices[1 + pg_temp.draw(n, salt, cardinality(choices))];
CREATE FUNCTION pg_temp.person(workspace integer, n integer, salt integer) RETURNS text STABLE
  RETURN CASE workspace WHEN 0 THEN 'user' || (1 + pg_temp.draw(n, salt, :people))::text ELSE 'solo' || workspace::text END;

INSERT INTO workspaces
  SELECT pg_temp.key(1, w), CASE w WHEN 0 THEN 'Acme' ELSE 'Workspace ' || w END FROM generate_series(0, 1000) w;
INSERT INTO users
  SELECT 'user' || n,
    ('{Ana,Ben,Chidi,Dara,Emil,Farah,Goran,Hana,Ines,Jun,Kofi,Lena}'::text[])[1 + (n - 1) % 12] || ' ' ||
    ('{Silva,Okafor,Novak,Haddad,Tanaka,Berg,Moreau}'::text[])[1 + (n - 1) % 7]
  FROM generate_series(1, :people) n
  UNION ALL SELECT 'solo' || w, 'Owner ' || w FROM generate_series(1, 1000) w;
INSERT INTO members
  SELECT pg_temp.key(1, 0), 'user' || n FROM generate_series(1, :people) n
  UNION ALL SELECT pg_temp.key(1, w), 'solo' || w FROM generate_series(1, 1000) w;
INSERT INTO labels
  SELECT pg_temp.key(2, 12 * w + l), pg_temp.key(1, w),
    ('{bug,customer,debt,design,docs,feature,infra,mobile,performance,question,security,testing}'::text[])[1 + l], 30 * l
  FROM generate_series(0, 1000) w, generate_series(0, 11) l;

-- Issue n is in workspace w. A workspace gets an issue every five minutes, and its last one came a day ago.
CREATE TEMPORARY VIEW plan AS
  SELECT n, 0 AS w, now() - interval '1 day' - (:issues - n) * interval '5 minutes' AS created
  FROM generate_series(1, :issues) n
  UNION ALL SELECT :issues + 1 + n, 1 + n / 20, now() - interval '1 day' - (19 - n % 20) * interval '5 minutes'
  FROM generate_series(0, 19999) n;

INSERT INTO issues
    (id, workspace_id, title, description, status, priority, confidential, creator_id, assignee_id, due_at, created_at, modified_at)
  SELECT pg_temp.key(3, n), pg_temp.key(1, w),
    pg_temp.pick(n, 1, '{Checkout,Calendar,Dashboard,Editor,Export,Inbox,Invoice,Login,Onboarding,Upload}') || ' ' ||
    pg_temp.pick(n, 2, '{crashes,flickers,freezes,loses changes,ignores the locale,is slow,leaks memory,shows old data,times out,will not load}') || ' ' ||
    pg_temp.pick(n, 3, '{after a restart,behind a proxy,for guests,in dark mode,in Safari,on Android,on a slow network,with large files}'),
    pg_temp.pick(n, 4, '{A customer reported this.,Seen on staging.,It began with the last release.}') || ' ' ||
    pg_temp.pick(n, 5, '{It happens every time.,It happens about one time in ten.,Reloading the page helps for a while.}'),
    pg_temp.pick(n, 6, '{backlog,backlog,todo,todo,doing,done,done,done,done,cancelled}')::status,
    pg_temp.pick(n, 7, '{1,2,2,3,3,3,3,4,4,4}')::smallint,
    pg_temp.draw(n, 8, 50) = 0,
    pg_temp.person(w, n, 9),
    CASE WHEN pg_temp.draw(n, 10, 5) > 0 THEN pg_temp.person(w, n, 11) END,
    CASE WHEN pg_temp.draw(n, 12, 5) = 0 THEN date_trunc('day', created) + pg_temp.draw(n, 13, 14) * interval '1 day' END,
    created, created + pg_temp.draw(n, 14, 86400) * interval '1 second'
  FROM plan;

-- An odd issue has one label, and an even issue has two.
INSERT INTO issue_labels
  SELECT pg_temp.key(3, n), pg_temp.key(2, 12 * w + (pg_temp.draw(n, 15, 12) + l * (1 + pg_temp.draw(n, 16, 11))) % 12)
  FROM plan, (VALUES (0), (1)) link (l) WHERE l = 0 OR n % 2 = 0;

-- Among each hundred issues, one has a thread of 51 comments, and 49 have one comment each.
INSERT INTO comments
  SELECT pg_temp.key(4, 100 * n + c), pg_temp.key(3, n), pg_temp.person(w, n, 100 + c),
    pg_temp.pick(n, 200 + c, ARRAY['I can reproduce this.', 'Which version is this on?', 'A fix is in review.',
      'The logs show nothing unusual.', 'This may be the cache again.', 'Two more customers have asked about it.',
      'It works for me now. Can somebody confirm?']),
    created + c * interval '20 minutes'
  FROM plan, generate_series(1, CASE WHEN n % 100 = 0 THEN 51 ELSE n % 100 / 51 END) c;
COMMIT;

VACUUM ANALYZE;
