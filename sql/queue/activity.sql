-- How the work on a queue is going: what fails, what is leased, and who holds messages.

CREATE TYPE dbqueue._activity AS (
	retrying bigint,
	failing bigint,              -- those, and the ones that are being tried again
	failing_no bigint,           -- the oldest of them
	failing_since timestamptz,   -- when it was sent
	failing_attempts integer,
	failing_error text,          -- NULL unless the caller may read the queue
	lease_no bigint,             -- the message with the oldest lease that is running
	leased_at timestamptz,
	holder text,
	failed bigint,
	dead_lettered bigint,
	rolled_back bigint,
	rollbacks_in_a_row bigint,   -- these two are NULL if a message has been dequeued for good since
	rolled_back_at timestamptz,
	estimated boolean
);

CREATE FUNCTION dbqueue._survey_activity(queue regclass) RETURNS dbqueue._activity
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_survey_activity';

-- As in _census, one queue must not stall or break the view.
CREATE FUNCTION dbqueue._activity_of(queue regclass) RETURNS dbqueue._activity
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5ms' AS $$
BEGIN
	RETURN dbqueue._survey_activity(queue);
EXCEPTION WHEN lock_not_available OR data_exception OR index_corrupted THEN
	RETURN NULL;
END
$$;

-- Each open transaction that holds messages, or in a source queue holds them back. `pid` is NULL for a prepared one,
-- and for one on the primary. `free_since` is when the oldest ready message that none of them holds became available.
CREATE FUNCTION dbqueue._find_holders(queue regclass)
RETURNS TABLE (pid integer, transaction xid, messages bigint, taken bigint, since timestamptz, free_since timestamptz)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'dbqueue_find_holders';

CREATE FUNCTION dbqueue._holders(queue regclass)
RETURNS TABLE (pid integer, transaction xid, messages bigint, taken bigint, since timestamptz, free_since timestamptz)
LANGUAGE plpgsql ROWS 1 SET search_path = pg_catalog, pg_temp SET lock_timeout = '5ms' AS $$
BEGIN
	RETURN QUERY SELECT * FROM dbqueue._find_holders(queue);
EXCEPTION WHEN lock_not_available OR data_exception OR index_corrupted THEN
	RETURN;
END
$$;

-- How long a problem of this queue must last before dbqueue.health reports it.
CREATE FUNCTION dbqueue._threshold(options jsonb, max_age interval) RETURNS interval
LANGUAGE sql STABLE
RETURN coalesce((options ->> 'alert_after')::interval, max_age);

CREATE VIEW dbqueue.queue_activity AS
SELECT q.name, a.retrying,
	   CASE WHEN a.retrying IS NOT NULL
			THEN (SELECT coalesce(sum(h.taken), 0)::bigint FROM dbqueue._holders(q.queue) h) END AS taken,
	   dbqueue._rounded_age(a.leased_at) AS oldest_lease_age, a.failed, a.dead_lettered, a.rolled_back,
	   a.holder AS oldest_lease_holder, a.estimated
FROM (SELECT * FROM dbqueue._queues() ORDER BY name COLLATE "C") q
CROSS JOIN LATERAL dbqueue._activity_of(q.queue) a;

COMMENT ON VIEW dbqueue.queue_activity IS
	'failures, leases and open transactions of each queue; figures are NULL while a queue is locked or unusable';
COMMENT ON COLUMN dbqueue.queue_activity.retrying IS 'messages that have failed, and wait for another attempt';
COMMENT ON COLUMN dbqueue.queue_activity.taken IS 'messages that open transactions have dequeued or are leasing';
COMMENT ON COLUMN dbqueue.queue_activity.oldest_lease_age IS 'how long ago the oldest running lease was granted';
COMMENT ON COLUMN dbqueue.queue_activity.failed IS 'attempts that have failed since the server started';
COMMENT ON COLUMN dbqueue.queue_activity.dead_lettered IS 'messages sent to its dead-letter queue since the server started';
COMMENT ON COLUMN dbqueue.queue_activity.rolled_back IS 'messages that a rollback has put back since the server started';
COMMENT ON COLUMN dbqueue.queue_activity.oldest_lease_holder IS 'who has the oldest running lease';
COMMENT ON COLUMN dbqueue.queue_activity.estimated IS 'whether retrying and the oldest lease come from a sample';
