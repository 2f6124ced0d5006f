-- The queues that the workers use, and a first job: psql -f setup.sql
CREATE EXTENSION IF NOT EXISTS dbqueue;
SELECT dbqueue.define('queue', 'failed');
SELECT dbqueue.define('queue', 'emails',
                      '{"max_attempts": 5, "dead_letter": "failed", "history": "1 day"}');
SELECT dbqueue.enqueue('emails', '{"to": "ann@example.com"}');
