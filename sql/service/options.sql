-- The options of services, in the form in which they are given. A service may store other things beside them.

CREATE FUNCTION dbqueue._refuse_option(service dbqueue._service, option text, hint text) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._refuse_value((service).kind, (service).name, option, hint);
END;

CREATE FUNCTION dbqueue._options_of_service(kind text, queue regclass, qtm text, stored jsonb) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT dbqueue._described_options(k.name, stored || jsonb_build_object('qtm', qtm, k.queue_option, c.relname))
	FROM dbqueue._kind k, pg_catalog.pg_class c WHERE k.name = _options_of_service.kind AND c.oid = queue;
END;

-- Each service that this database has or plans, with all its options. The place is NULL unless it is a plan.
-- A cron's body is as secret as the messages that it becomes, and is null for those who may not read them.
CREATE VIEW dbqueue._service_definitions AS
SELECT s.name, s.kind, NULL AS place, dbqueue._options_of_service(s.kind, s.queue, s.qtm, CASE
		   WHEN has_table_privilege(s.queue::oid, 'SELECT') AND NOT row_security_active(s.queue::oid) THEN s.options
		   ELSE s.options - 'body' END) AS options
FROM dbqueue._live_services s
UNION ALL
SELECT p.name, p.kind, dbqueue._place_of(p.address), dbqueue._described_options(p.kind, p.definition)
FROM dbqueue._live_plan p JOIN dbqueue._kind k ON k.name = p.kind AND k.family = 'service';

CREATE VIEW dbqueue.service_options AS
SELECT s.name, s.kind, split_part(coalesce(s.place, dbqueue._here()), ':', 2) AS data_source,
	   s.options - ARRAY(SELECT o.name FROM dbqueue._option o WHERE o.kind = s.kind AND o.is_fixed) AS options
FROM dbqueue._service_definitions s;

COMMENT ON VIEW dbqueue.service_options IS 'the settings of each service that dbqueue.set_option() can change';
