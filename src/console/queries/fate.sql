-- What became of the transaction that transaction.sql has named: committed, aborted, in progress or unknown.
-- After a crash or a failover, an id that never reached the disk may have gone to another transaction.
SELECT CASE WHEN f.status = 'committed' AND NOT t.is_same_run THEN 'unknown' ELSE coalesce(f.status, 'unknown') END
FROM (SELECT ($1::json ->> 'id')::xid8,
			 $1::json ->> 'run' = concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
											extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()))) t (id, is_same_run),
	 LATERAL (SELECT CASE WHEN t.is_same_run OR t.id < pg_snapshot_xmax(pg_current_snapshot()) THEN pg_xact_status(t.id)
						  WHEN NOT pg_is_in_recovery() THEN 'aborted' END) f (status)
