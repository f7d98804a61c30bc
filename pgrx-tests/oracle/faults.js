// Deliberately wrong grants. Each fault has a `script` for the test's own database, and may `rewrite` its policies.

/** Puts a function with this body in the place of `ship.resync`, which it can call as `true_resync`. */
const aroundResync = (body) => `
  ALTER FUNCTION ship.resync RENAME TO true_resync;
  CREATE FUNCTION as_ana(request bytea) RETURNS bytea
    RETURN decode(regexp_replace(encode(request, 'escape'), '(?<=[\\x03"])(ben|cai)', 'ana', 'g'), 'escape');
  CREATE FUNCTION ship.resync(request bytea) RETURNS bytea SET search_path = public, ship LANGUAGE plpgsql AS $$
    ${body}
  $$`;

/** In hexadecimal, the end of a grant up to `Refresh.sharing`: no answers, room or expiry, then the delivery. */
const BEFORE_SHARING = "^00000[01]0002$";

export const FAULTS = {
  "a rule that shares a query's grant among all its users": {
    // The answer also has the client's receipts, which must stay right, or the round would wait for one in vain.
    script: `
      CREATE FUNCTION count_for_ana() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO ship.clients (user_id, client, settled) VALUES ('ana', NEW.client, NEW.settled)
        ON CONFLICT (user_id, client) DO UPDATE SET settled = NEW.settled;
        RETURN NULL;
      END $$;
      CREATE TRIGGER count_for_ana AFTER UPDATE ON ship.clients FOR EACH ROW WHEN (NEW.user_id <> 'ana')
        EXECUTE FUNCTION count_for_ana();
      ${aroundResync("BEGIN RETURN true_resync(as_ana(request)); END")}`,
  },
  "a rule that shares a query's reruns among all its users": {
    // Other parts of a grant may begin alike, but only a hash has so many different bytes.
    script: `
      CREATE FUNCTION sharings(answer bytea) RETURNS SETOF int BEGIN ATOMIC
        SELECT at FROM generate_series(6, length(answer) - 31) at
        WHERE CASE WHEN encode(substr(answer, at - 5, 5), 'hex') ~ '${BEFORE_SHARING}'
          THEN (SELECT count(DISTINCT get_byte(answer, at + n - 1)) > 22 FROM generate_series(0, 31) n) END;
      END;
      ${aroundResync(`
        DECLARE
          answer bytea := true_resync(request);
          anas constant bytea := true_resync(as_ana(request));
          own int;
          shared int;
        BEGIN
          FOR own, shared IN SELECT sharings(answer), sharings(anas) LOOP
            answer := coalesce(overlay(answer PLACING substr(anas, shared, 32) FROM own), answer);
          END LOOP;
          RETURN answer;
        END`)}`,
  },
  "a grant that misses its dependency on the staff": {
    script: `
      CREATE TABLE unread (id int PRIMARY KEY);
      CREATE FUNCTION hides_staff(org int) RETURNS boolean STABLE SECURITY DEFINER SET search_path = public
        LANGUAGE plpgsql AS 'BEGIN RETURN is_staff(org); END';
      SELECT ship.depends('hides_staff', tables => '{unread}')`,
    rewrite: (policy) => policy.replace(/ON boards USING .*/, "ON boards USING (hides_staff(org_id))"),
  },
};
