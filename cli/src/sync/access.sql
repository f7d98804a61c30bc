SELECT nspname::text, relname::text, role, routing, topic, depends_on
FROM ship.access JOIN pg_catalog.pg_class class ON class.oid = "table"
JOIN pg_catalog.pg_namespace space ON space.oid = relnamespace
ORDER BY role COLLATE "C" DESC
