-- Names the running transaction, and this run of the server, for fate.sql. A crash resets the statistics.
-- The times are numbers, since as text they would depend on each connection's settings.
SELECT json_build_object('id', pg_current_xact_id()::text,
						 'run', concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
										  extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())))
