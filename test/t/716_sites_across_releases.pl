# A site that still runs the last release: what the catalog can do there, and what waits for the update.
use strict;
use warnings FATAL => 'all';

use DBQueue::Domain   qw(add_server implement new_site);
use DBQueue::Test     qw(enqueue_ids new_node wait_for_ids wait_for_query);
use DBQueue::Versions qw(earlier_commit move_data);
use Test::More;

my $old = new_node('old', preload => 1, install_path => earlier_commit(), conf => "search_path = 'public, dbqueue'\n");
my $hq  = new_site('hq');

sub at_hq    { my ($sql) = @_; return $hq->safe_psql('postgres', $sql); }
sub error_of { my ($sql) = @_; return ($hq->psql('postgres', $sql))[2]; }

add_server($hq, 'site', $old);
$old->safe_psql('postgres', <<~'SQL');
	CREATE TABLE orders (id integer PRIMARY KEY);
	CREATE FUNCTION work(m message) RETURNS void LANGUAGE sql AS '';
	SQL
at_hq(<<~'SQL');
	SELECT create_domain('retail', 'hq'), create_data_source('site');
	SELECT create_queue('site:dead'), create_queue('site:in'), create_queue('site:jobs');
	SELECT create_queue('site:out', role => 'source', dead_letter => 'dead');
	SELECT create_transfer('move', 'site:out', 'site:in', retention => '1 day');
	SELECT define('handler', 'site:work', '{"queue": "jobs", "function": "work"}');
	SELECT define('cron', 'site:tick', '{"queue": "jobs", "cron": "@yearly"}');
	SELECT define('subscription', 'site:audit', '{"queue": "out"}');
	SELECT define('poller', 'site:drain', '{"queue": "jobs", "source_table": "orders", "strategy": "delete"}');
	SELECT define('capture', 'site:orders', '{"queue": "jobs", "source_table": "orders", "key_columns": ["id"]}');
	SELECT define('cron', 'site:brief', '{"queue": "jobs", "cron": "@yearly"}');
	SQL

my @waiting  = ('handler work', 'cron tick', 'subscription audit', 'poller drain', 'capture orders');
my $outcomes = implement($hq);
like($outcomes, qr/^site create transfer move$/m, 'an old site takes queues and transfers');
for (@waiting)
{
	my ($kind) = split;
	like($outcomes, qr/^site create $_: .*version 0.1.0 .* cannot take a $kind .*EXTENSION dbqueue UPDATE/m, "a $kind fails by name");
}
like($outcomes, qr/orders: .*lacks the option key_columns\./, 'as does a new option');
at_hq(q{SELECT drop_service('brief')});
unlike(implement($hq), qr/brief/, 'such a definition can be dropped');

$old->safe_psql('postgres', 'CREATE INDEX picky ON dbq.in ((1 / ((msg_id - 2) * (msg_id - 3))))');
enqueue_ids($old, 'out', 1, 4);
my @number = (undef, split /\n/, at_hq(q{SELECT msg_no FROM browse('site:out')}));
is(scalar @number, 5, 'its queues can be browsed');

my $state = q{SELECT state, backlog FROM services WHERE name = 'move'};
wait_for_query($old, $state, 'blocked|3', 'a message blocks');
at_hq("SELECT skip_message('site:move', $number[2])");
wait_for_query($old, $state, 'blocked|2', 'it is skipped, and the next one blocks');
like(error_of("SELECT skip_message('site:move', $number[2])"), qr/is not blocked by message/, 'which a second call spares');
$old->safe_psql('postgres', 'DROP INDEX dbq.picky');
at_hq(q{SELECT run_now('site:move')});
wait_for_query($old, $state, 'running|0', 'the transfer catches up');
at_hq("SELECT redrive('site:dead', to_queue => 'in'), rewind('site:move', $number[4])");
wait_for_ids($old, 'in', [ 1, 3, 4, 2, 4 ], 'redrive and rewind work');
like(error_of(q{SELECT rewind_to('site:move', now())}), qr/lacks the function rewind_to/, 'a new function fails by name');

my $site = move_data($old);
$site->safe_psql('postgres', 'ALTER EXTENSION dbqueue UPDATE');
is(implement($hq), join("\n", map { "site create $_" } @waiting), 'after the update, the rest is carried out');
is(implement($hq), '', 'once');

done_testing();
