/** Names that would break code or SQL in which they were not quoted. */
export const NAMES = `
  CREATE SCHEMA "My App";
  GRANT USAGE ON SCHEMA "My App" TO ship_user;
  CREATE TYPE state AS ENUM ('</script>', 'it''s');
  CREATE TABLE "Order" (id integer PRIMARY KEY, owner text NOT NULL);
  CREATE TABLE "My App"."Order" (
    "a""b" bigint, "__proto__" text NOT NULL, owner text NOT NULL, "class" state NOT NULL DEFAULT 'it''s',
    made timestamptz NOT NULL DEFAULT clock_timestamp(), PRIMARY KEY ("a""b", "__proto__")
  );
  INSERT INTO "Order" VALUES (1, 'ana');
  SELECT ship.sync('"Order"', owner => 'owner'), ship.sync('"My App"."Order"', owner => 'owner');
  CREATE FUNCTION "new"() RETURNS SETOF "Order" STABLE BEGIN ATOMIC SELECT o FROM "Order" o; END;
  CREATE FUNCTION "__proto__"("default" state) RETURNS SETOF "My App"."Order" STABLE
  BEGIN ATOMIC SELECT o FROM "My App"."Order" o WHERE o."class" = "default" AND o."__proto__" <> '</script>'; END;
  CREATE FUNCTION "*/ \`\${x}"("toString" bigint, "__proto__" text) RETURNS void
  BEGIN ATOMIC INSERT INTO "My App"."Order" VALUES ($1, $2, ship.user_id()); END;
  SELECT ship.live('"new"'), ship.live('"__proto__"'), ship.mutation('"*/ \`\${x}"');`;
export const INSERT = "*/ `$" + "{x}";
