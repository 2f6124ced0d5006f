-- Counting what a queue holds. The counts are open to all; the messages are not.

CREATE TYPE dbqueue._figures AS (
	oldest timestamptz, -- when the oldest ready message became available
	defect text,        -- why the queue is not usable
	ready bigint,
	delayed bigint,
	leased bigint,
	lapsed bigint,      -- expired or out of attempts, and yet to be swept away
	enqueued bigint,
	dequeued bigint,
	expired bigint,
	size bigint,
	estimated boolean,
	needs_sweeping boolean
);

CREATE FUNCTION dbqueue._take_census(queue regclass, first_number bigint) RETURNS dbqueue._figures
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_take_census';

-- One queue must not stall or break a view of all: if it is locked, gone or unusable, its figures
-- are NULL. The table's lock is only tried; the time-out is for an index that is being rebuilt.
CREATE FUNCTION dbqueue._census(queue regclass, first_number bigint DEFAULT NULL)
RETURNS dbqueue._figures
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5ms' AS $$
DECLARE
	figures dbqueue._figures;
	detail text;
BEGIN
	RETURN dbqueue._take_census(queue, first_number);
EXCEPTION
	WHEN lock_not_available OR undefined_object THEN
		RETURN NULL;
	WHEN object_not_in_prerequisite_state OR data_exception OR index_corrupted THEN
		GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
		figures.defect := coalesce(nullif(detail, ''), SQLERRM);
		RETURN figures;
END
$$;

-- The messages of a source queue that lie beyond a cursor, or have yet to be numbered.
CREATE FUNCTION dbqueue._backlog(queue regclass, after bigint,
								 OUT backlog bigint, OUT oldest timestamptz)
LANGUAGE sql
BEGIN ATOMIC
	SELECT c.ready, c.oldest FROM dbqueue._census(queue, after + 1) c;
END;
