-- Receipts.
CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	receipt text := as_text(input);
	again text := reformat_receipt(receipt);
BEGIN
	PERFORM accepted();
	ASSERT again = array_to_string(regexp_match(receipt, '^0*([1-9][0-9]*):0*([1-9][0-9]*)$'), ':');
END $$;

SELECT add_seeds('1:2', '007:9223372036854775807', '9223372036854775807:9223372036854775807');
