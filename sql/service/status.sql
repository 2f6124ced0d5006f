-- What the QTMs report about their services, from shared memory.

-- `error` is NULL unless the caller may read the queue.
CREATE FUNCTION dbqueue._service_statuses()
RETURNS TABLE (id uuid, queue regclass, state text, blocked_no bigint, error text, retry_at timestamptz)
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'dbqueue_service_statuses';

-- When each service that has an error last met it.
CREATE FUNCTION dbqueue._failure_times() RETURNS TABLE (id uuid, at timestamptz)
LANGUAGE c ROWS 5 AS 'MODULE_PATHNAME', 'dbqueue_failure_times';

-- For pollers and handlers; see src/qtm/statistics.h.
CREATE FUNCTION dbqueue._ledger(service uuid, OUT delivered bigint, OUT has_error boolean, OUT error text)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_ledger';

-- When the ledger's error was last set or cleared, which a poller does at each poll, and the first delivery since.
CREATE FUNCTION dbqueue._ledger_times(service uuid, OUT reported_at timestamptz, OUT recovered_at timestamptz)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_ledger_times';

CREATE FUNCTION dbqueue._close_ledger(service uuid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_close_ledger';

CREATE FUNCTION dbqueue._active_schedulers() RETURNS TABLE (id uuid, qtm text)
LANGUAGE c ROWS 5 AS 'MODULE_PATHNAME', 'dbqueue_active_schedulers';

CREATE FUNCTION dbqueue._running_steps() RETURNS TABLE (qtm text, pid integer, seconds bigint)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'dbqueue_running_steps';
