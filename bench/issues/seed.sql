\ir ../../examples/issues/seed.sql

-- Ten users each watch an issue with one comment, which has one reaction and one attachment.
CREATE TEMPORARY TABLE chosen AS
  SELECT 'user' || row_number() OVER (ORDER BY number) AS user_id, issue_id, comments.id AS comment_id
  FROM issues JOIN comments ON issue_id = issues.id
  WHERE number BETWEEN 51 AND 99 AND NOT confidential ORDER BY number LIMIT 10;
INSERT INTO watches SELECT user_id, issue_id FROM chosen;
INSERT INTO reactions SELECT gen_random_uuid(), issue_id, comment_id FROM chosen;
INSERT INTO attachments SELECT gen_random_uuid(), comment_id FROM chosen;
