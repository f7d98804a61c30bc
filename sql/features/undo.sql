-- Undo and redo, for writes made with ship.mutate. Each returns how many writes it turned.

CREATE FUNCTION ship.undo(VARIADIC keys text[]) RETURNS integer
  RETURN ship.mutate('ship:undo', jsonb_build_object('writes', coalesce(keys, '{}')))::text::integer;
COMMENT ON FUNCTION ship.undo(text[]) IS 'Undoes the caller''s writes with these keys, as a new write';

CREATE FUNCTION ship.undo() RETURNS integer
  RETURN ship.mutate('ship:undo')::text::integer;
COMMENT ON FUNCTION ship.undo() IS 'Undoes the caller''s latest write in this session';

CREATE FUNCTION ship.redo(VARIADIC keys text[]) RETURNS integer
  RETURN ship.mutate('ship:redo', jsonb_build_object('writes', coalesce(keys, '{}')))::text::integer;
COMMENT ON FUNCTION ship.redo(text[]) IS 'Makes again the caller''s undone writes with these keys';

CREATE FUNCTION ship.redo() RETURNS integer
  RETURN ship.mutate('ship:redo')::text::integer;
COMMENT ON FUNCTION ship.redo() IS 'Makes again the write that the caller last undid in this session';
