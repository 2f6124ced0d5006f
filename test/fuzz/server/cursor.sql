-- The receipts of a subscription. Only one that peek has given may move its cursor.
SELECT dbqueue.create_queue('log', role => 'source');
SELECT dbqueue.create_subscription('reader', 'log'), dbqueue.create_subscription('other', 'log');
SELECT dbqueue.enqueue_batch('log', '{1,2,3}');
CREATE TABLE given AS SELECT msg_no, receipt FROM dbqueue.peek('reader', wait => '1 min');

CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	tried text := as_text(input);
	after_it bigint := (SELECT count(*) FROM dbqueue.peek('reader', after => tried));
	parts text[] := regexp_match(tried, '^0*([1-9][0-9]*):0*([1-9][0-9]*):0*([1-9][0-9]*)$');
	place bigint := (SELECT msg_no FROM given WHERE receipt = array_to_string(parts, ':'));
BEGIN
	PERFORM accepted();
	ASSERT parts IS NOT NULL;
	ASSERT after_it = (SELECT count(*) FROM given WHERE msg_no > coalesce(place, 0));
	ASSERT dbqueue.confirm('reader', tried) = (place IS NOT NULL);
	ASSERT after_it = (SELECT count(*) FROM dbqueue.consume('reader'));
END $$;

SELECT add_seeds(receipt, '00' || receipt) FROM given;
SELECT add_seeds(receipt) FROM dbqueue.peek('other', 1);
SELECT add_seeds('1:1:1', '9223372036854775807:9223372036854775807:9223372036854775807');
