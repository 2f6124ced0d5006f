-- Objects of earlier releases that nothing uses any more. They keep their names and signatures, because
-- dumps name them in grants, and an older database may replicate the table.

CREATE TABLE dbqueue._service_kind (
	name text PRIMARY KEY,
	reads_source boolean NOT NULL,
	reaches_outside boolean NOT NULL,
	options text[] NOT NULL
);

CREATE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON dbqueue._service_kind
FOR EACH ROW EXECUTE FUNCTION dbqueue._ignore_replicated_row();
ALTER TABLE dbqueue._service_kind ENABLE REPLICA TRIGGER ignore_replicated;

CREATE TYPE dbqueue._transfer_arguments AS (
	source text, target text, qtm text, retention interval, subject text, message_types text[],
	starts_at timestamptz, every interval, duration interval, time_zone text
);

CREATE FUNCTION dbqueue._refuse_retired() RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RAISE feature_not_supported USING MESSAGE = 'this internal function of dbqueue is retired';
END
$$;

CREATE FUNCTION dbqueue._status_at(place text) RETURNS SETOF dbqueue._entity_status
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._refuse_retired()::dbqueue._entity_status;
END;

DO $$
DECLARE
	signature text;
BEGIN
	FOREACH signature IN ARRAY ARRAY[
		'_apply_options(kind text, name text, present jsonb, wanted jsonb, options text[]) RETURNS text',
		'_check_tokens(name text, tokens integer) RETURNS void',
		'_checked_certification(service dbqueue._service) RETURNS jsonb',
		'_checked_options_on(service dbqueue._service, source text, source_options jsonb) RETURNS jsonb',
		'_checked_order(service dbqueue._service, source_table regclass) RETURNS text[]',
		'_checked_period(service dbqueue._service, option text, shortest text) RETURNS text',
		'_checked_reader_options(service dbqueue._service) RETURNS jsonb',
		'_checked_retention(service dbqueue._service) RETURNS text',
		'_checked_row_count(service dbqueue._service, option text, most integer) RETURNS integer',
		'_checked_subject(service dbqueue._service) RETURNS text',
		'_checked_type_filter(service dbqueue._service, held text[]) RETURNS text[]',
		'_hold_message_types(queue text, message_types text[]) RETURNS jsonb',
		'_parse_qtm_option(name text, option text, value text) RETURNS jsonb',
		'_parse_queue_option(queue text, option text, value text) RETURNS jsonb',
		'_planned_transfer(service text) RETURNS text',
		'_refuse_planned_transfer(service text) RETURNS void',
		'_refuse_queue_option(queue text, option text, rule text) RETURNS void',
		'_require_changeable(name text, option text, layout text) RETURNS void',
		'_set_capture_option(name text, option text, value text) RETURNS void',
		'_set_queue_option(name text, option text, value text) RETURNS void',
		'_set_service_option(kind text, name text, option text, value jsonb) RETURNS void',
		'_set_token_option(name text, option text, value text) RETURNS void',
		'_store_capture(name text, source_table regclass, queue text, operations text[], columns text[], '
			'trigger_name text) RETURNS void',
		'_with_milliseconds(service dbqueue._service, option text, may_be_null boolean) RETURNS jsonb'
	] LOOP
		EXECUTE format('CREATE OR REPLACE FUNCTION dbqueue.%s LANGUAGE sql RETURN dbqueue._refuse_retired()::%s',
					   signature, split_part(signature, ' RETURNS ', 2));
	END LOOP;
END
$$;
