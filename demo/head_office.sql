-- Back at the head office.
SELECT msg_origin, name, invoice, product, price FROM dbq.deq_manufacture();
SELECT data_source, entity, kind, state, backlog FROM dbqueue.domain_status();
