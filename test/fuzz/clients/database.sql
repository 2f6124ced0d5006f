-- The console's role can change nothing, so no input can make the server open a socket.
CREATE EXTENSION dbqueue;
SELECT dbqueue.create_queue('q');
SELECT dbqueue.enqueue('q', '"é"', subject => 's', id => 1);

SELECT 'CREATE ROLE reader LOGIN' WHERE to_regrole('reader') IS NULL \gexec
ALTER ROLE reader SET default_transaction_read_only = on;
GRANT SELECT ON dbq.q TO reader;
