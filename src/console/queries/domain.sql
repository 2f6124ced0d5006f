-- GET /api/domain
--
-- The pages use it only until the extension has been updated, and then /api/sites.
SELECT coalesce(json_agg(r), '[]')
FROM (SELECT s.*, extract(epoch FROM s.oldest_age) AS age FROM dbqueue.domain_status() s) r
