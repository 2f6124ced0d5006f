-- The requests of listeners and workers. The first byte picks the protocol.
CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	numbers bigint[] := parse_request(substr(input, 2), get_byte(input, 0) % 2 = 1);
BEGIN
	PERFORM accepted();
	ASSERT 0 <= ALL (numbers) AND numbers[3] <= 10000 AND numbers[4] <= 30000 AND
		1000 >= ALL (numbers[5:6]) AND numbers[7] <= 1024, numbers;
END $$;

SELECT add_seeds(
	'0{"op":"fetch","listener":"Größe","secret":"s\"[","after":1,"max":10,"wait_ms":5,"x":[{}]}',
	'0{"op":"confirm","listener":"a","secret":null,"upto":7.0}',
	'1{"op":"take","worker":"w","secret":"s","tasks":2,"weight":3,"wait_ms":0}',
	'1{"op":"done","worker":"w","receipts":["1:2","3:4"]}',
	'1{"op":"release","worker":"w","receipts":["1:2"]}',
	'1{"op":"extend","worker":"w","receipts":[]}',
	'1{"op":"fail","worker":"w","receipts":["1:2"],"retry":false,"reason":"' || repeat('€', 342) || '"}');
