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
