# A switchover at each end of a transfer, under Patroni and under load, loses and repeats nothing.
use strict;
use warnings FATAL => 'all';

use DBQueue::Patroni;
use DBQueue::Test           qw(wait_for);
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $obstacle = DBQueue::Patroni::obstacle();
plan skip_all => $obstacle if $obstacle;

my ($source, $target) = map { DBQueue::Patroni->new($_) } qw(source target);
$_->wait_until_ready for $source, $target;

$target->sql(<<~'SQL');
	CREATE EXTENSION dbqueue;
	SELECT dbqueue.create_domain('far', 'site'), dbqueue.create_queue('jobs');
	CREATE TABLE received (place bigint GENERATED ALWAYS AS IDENTITY, id bigint);
	CREATE TABLE quit ();
	SQL
$source->sql(<<~"SQL");
	CREATE EXTENSION dbqueue;
	CREATE SERVER site FOREIGN DATA WRAPPER dbqueue
	OPTIONS (host '@{[ $target->hosts ]}', port '@{[ $target->ports ]}', dbname 'postgres');
	CREATE USER MAPPING FOR CURRENT_USER SERVER site OPTIONS (user 'postgres');
	SELECT dbqueue.create_data_source('far:site', 'site');
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_transfer('ship', 'orders', 'far:site:jobs');
	CREATE TABLE sent (id bigint GENERATED ALWAYS AS IDENTITY);
	CREATE TABLE quit ();
	SQL

# An application: it repeats some work on the primary, and reconnects, until it is told to quit.
my (@applications, %output);
my $run = sub {
	my ($cluster, $work) = @_;
	my $loop = "DO \$\$ DECLARE n bigint; BEGIN WHILE NOT EXISTS (TABLE quit) LOOP $work END LOOP; END \$\$";

	$output{$cluster} = PostgreSQL::Test::Utils::tempdir() . '/output';
	push @applications,
	  IPC::Run::start(
		[ 'sh', '-c', 'until psql --no-psqlrc "$0" --command="$1"; do sleep 0.2; done', $cluster->connstr, $loop ],
		'<', '/dev/null', '>', $output{$cluster}, '2>&1');
};

END
{
	local $? = $?;
	$_->kill_kill(grace => 1) for @applications;
}

# One producer, so that ids rise in commit order.
$run->($source, <<~'SQL');
	FOR n IN INSERT INTO sent SELECT FROM generate_series(1, 5) RETURNING id LOOP
		PERFORM dbqueue.enqueue('orders', to_jsonb(n), id => n);
	END LOOP;
	COMMIT;
	RAISE NOTICE 'committed %', n;
	PERFORM pg_sleep(0.01);
	SQL
$run->($target, <<~'SQL');
	INSERT INTO received (id) SELECT msg_id FROM dbqueue.dequeue('jobs', 100, wait => '1 s');
	COMMIT;
	SQL

my $messages_flow = sub {
	my ($name) = @_;
	my $newest = $source->sql('SELECT coalesce(max(id), 0) FROM sent');
	wait_for(sub { $target->sql("SELECT count(*) >= 200 FROM received WHERE id > $newest") }, 't', $name);
};
$messages_flow->('messages flow');

for ([ source => $source ], [ target => $target ])
{
	my ($end, $cluster) = @$_;
	my $port = $cluster->sql('SHOW port');

	$cluster->switch_over;
	$messages_flow->("messages flow after a switchover at the $end");
	isnt($cluster->sql('SHOW port'), $port, 'through its other server');
}

$source->sql('INSERT INTO quit DEFAULT VALUES');
shift(@applications)->finish;
wait_for(sub { $source->sql('SELECT count(*) FROM dbq.orders') }, 0, 'the source is emptied');
wait_for(sub { $target->sql('SELECT count(*) FROM dbq.jobs') },   0, 'and so is the target');
$target->sql('INSERT INTO quit DEFAULT VALUES');
shift(@applications)->finish;

my @received = split /\n/, $target->sql('SELECT id FROM received ORDER BY place');
my %received = map { $_ => 1 } @received;
my @promised = slurp_file($output{$source}) =~ /committed (\d+)/g;

is_deeply(\@received, [ split /\n/, $source->sql('SELECT id FROM sent ORDER BY id') ],
	'each message was consumed once, in order');
cmp_ok(scalar @promised, '>', 100, 'the producer saw many commits return');
is_deeply([ grep { !$received{$_} } @promised ], [], 'and none of those was lost');
is($source->sql('SELECT state, delivered FROM dbqueue.services'), 'running|' . @received, 'each was counted once');
is($_->sql('SELECT * FROM dbqueue.health'), '', 'all is well') for $source, $target;

done_testing();
