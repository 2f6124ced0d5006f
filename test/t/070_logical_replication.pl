# A trigger that fires in a logical replication worker can enqueue.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_node wait_for_ids wait_for_query);
use Test::More;

my $publisher  = new_node('publisher',  init => { allows_streaming => 'logical' });
my $subscriber = new_node('subscriber', init => { allows_streaming => 'logical' });
my $connection = $publisher->connstr . ' dbname=postgres';

$publisher->safe_psql('postgres', <<~'SQL');
	CREATE TABLE orders (id int PRIMARY KEY);
	INSERT INTO orders VALUES (1), (2);
	CREATE PUBLICATION orders FOR TABLE orders;
	SQL
$subscriber->safe_psql('postgres', <<~"SQL");
	SELECT dbqueue.create_queue('changes', role => 'source');
	SELECT dbqueue.create_queue('plant');
	SELECT dbqueue.create_transfer('ship', 'changes', 'plant');
	CREATE TABLE orders (id int PRIMARY KEY);
	CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS \$\$
	BEGIN
		PERFORM dbqueue.enqueue('changes', to_jsonb(NEW), id => NEW.id);
		RETURN NULL;
	END \$\$;
	CREATE TRIGGER announce AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION announce();
	ALTER TABLE orders ENABLE ALWAYS TRIGGER announce;
	CREATE SUBSCRIPTION orders CONNECTION '$connection' PUBLICATION orders;
	SQL
wait_for_ids($subscriber, 'plant', [ 1, 2 ], 'during the first copy');
wait_for_query($subscriber, 'SELECT srsubstate FROM pg_subscription_rel',
	qr/^[rs]$/, 'the copy is over');

$publisher->safe_psql('postgres', <<~'SQL');
	INSERT INTO orders VALUES (3), (4);
	BEGIN; INSERT INTO orders VALUES (99); ROLLBACK;
	INSERT INTO orders VALUES (5);
	SQL
wait_for_ids($subscriber, 'plant', [ 1 .. 5 ], 'and while changes are applied');
is( $subscriber->safe_psql('postgres', 'SELECT DISTINCT msg_sender = session_user FROM dbq.plant'),
	't',
	"the sender is the subscription's owner");

done_testing();
