-- A number that changes whenever something of dbqueue has been created.
\if :is_updated
SELECT count(*) FROM dbqueue._creations
\else
SELECT 0
\endif
