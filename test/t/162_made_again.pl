# Each kind of entity is dropped and made again, at either end, and goes on where it was.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Session;
use DBQueue::Shop;
use DBQueue::Test qw(new_node wait_for);
use Test::More;

my $node = new_node('main', preload => 1, conf => "max_worker_processes = 24\nmax_prepared_transactions = 1");
my $shop = DBQueue::Shop->new($node, 'shop');
my ($here, $far) = map { DBQueue::Database->at($node, $_) } qw(shop far);
my %create = (
	near => q{create_transfer('near', 'orders', 'plant', retention => '1 day')},
	far  => q{create_transfer('far', 'orders', 'far:site:orders', retention => '1 day')},
	news => "create_publisher('news', 'orders', 'ipc://$shop->{sockets}/news')",
	feed => "create_publisher('feed', 'orders', 'ipc://$shop->{sockets}/feed', certified => true)");
my ($last, $first_near, $first_far) = (0, 1, 1);

sub sells
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$here->query($shop->sale(++$last));
	$here->await_ids('plant', [ $first_near .. $last ], "$name: here");
	return $far->await_ids('orders', [ $first_far .. $last ], "$name: there");
}

sub fetched
{
	my ($listener) = @_;
	my $reply = $shop->listener($listener)->ask(op => 'fetch', max => 100);
	return $reply->{error}{message} // join ' ', map { $_->{msg_id} } @{ $reply->{messages} };
}

$here->query(q{SELECT set_option('transfer', 'far', 'retention', '1 day'::interval)});
sells('messages are sent and retained') for 1 .. 2;

$here->query(q{SELECT drop_service(name, force => true) FROM unnest('{near,far,news}'::text[]) name});
$here->query($shop->sale(++$last));
like($here->messages("SELECT $create{near}, $create{far}, $create{news}"),
	qr/transfer "near" goes on where it was.*\n.*rewind\('near', 0\)/, 'a service says that it goes on');
sells('transfers repeat nothing');
$here->await(q{SELECT delivered FROM services WHERE name = 'news' AND backlog = 0}, $last, 'nor does a publisher');

# The index keeps a parcel from committing until its transfer has been made again.
my $gate = DBQueue::Session->new($node, dbname => 'far');
$gate->query(<<~'SQL');
	CREATE FUNCTION pass(n bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql SET lock_timeout = 0
		AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN n; END';
	CREATE INDEX ON dbq.orders (public.pass(msg_id));
	SELECT pg_advisory_lock(1);
	SQL
$here->query($shop->sale(++$last));
$far->await(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory'}, 1, 'a parcel is in flight');
$here->query(q{SELECT drop_service('far', force => true)});
$here->query("SELECT $create{far}");
$gate->quit;
sells('it arrives once');

$far->query(q{SELECT drop_queue('orders', force => true), create_queue('orders')});
$here->query("SELECT drop_queue('plant', force => true), create_queue('plant'), $create{near}");
$first_near = $first_far = $last + 1;
sells('targets that are made again get only what is new');

$far->query('DROP TABLE dbq.orders');
my $dump = $far->save;
$far->drop;
$far->restore('far', $dump)->query(q{SELECT create_queue('orders')});
$here->query(q{SELECT run_now('far')});
$first_far = $last + 1;
sells('also after a plain DROP TABLE, and a restore');

$here->query(q{DROP SERVER site CASCADE});
my $remedy = q{SELECT remedy FROM health WHERE entity = 'transfer far'};
$here->await($remedy, qr/^Run CREATE SERVER site FOREIGN DATA WRAPPER dbqueue/, 'health says how to make a server again');
$here->query(q{SELECT drop_data_source('far:site', force => true)});
$here->add_server(other => $far);
$here->query("SELECT create_data_source('far:site', 'other'), $create{far}");
sells('a data source and its server are made again');

my $quick = $shop->listener('quick');
$quick->ask(op => 'confirm', upto => $quick->ask(op => 'fetch', max => 2)->{messages}[1]{msg_no});
$here->query(q{SELECT drop_listener('feed', 'quick', force => true)});
$shop->{secrets}{quick} = $here->query(q{SELECT add_listener('feed', 'quick')});
is(fetched('quick'), "@{[ 3 .. $last ]}", 'a listener gets just what it had not confirmed');

$here->query(q{SELECT create_qtm('spare'), set_option('transfer', 'near', 'qtm', 'spare'), drop_qtm('spare', force => true)});
$dump = $here->save;
$here->drop;
$here->restore('shop', $dump);
$here->query('SELECT ' . join(', ', @create{qw(near far feed)}) . q{; SELECT resume(name) FROM services});
$shop->{secrets}{$_} = $here->query("SELECT add_listener('feed', '$_')") for qw(quick slow);
sells('the services of a dropped QTM are made again, after a restore');
is(fetched('quick'), "@{[ 3 .. $last ]}", "a publisher's listener goes on from its place");
is(fetched('slow'),  "@{[ 1 .. $last ]}", 'and another from its own');

$here->query(q{SELECT enqueue('jobs', '{"name": "radio"}', id => 1)});
$here->await('SELECT qtm FROM schedulers WHERE active', 'default', 'the worker group has its scheduler');
my $worker = $shop->worker;
my $job    = $worker->ask(op => 'take', tasks => 1)->{messages}[0];
$here->query(q{SELECT drop_service('pool'), drop_service('book'), drop_service('bill')});
wait_for(sub { $shop->sockets }, 'feed', "the group's socket closes");
$here->query($shop->sale(++$last));
$shop->{secrets}{pool} = $here->query("SELECT create_worker_group('pool', 'jobs', 'ipc://$shop->{sockets}/pool')");
wait_for(sub { $shop->worker->ask(op => 'done', receipts => [ $job->{receipt} ])->{done} },
	1, "a worker group's lease outlives it");
$here->query(<<~'SQL');
	SELECT create_poller('bill', 'invoices', 'work', status_column => 'state', read_value => 'read'),
		   create_handler('book', 'work', 'book'), drop_capture('sales'), create_capture('sales', 'sales', 'changes');
	SQL
sells('a poller, a handler and a capture are made again');
$here->await(q{SELECT string_agg(id::text, ' ' ORDER BY id) FROM booked}, "@{[ 1 .. $last ]}", 'each row is handled once');
is($here->query('SELECT count(*) FROM dbq.changes'), $last, 'and captured once');

$here->query(q{SELECT create_queue('archive'), create_transfer('renamed', 'orders', 'archive')});
$here->await_ids('archive', [ 1 .. $last ], 'a transfer with a new name starts at the oldest message');
$here->query(q{SELECT drop_service('renamed'), create_queue('annex'), create_transfer('renamed', 'orders', 'annex')});
$here->await_ids('annex', [ 1 .. $last ], 'and so does one with a new target');

$here->query("SELECT drop_queue('orders', force => true), create_queue('orders', role => 'source'), $create{near}, $create{far}");
sells('a source is made again');

$here->query(<<~'SQL');
	SELECT set_option('transfer', name, 'retention', '0'::interval) FROM unnest('{near,far}'::text[]) name;
	SELECT drop_service('near', force => true);
	SQL
$here->enqueue('orders', 99, 99);
$here->await_ids('orders', [], 'a message leaves while a transfer does not exist');
like($here->messages("SELECT $create{near}"), qr/WARNING: +transfer "near" may have missed/, 'making it again warns');
my $omissions = q{SELECT entity FROM health WHERE problem ~ 'may have missed'};
is($here->query($omissions), 'transfer near', 'and so does health');
is($here->query("SELECT FROM resume('near'); $omissions") =~ s/\s//gr, '', 'until resume');

# Another reader is ahead, but only over numbers that have no message.
my ($drop_slow, $make_slow) = (q{SELECT dbqueue.drop_service('slow', force => true)}, q{SELECT dbqueue.create_subscription('slow', 'gappy')});
$here->query(<<~"SQL");
	SELECT create_queue('gappy', role => 'source'), create_subscription('fast', 'gappy'); $make_slow;
	SELECT enqueue('gappy', '1'); SELECT count(*) FROM consume('slow'); SELECT enqueue('gappy', '2'); SELECT count(*) FROM consume('fast');
	SELECT discard('gappy', msg_no) FROM browse('gappy');
	$drop_slow; $make_slow;
	SQL
is($here->query($omissions), '', 'a gap that was there before a drop is no loss');
my $remaker = DBQueue::Session->new($node, dbname => 'shop');
$remaker->query("BEGIN; $drop_slow");
$here->query(<<~'SQL');
	BEGIN; SELECT enqueue('gappy', '3'); PREPARE TRANSACTION 'gap'; ROLLBACK PREPARED 'gap';
	SELECT enqueue('gappy', '4'); SELECT count(*) FROM consume('fast');
	SQL
$remaker->query("$make_slow; COMMIT");
$remaker->quit;
is($here->query("$omissions UNION ALL SELECT body::text FROM peek('slow')"), '4', 'nor is one between a drop and a creation in one transaction');
$here->query(q{SELECT drop_service('slow', force => true), drop_service('fast'), drop_queue('gappy', force => true); DELETE FROM _bookmark WHERE name IN ('slow', 'fast')});

# An empty source has nothing that a bookmark could keep from being repeated.
$here->query(<<~'SQL');
	SELECT drop_service('far'), drop_service('near');
	UPDATE _bookmark SET dropped_at = dropped_at - interval '31 days';
	SELECT create_transfer('brief', 'orders', 'plant'), drop_service('brief');
	SQL
is($here->query(q{SELECT string_agg(name, ' ' ORDER BY name) FROM _bookmark}),
	'brief far', 'a spent bookmark goes, unless its target is in another database');

$far->query(q{SELECT create_queue('unused'), drop_queue('orders', force => true)});
$here->query(q{SELECT create_transfer('unused', 'orders', 'far:site:unused')});
$far->await(q{SELECT count(*) FROM _arrival WHERE queue_name = 'unused'}, 1, 'a transfer has met its target');
$here->query(q{SELECT drop_service('unused')});
$far->query(q{SELECT drop_queue('unused'), create_queue('other'), drop_queue('other')});
is($far->query('SELECT DISTINCT queue_name FROM _arrival'), 'orders', 'a cursor that has passed nothing goes with its queue');
$far->await(<<~'SQL', 'services of brief', 'and the turns of dropped entities go at a later drop');
	DO 'BEGIN PERFORM create_queue(''brief''), drop_queue(''brief''); END';
	SELECT key FROM _turn WHERE key ~ '^services of'
	SQL

done_testing();
