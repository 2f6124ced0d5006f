-- The example in docs/guarantees.md: a message that comes back can be behind later ones.
\i test/sql/helpers.psql

SELECT create_queue('q');
CALL pg_temp.put('q', 1, 3);
CALL pg_temp.put('q', 4, delay => '1 us');
SELECT msg_id FROM receive('q', lease => '1 us');
SELECT pg_temp.take('q');

-- With nothing else due, it is ahead of them.
CALL pg_temp.put('q', 1, 4);
SELECT msg_id FROM receive('q', lease => '1 us');
SELECT pg_temp.take('q');

SELECT drop_queue('q');
