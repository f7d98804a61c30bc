SELECT pg_current_snapshot()::text AS snapshot,
       ship.role_fingerprint($1) AS fingerprint,
       ship.is_published() AS is_published
