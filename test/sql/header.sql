-- The released forms of a message have the columns that src/catalog/header.h describes.
\pset format unaligned
SELECT place, part, name, type::regtype, is_required FROM dbqueue._header_columns();

CREATE TEMP VIEW described AS
SELECT array_agg(name::text ORDER BY place) AS names, array_agg(type ORDER BY place) AS types
FROM dbqueue._header_columns() WHERE part <> 'lease';

SELECT (array_agg(attname::text ORDER BY attnum), array_agg(atttypid ORDER BY attnum))
	   = (SELECT names, types FROM described) AS message_agrees
FROM pg_attribute WHERE attrelid = 'dbqueue.message'::regclass;

SELECT (proargnames[pronargs + 1:], proallargtypes[pronargs + 1:])
	   = (SELECT names || 'receipt'::text, types || 'text'::regtype::oid FROM described) AS receive_agrees
FROM pg_proc WHERE oid = 'dbqueue.receive'::regproc;

-- No field of a message type can have such a name.
SELECT name FROM dbqueue._header_columns() WHERE name !~ '^msg_' AND part <> 'body';
