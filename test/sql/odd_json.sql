-- json takes text that jsonb rejects. A capture sends such a value as a string of its text.
\i test/sql/helpers.psql
SET standard_conforming_strings = on;

CREATE DOMAIN document AS json;
CREATE TYPE parcel AS (dropped int, label text, documents document[]);
ALTER TYPE parcel DROP ATTRIBUTE dropped;
CREATE TABLE odd (id int, plain json, grid json[], doc document, parcels parcel[]);
INSERT INTO odd VALUES
	(1, '"a\u0000b"', '{}', '{"key": "\ud83d"}', NULL),
	(2, '1e1000000', ARRAY[['[1]', NULL], ['"\udc00"', 'null']]::json[], NULL,
	 ARRAY[('x', ARRAY['{"\u0000": 1}', '{"fine": 1.50}']::document[])::parcel, NULL]);
SELECT create_queue('changes');
SELECT create_capture('odd', 'odd', 'changes');

UPDATE odd SET plain = '"mended"', doc = NULL WHERE id = 1;
DELETE FROM odd WHERE id = 2;
SELECT body - 'table' FROM dequeue('changes', 10);

-- All other values are those of to_jsonb.
INSERT INTO odd VALUES
	(3, '{"b": 1, "a": [1e2, "\u00e9"], "b": 2}', ARRAY[['1', '"x"'], [NULL, '{}']]::json[], 'null',
	 ARRAY[(NULL, '{}')::parcel, ('y', ARRAY['[]', 'true']::document[])::parcel]);
SELECT body -> 'new' = to_jsonb(odd) FROM dequeue('changes'), odd WHERE id = 3;

DROP TABLE odd;
DROP TYPE parcel;
DROP DOMAIN document;
SELECT drop_queue('changes');
