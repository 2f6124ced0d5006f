-- When each thing of dbqueue that exists was created, and the time now. It is for unseen_drops.sql.
\if :is_updated
SELECT array_append(array_agg(c.at), clock_timestamp()) FROM dbqueue._creations c WHERE c.dropped_at IS NULL
\else
SELECT ARRAY[clock_timestamp()]
\endif
