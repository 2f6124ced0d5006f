# Workers act with the rights of a queue's owner, and never lend their own.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(enqueue_ids new_node wait_for wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('main');
$node->safe_psql('postgres', <<~'SQL');
	CREATE ROLE alice LOGIN;
	GRANT CREATE ON SCHEMA dbq, public TO alice;
	SELECT dbqueue.create_queue('plant');
	GRANT INSERT ON dbq.plant TO alice;
	SQL
my $alice = DBQueue::Session->new($node, user => 'alice');
my $admin = DBQueue::Session->new($node);

sub stalls
{
	my ($service, $reason, $name) = @_;
	return wait_for_query(
		$node,
		"SELECT state, last_error FROM dbqueue.services WHERE name = '$service'",
		qr/^(?:blocked|retrying)\|.*$reason/s, $name);
}

$alice->query(<<~'SQL');
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_transfer('ship', 'orders', 'plant');
	SELECT dbqueue.enqueue('orders', '1', id => 1);
	SQL
wait_for_ids($node, 'plant', [1], 'an ordinary role can set up a transfer');
is($admin->query('SELECT msg_sender FROM dbq.plant'), 'alice', 'the sender stays the same');

$admin->query('REVOKE INSERT ON dbq.plant FROM alice');
enqueue_ids($node, 'orders', 2, 2);
stalls('ship', 'permission denied', 'it stops when its owner may no longer enqueue');
is($admin->query('SELECT count(*) FROM dbq.plant'), 1, 'and delivers nothing');
$admin->query('GRANT INSERT ON dbq.plant TO alice');
wait_for_ids($node, 'plant', [ 1, 2 ], 'until the right is back');

$admin->query('ALTER TABLE dbq.plant ENABLE ROW LEVEL SECURITY');
enqueue_ids($node, 'orders', 3, 3);
stalls('ship', 'row-level security', 'row-level security on the target is not bypassed');
$admin->query('ALTER TABLE dbq.plant DISABLE ROW LEVEL SECURITY');
wait_for_ids($node, 'plant', [ 1 .. 3 ], 'nothing is lost to it');

$admin->query('ALTER TABLE dbq.orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
enqueue_ids($node, 'orders', 4, 4);
stalls('ship', 'row-level security', 'nor is that on the source');
$admin->query('ALTER TABLE dbq.orders DISABLE ROW LEVEL SECURITY');
wait_for_ids($node, 'plant', [ 1 .. 4 ], 'nothing is lost to that either');

$alice->query(<<~'SQL');
	CREATE FUNCTION public.witness(id bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		BEGIN
			PERFORM set_config('role', 'none', false);
			PERFORM set_config('session_authorization', session_user, false);
		EXCEPTION WHEN insufficient_privilege THEN
		END;
		RAISE WARNING 'message % was indexed by %', id, current_user;
		RETURN id;
	END $$;
	SELECT dbqueue.create_queue('own');
	SELECT dbqueue.create_queue('own_dead');
	SELECT dbqueue.create_queue('expiring', dead_letter => 'own_dead');
	CREATE INDEX ON dbq.own (public.witness(msg_id));
	CREATE INDEX ON dbq.own_dead (public.witness(msg_id));
	SELECT dbqueue.create_queue('mine', role => 'source');
	SELECT dbqueue.create_transfer('mine', 'mine', 'own');
	SELECT dbqueue.enqueue('mine', '0', id => 101);
	SELECT dbqueue.enqueue('expiring', '0', id => 102, ttl => '1 ms');
	SQL
$admin->query(<<~'SQL');
	SELECT dbqueue.create_queue('theirs', role => 'source');
	SELECT dbqueue.create_transfer('theirs', 'theirs', 'own');
	SELECT dbqueue.enqueue('theirs', '0', id => 103);
	SQL

my %writers = (101 => 'her own transfer', 102 => 'the keeper', 103 => "a superuser's transfer");
for my $id (sort keys %writers)
{
	wait_for(sub { join ' ', slurp_file($node->logfile) =~ /message $id was indexed by (\w+)/g },
		qr/\w/, "$writers{$id} runs the owner's index expression");
}
is(join(' ', grep { $_ ne 'alice' } slurp_file($node->logfile) =~ /\d was indexed by (\w+)/g),
	'', 'always as the owner');

$_->quit for $alice, $admin;
done_testing();
