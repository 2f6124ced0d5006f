-- GET /api/retained?queue&msg_no&at
--
-- How many messages a source queue holds from where a rewind to that number or time would start.
-- The count takes a query of its own, which only query_to_xml can run from here.
SELECT substring(query_to_xml(format(
	'SELECT count(*) AS n FROM dbq.%1$I WHERE msg_no >= coalesce(%2$L::bigint, (SELECT min(msg_no) FROM dbq.%1$I WHERE msg_time >= %3$L))',
	$1::text, $2::text, $3::text), false, true, '')::text FROM '<n>([0-9]+)')
