# REINDEX CONCURRENTLY swaps a lane's index while a writer, who still takes the new one for a user's
# index, is under way. A consumer finds the new one empty. No message is stranded.

setup
{
	SELECT dbqueue.create_queue('q');
	CREATE FUNCTION gate(bigint) RETURNS bigint LANGUAGE plpgsql IMMUTABLE
		AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN $1; END';
	CREATE INDEX ON dbq.q (gate(msg_no));
}

teardown
{
	SELECT dbqueue.drop_queue('q', force => true);
	DROP FUNCTION gate;
}

# Its snapshot keeps the reindex just short of the swap.
session holder
step hold { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS held; }
step release { COMMIT; }

session admin
step reindex { REINDEX INDEX CONCURRENTLY dbq."q$due"; }
step take_all { SELECT count(*) FROM dbqueue.dequeue('q', 100); }

# With more distinct times than a writer buffers cuts for.
session writer
step write
{
	DO $$ BEGIN
		PERFORM dbqueue.enqueue('q', '0', delay => n * interval '1 us') FROM generate_series(1, 40) n;
	END $$;
}

session consumer
step close_gate { SELECT pg_advisory_lock(1); }
step look
{
	SELECT to_regclass('dbq."q$due_ccold"') IS NOT NULL AS is_swapped, count(*) FROM dbqueue.dequeue('q');
}
step open_gate { SELECT pg_advisory_unlock(1); }

permutation close_gate hold reindex(write) write release look open_gate take_all
