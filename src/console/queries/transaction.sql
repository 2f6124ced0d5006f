-- Names the running transaction, and this run of the server, for fate.sql. A crash resets the statistics.
SELECT json_build_object('id', pg_current_xact_id()::text,
						 'run', concat(pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time()))
