-- Takes the lock that dropping a message type starts with, which keeps the type from getting another queue.
SELECT dbqueue._hold_message_type($1, 'alter', missing_ok => true)
