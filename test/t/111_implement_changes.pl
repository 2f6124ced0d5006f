# Changes and drops reach a site with the next implement(), and lose no message without force.
use strict;
use warnings FATAL => 'all';

use DBQueue::Domain qw(new_site add_server implement);
use DBQueue::Test qw(wait_for_query);
use Test::More;

my $hq = new_site('hq', "timezone = 'Asia/Tokyo'\nintervalstyle = sql_standard");
my $site = new_site('site', "timezone = 'America/Lima'\ndatestyle = 'SQL, DMY'");

sub at_site
{
	my ($sql) = @_;
	return $site->safe_psql('postgres', $sql);
}

# Runs statements at the catalog, and then implement().
sub change
{
	my ($sql) = @_;
	$hq->safe_psql('postgres', $sql);
	return implement($hq);
}

add_server($hq, 'site', $site);
at_site(q{SELECT create_queue('old'), create_queue('own'), enqueue('old', '1')});
unlike(
	change(
		q{SELECT create_domain('retail', 'hq'), create_data_source('site');
		SELECT create_message_type('sale', 'n int');
		SELECT create_queue('site:out', '{sale}', 'visible', 'source'), create_queue('site:in', '{sale}');
		SELECT create_transfer('move', 'site:out', 'site:in')}),
	qr/:/, 'the site is set up');

is(change(q{SELECT create_queue('site:old', capacity => 5)}), 'site adopt queue old', 'a queue is adopted');
is(at_site(q{SELECT (SELECT count(*) FROM dbq.old), capacity FROM queue_options WHERE name = 'old'}),
	'1|5', 'with its messages');
is(change(q{SELECT create_queue('site:own'), drop_queue('site:own', force => true)}),
	'', "a definition that never reached the site drops nothing of the site's own");

$hq->safe_psql('postgres', q{SELECT add_message_column('sale', 'note text')});
is($hq->safe_psql('postgres', 'SELECT name FROM queues WHERE NOT implemented'),
	"in\nout", "a new column outdates the type's queues");
is(implement($hq), 'site alter message_type sale', 'it is added at the site');
is(at_site('SELECT count(note) FROM dbq.out'), 0, 'and to its visible queue');

is( change(
		q{SELECT create_queue('site:dead'), set_option('queue', 'site:in', 'dead_letter', 'dead'),
			set_option('queue', 'site:in', 'max_attempts', 3), create_qtm('site:night', 2),
			set_option('transfer', 'move', 'qtm', 'night'),
			set_option('transfer', 'move', 'retention', interval '1 day 2 h'),
			set_option('transfer', 'move', 'starts_at', timestamptz '2100-01-02 03:00+09'),
			set_option('transfer', 'move', 'every', '1 day')}),
	"site create queue dead\nsite create qtm night\nsite alter queue in\nsite alter transfer move",
	'options change, after what they need');
is( at_site(q{SELECT qtm, state, next_run = '2100-01-02 03:00+09' FROM services}),
	'night|scheduled|t', 'the schedule arrives');
is(implement($hq), '', 'and reads the same under other settings');

is( change(
		q{SELECT set_option('transfer', 'move', option, NULL) FROM unnest('{every,starts_at}'::text[]) option;
		SELECT pause('move'), stop_qtm('site:night'), set_option('qtm', 'site:default', 'instances', 2)}),
	"site alter qtm night\nsite adopt qtm default\nsite alter transfer move",
	'a pause and a stop are changes too');
is(at_site('SELECT state, next_run FROM services'), 'paused|', 'the transfer is paused');
at_site('SELECT dbq.enq_out(1)');
change(q{SELECT resume('move'), start_qtm('site:night')});
wait_for_query($site, 'SELECT count(*) FROM dbq.in', 1, 'and resumed');
at_site(q{SELECT pause('move')});
is(implement($hq), '', "the site's own pause is respected");
at_site('SELECT dbq.enq_out(2)');

like(
	change(q{SELECT create_transfer('copy', 'site:out', 'site:in', 'night', subject => 'none'), drop_service('move')}),
	qr/^site drop transfer move: .*has not sent all its messages/m,
	'a transfer with a backlog is not dropped');
at_site(q{SELECT resume('move')});
wait_for_query($site, 'SELECT sum(backlog) FROM services', 0, 'it goes on sending');
is(implement($hq), 'site drop transfer move', 'and is dropped once it is done');

at_site(q{SELECT create_queue('next', '{sale}', role => 'source')});
like(
	change(
		q{SELECT create_queue('site:next', '{sale}'), set_option('transfer', 'copy', 'target', 'site:next'),
			drop_queue('site:in', force => true)}),
	qr/role .* cannot change.*\n.*waits for queue "next"\nsite drop queue in: waits for transfer "copy"\z/,
	'a forced drop waits for the transfer that is to move away');
at_site(q{SELECT drop_queue('next')});
is( implement($hq),
	"site create queue next\nsite alter transfer copy\nsite drop queue in",
	'until it has moved');

like(change(q{SELECT drop_queue('site:old')}), qr/still holds messages/, 'a queue with messages stays');
is( $hq->safe_psql('postgres', q{SELECT state, backlog FROM domain_status() WHERE entity = 'old'}),
	'dropping|1', 'domain_status says so');
is(change(q{SELECT create_queue('site:old', capacity => 5)}), '', 'defining it again calls off the drop');
like(
	change(q{SELECT drop_queue('site:old'), create_queue('site:old', role => 'source')}),
	qr/create queue old: waits for the drop of queue "old"/,
	'a successor waits for the drop');
at_site(q{SELECT dequeue('old')});
is(implement($hq), "site drop queue old\nsite create queue old", 'and follows it');
at_site(q{SELECT enqueue('old', '1')});
like(change(q{SELECT drop_queue('site:old')}), qr/still holds messages/, 'a drop is refused');
is(change(q{SELECT drop_queue('site:old', force => true)}), 'site drop queue old', 'until force is added');

# The site commits, and the catalog does not hear of it.
$hq->safe_psql('postgres', q{SELECT create_queue('site:lost'); BEGIN; SELECT implement(); ROLLBACK});
is(change(q{SELECT drop_queue('site:lost')}), 'site drop queue lost', 'an unconfirmed queue is dropped');

at_site(q{SELECT create_message_type('memo', 'n text')});
like(
	change(q{SELECT create_message_type('memo', 'n int'), create_queue('site:memos', '{memo}')}),
	qr/column "n" .* is text here, but integer .*\n.*memos: waits for message type "memo"/,
	'a type that differs is named by its column');

is( change(q{SELECT drop_message_type(name, force => true) FROM unnest('{memo,sale}'::text[]) name}),
	"site drop transfer copy\nsite drop queue next\nsite drop queue out\nsite drop message_type sale",
	'a type is dropped where the catalog made it');
is(at_site(q{SELECT string_agg(name, ' ') FROM queues}), 'dead own', "the site's own queue is left");

done_testing();
