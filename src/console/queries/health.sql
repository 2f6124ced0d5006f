-- GET /api/health
--
-- The problems of this database.
SELECT coalesce(json_agg(h ORDER BY h.severity, h.entity), '[]') FROM dbqueue.health h
