-- The queue that every example uses: psql -f setup.sql
CREATE EXTENSION IF NOT EXISTS dbqueue;
SELECT dbqueue.create_message_type('sale', 'customer text not null, item text, price numeric(8,2)');
SELECT dbqueue.create_queue('sales', '{sale}', layout => 'visible');
