-- GET /api/time?text
--
-- How the database reads a time that has been typed.
SELECT coalesce(to_json($1::timestamptz), 'null')
