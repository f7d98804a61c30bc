-- Syncs Chinook's tables as they are. A support employee signs in with their employee_id as the token's "sub".

SELECT ship.sync('artist', public => true);
SELECT ship.sync('album', public => true);
SELECT ship.sync('genre', public => true);
SELECT ship.sync('media_type', public => true);
SELECT ship.sync('track', public => true);
SELECT ship.sync('playlist', public => true);
SELECT ship.sync('playlist_track', public => true);

SELECT ship.sync('customer', owner => 'support_rep_id');
SELECT ship.sync('invoice', via => 'customer_id');
SELECT ship.sync('invoice_line', via => 'invoice_id');

-- One live query per table, named for it: all_track, all_invoice and so on.
SELECT format('CREATE FUNCTION %I() RETURNS SETOF %I STABLE LANGUAGE sql AS %L', 'all_' || name, name, 'SELECT * FROM ' || name),
       format('SELECT ship.live(%L)', 'all_' || name)
FROM unnest('{artist,album,genre,media_type,track,playlist,playlist_track,customer,invoice,invoice_line}'::text[]) name
\gexec
