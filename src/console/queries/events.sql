-- GET /api/events?entity&text&count
--
-- The latest events. Several may share a time, so the page asks for more of them, and not for earlier ones.
SELECT coalesce(json_agg(r), '[]') FROM (
	SELECT e.at, e.login, e.role, e.entity, e.action, left(e.detail, 2000) AS detail FROM dbqueue.events e
	WHERE ($1::text IS NULL OR e.entity = $1)
	  AND ($2::text IS NULL OR concat_ws(' ', e.login, 'as ' || e.role, e.action, e.entity, e.detail) ~ $2)
	ORDER BY e.at DESC LIMIT least($3::int, 10000)) r
