-- Looking at a queue's keys.

CREATE FUNCTION dbqueue.keys(queue text, max_keys integer DEFAULT 100, key text DEFAULT NULL)
RETURNS TABLE (key text, waiting bigint, in_flight bigint, oldest_age interval, blocked_by bigint)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'dbqueue_keys';

COMMENT ON FUNCTION dbqueue.keys IS
    'show the keys that have waited longest, or one key, and the message that holds each up';
