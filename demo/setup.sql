CREATE EXTENSION dbqueue;
-- An order has four fields.
SELECT dbqueue.create_message_type('takeorder',
    'name text not null, invoice integer not null, product text not null, price numeric(8,2)');
-- Orders are entered on the web and in a store. Services read these source queues.
SELECT dbqueue.create_queue('web', '{takeorder}', layout => 'visible', role => 'source');
SELECT dbqueue.create_queue('store', '{takeorder}', layout => 'visible', role => 'source');
-- Applications read target queues. A visible one has real columns; a packaged one holds JSON.
SELECT dbqueue.create_queue('manufacture', '{takeorder}', layout => 'visible');
SELECT dbqueue.create_queue('audit', '{takeorder}', layout => 'packaged');
-- Both sources fan in to manufacture, and web also fans out to audit.
SELECT dbqueue.create_transfer('web_to_manufacture', 'web', 'manufacture');
SELECT dbqueue.create_transfer('store_to_manufacture', 'store', 'manufacture');
SELECT dbqueue.create_transfer('web_to_audit', 'web', 'audit');
-- Web orders are published on an nng socket too.
SELECT dbqueue.create_publisher('web_feed', 'web', :'url');
