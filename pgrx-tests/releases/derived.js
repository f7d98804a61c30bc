// The extension's rows that a dump leaves out, as SQL that puts them back into a restored database.

const TABLES = `
  SELECT class.oid::regclass::text AS name FROM pg_class class, pg_extension
  WHERE extname = 'ship_sync' AND relnamespace = extnamespace AND relkind = 'r' AND class.oid <> ALL (extconfig) ORDER BY 1`;

const CATALOGS = "class proc type policy namespace constraint trigger rewrite authid attrdef".split(" ");
const OBJECTS = `
  SELECT oid::text, CASE tableoid WHEN 'pg_class'::regclass THEN format('%L::regclass::oid', oid::regclass)
    ELSE format('(pg_get_object_address(%L, %L, %L)).objid', type, object_names, object_args) END AS lookup
  FROM (${CATALOGS.map((name) => `SELECT tableoid, oid FROM pg_${name}`).join(" UNION ALL ")}) objects,
    pg_identify_object_as_address(tableoid, oid, 0)
  WHERE oid >= 16384
  UNION ALL SELECT system_identifier::text, '(pg_control_system()).system_identifier' FROM pg_control_system()`;

/** Another cluster numbers the same objects differently, so each number becomes a lookup by name. */
export async function derivedRows(database) {
  const lookups = new Map((await database.sql(OBJECTS)).map(({ oid, lookup }) => [oid, lookup]));
  const lines = [];
  for (const { name } of await database.sql(TABLES)) {
    lines.push(`DELETE FROM ${name};`);
    for (const { row } of await database.sql(`SELECT quote_literal(stored::text) AS row FROM ${name} stored`)) {
      const prefix = row.startsWith("E") ? "E" : "";
      const text = row.replace(/\b\d{5,}\b/g, (oid) =>
        lookups.has(oid) ? `' || ${lookups.get(oid)} || ${prefix}'` : oid,
      );
      lines.push(`INSERT INTO ${name} SELECT ((${text})::${name}).*;`);
    }
  }
  return `${lines.join("\n")}\n`;
}
