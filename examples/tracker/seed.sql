-- Ana and Ben work at Harbor. Ben is a guest there, who may read and not write.
INSERT INTO profiles VALUES
  ('00000000-0000-4000-8000-00000000000a', 'Ana', 'ana@example.com'),
  ('00000000-0000-4000-8000-00000000000b', 'Ben', 'ben@example.com');
INSERT INTO workspaces (name) VALUES ('Harbor'), ('Summit');
INSERT INTO members
  SELECT workspaces.id, profiles.id, CASE profiles.name WHEN 'Ana' THEN 'admin' ELSE 'guest' END
  FROM workspaces, profiles WHERE workspaces.name = 'Harbor';
INSERT INTO issues (workspace_id, title, confidential)
  SELECT id, title, confidential FROM workspaces JOIN (VALUES
    ('Harbor', 'Search is slow', false), ('Harbor', 'Renew the lease', true), ('Summit', 'Plan the launch', false)
  ) issue (name, title, confidential) USING (name)
  ORDER BY title DESC;
