# A dump taken under load, with a definition of every kind, and each way of restoring it.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Shop;
use DBQueue::Test           qw(new_node wait_for wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

my $node = new_node('main', preload => 1, conf => 'max_worker_processes = 24');
my $shop = DBQueue::Shop->new($node, 'shop');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

sub succeeds
{
	my (@command) = @_;
	return is((run_command([ @command, '--port=' . $node->port ]))[1], '', "@command" =~ s/\Q$dump\E/dump/r);
}

sub ids
{
	my ($reply) = @_;
	return $reply->{error}{message} // join ' ', map { $_->{msg_id} } @{ $reply->{messages} };
}

# The backup scheduler may start first. Its workers are cut off when it hands over.
sub steady_worker
{
	my ($database) = @_;
	wait_for_query($node, 'SELECT qtm FROM dbqueue.schedulers WHERE active',
		'default', "$database: the group's own QTM schedules it", dbname => $database);
	return $shop->worker;
}

$node->safe_psql('shop', join '', map { $shop->sale($_) } 1 .. 3);
$node->safe_psql('shop', q{SELECT dbq.enq_jobs('radio', msg_id => n) FROM generate_series(1, 3) n});
my $quick = $shop->listener('quick');
$quick->ask(op => 'confirm', upto => $quick->ask(op => 'fetch', max => 2)->{messages}[1]{msg_no});
my $receipt = $node->safe_psql('shop', q{SELECT receipt FROM dbqueue.receive('jobs', lease => '1 day')});
$node->safe_psql('shop', q{SELECT dbqueue.consume('audit', 2)});
my $worker  = steady_worker('shop');
my $job     = $worker->ask(op => 'take', tasks => 1)->{messages}[0];

my $producer = DBQueue::Session->new($node, dbname => 'shop');
$producer->send_query($shop->endless_sales(4));
wait_for_query($node, 'SELECT count(*) > 50 FROM booked', 't', 'messages are flowing', dbname => 'shop');
succeeds(qw(pg_dump shop --format=directory --jobs=2), "--file=$dump");
succeeds(qw(pg_dump shop),                             "--file=$dump.sql");
$node->safe_psql('postgres', 'SELECT pg_terminate_backend(' . $producer->pid . ', 180000)');
$producer->quit;

my $sold = $node->safe_psql('shop', 'SELECT max(id) FROM sales');
my @far  = (1 .. $sold);
wait_for_ids($node, 'orders', \@far, 'the original has sent more than was dumped', dbname => 'far');
succeeds(qw(createdb --template=shop template));

my $schema = <<~'SQL';
	SELECT name, layout, role, message_types FROM dbqueue.queues ORDER BY 1;
	SELECT name, ordering, max_attempts, dead_letter, owner FROM dbqueue.queue_options ORDER BY 1;
	SELECT * FROM dbqueue.message_types ORDER BY 1;
	SELECT * FROM dbqueue.captures;
	SELECT name, tokens FROM dbqueue.token_groups;
	SQL
my $services = <<~'SQL';
	SELECT * FROM dbqueue.service_options ORDER BY 1;
	SELECT name, instance FROM dbqueue.qtms ORDER BY 1;
	SELECT worker_group, qtm, weight FROM dbqueue.schedulers ORDER BY 2;
	SELECT publisher, listener, confirmed FROM dbqueue.listeners ORDER BY 2;
	SELECT * FROM dbqueue.data_sources ORDER BY 1;
	SQL
my %original = map { $_ => $node->safe_psql('shop', $_) } $schema, $services;

succeeds(qw(createdb bare));
succeeds(qw(pg_restore --schema-only --dbname=bare), $dump);
is($node->safe_psql('bare', $schema), $original{$schema}, 'schema-only: queues, types, captures and token groups');
is($node->safe_psql('bare', 'TABLE dbqueue.services; TABLE dbqueue.health'), '', 'but no services');
is( $node->safe_psql('bare', q{INSERT INTO sales VALUES (1); SELECT body -> 'new' FROM dbqueue.dequeue('changes')}),
	'{"id": 1}', 'and it works');

# Each copy in turn takes over the original's urls, and finds the target as the original left it.
succeeds(qw(dropdb shop));
succeeds(qw(createdb --template=far far_before));
my @data_only = ([ qw(pg_restore --schema-only), $dump ], [ qw(pg_restore --data-only), $dump ]);
for (
	[ template => () ],
	[ plain    => [ qw(psql --no-psqlrc --quiet), "--file=$dump.sql" ] ],
	[ parallel => [ qw(pg_restore --jobs=3),      $dump ] ],
	[ data     => @data_only ],
	[ parallel_data => $data_only[0], [ @{ $data_only[1] }, '--jobs=3' ] ])
{
	my ($copy, @steps) = @$_;
	my $sql   = sub { $node->safe_psql($copy, @_) };
	my $await = sub { wait_for_query($node, $_[0], $_[1], "$copy: $_[2]", dbname => $copy) };

	succeeds('createdb', $copy) if @steps;
	succeeds(@$_, "--dbname=$copy") for @steps;
	is($sql->($_), $original{$_}, "$copy: definitions are whole") for $schema, $services;
	is($sql->('SELECT (SELECT count(*) FROM dbq.changes) - count(*) FROM sales'), 0, "$copy: the capture was quiet");

	my @ids = (1 .. $sql->('SELECT max(id) FROM sales'), ++$sold);
	$sql->($shop->sale($sold));
	wait_for_ids($node, 'plant', \@ids, "$copy: the local transfer goes on, and so does numbering", dbname => $copy);
	is($sql->(q{SELECT string_agg(msg_id::text, ' ') FROM dbqueue.consume('audit', 1000000)}),
		"@ids[ 2 .. $#ids ]", "$copy: a subscription goes on from its cursor");
	is( $sql->(q{SELECT string_agg(name, ' ' ORDER BY name) FROM dbqueue.services WHERE state = 'held'}),
		'bill book far feed news pool', "$copy: the other services are held");
	is($sql->(q{SELECT count(*) FROM dbqueue.health WHERE problem ~ 'is held'}), 6, "$copy: health says so");
	is($shop->sockets, '', "$copy: no socket is open");
	is($sql->(q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'dbqueue companion' OR datname = 'far'
				AND application_name = 'dbqueue'}), 0, "$copy: nor a connection, and no user's code runs");

	$sql->(q{SELECT dbqueue.resume(name) FROM dbqueue.services});
	$await->(q{SELECT string_agg(id::text, ' ' ORDER BY id) FROM booked}, "@ids", 'each row is polled and handled once');
	is(ids($shop->listener('quick')->ask(op => 'fetch', max => 2)), '3 4', "$copy: a listener goes on from its place");
	is(ids($shop->listener('slow')->ask(op => 'fetch', max => 2)),  '1 2', "$copy: and another from its own");
	$worker = steady_worker($copy);
	is(ids($worker->ask(op => 'take', tasks => 5)), 3, "$copy: leases hold");
	is($worker->ask(op => 'done', receipts => [ $job->{receipt} ])->{done}, 1, "$copy: so does a worker's receipt");
	is($sql->("SELECT dbqueue.ack('jobs', '$receipt')"), 't', "$copy: and a consumer's");
	wait_for_ids($node, 'orders', [ @far, $sold ], "$copy: the target gets only what is new", dbname => 'far');

	$worker->hang_up;
	succeeds('dropdb', $_) for $copy, 'far';
	succeeds(qw(createdb --template=far_before far));
}

done_testing();
