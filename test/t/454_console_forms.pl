# The console's forms take their fields from dbqueue.options, and follow it when it changes.
use strict;
use warnings FATAL => 'all';

use DBQueue::Console;
use DBQueue::Operator qw(confirm fill in_row new_service open_form shows start submit value_of);
use DBQueue::Test     qw(new_node);
use JSON::PP;
use Test::More;

my $node    = new_node('main');
my $console = DBQueue::Console->new($node);
my $browser = start($console);
my $sockets = 'ipc://' . $node->host;

sub sql
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

# The help of each field of the open form, by the field's name.
sub fields
{
	return $browser->evaluate(<<~'JS');
		Object.fromEntries([...document.querySelectorAll('dialog .field')].map((row) =>
			[row.querySelector('[name]').name, row.querySelector('small')?.textContent]))
		JS
}

sub described
{
	my ($kind, $condition) = @_;
	return decode_json(
		sql("SELECT json_object_agg(name, help) FROM dbqueue.options WHERE kind = '$kind' AND $condition"));
}

# The create form must have a field for every option. It may have others, such as the name.
sub check_create_form
{
	my ($kind, @way) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	open_form(@way);
	my ($fields, $options) = (fields(), described($kind, 'true'));
	return is_deeply({ %$fields{ keys %$options } }, $options, "a new $kind has every option, with its help");
}

check_create_form(domain => 'domain', 'New domain');

sql(<<~"SQL");
	CREATE TABLE outbox (id int PRIMARY KEY, note text);
	CREATE FUNCTION ship(dbqueue.message) RETURNS void LANGUAGE sql AS '';
	CREATE SERVER boston FOREIGN DATA WRAPPER dbqueue OPTIONS (host '@{[ $node->host ]}', port '1');
	SELECT dbqueue.create_domain('acme', 'hq'), dbqueue.create_data_source('boston');
	SELECT dbqueue.create_queue('dead'), dbqueue.create_queue('news', role => 'source');
	SELECT dbqueue.create_queue('jobs', capacity => 9007199254740993), dbqueue.create_queue('boston:inbox');
	SELECT dbqueue.create_qtm('night', instances => 2), dbqueue.create_token_group('lead');
	SELECT dbqueue.create_transfer('move', 'news', 'jobs', retention => '90 min', every => '1 day');
	SELECT dbqueue.create_publisher('feed', 'news', '$sockets/feed', message_types => '{json}');
	SELECT dbqueue.create_handler('ship', 'jobs', 'ship'), dbqueue.create_worker_group('pool', 'dead', '$sockets/pool');
	SELECT dbqueue.create_poller('drain', 'outbox', 'dead', 'delete', order_by => '{note,id}', qtm => NULL);
	SELECT dbqueue.create_cron('yearly', 'dead', '\@yearly', '{"n": 9007199254740993}');
	SELECT dbqueue.create_subscription('audit', 'news', 'newest', subject => 'a.*');
	SELECT dbqueue.create_capture('changes', 'outbox', 'dead', operations => '{update,insert}');
	SQL

my %create = (
	queue        => [ 'queues', 'New queue' ],
	qtm          => [ 'qtms',   'New QTM' ],
	token_group  => [ 'qtms',   'New token group' ],
	message_type => [ 'types',  'New type' ],
	data_source  => [ 'domain', 'New data source' ],
	map { $_ => [ new_service($_) ] } qw(transfer publisher subscription handler worker_group poller cron capture));
my %change = (
	queue        => [ 'queue/acme:hq:jobs', 'Change' ],
	qtm          => [ 'qtms',               in_row('night', 'Change') ],
	token_group  => [ 'qtms',               in_row('lead', 'Change') ],
	domain       => [ 'domain',             in_row('hq', 'Change') ],
	data_source  => [ 'domain',             in_row('boston', 'Change') ],
	capture      => [ 'services',           in_row('changes', 'Change') ],
	transfer     => [ 'service/hq:move',    'Change' ],
	publisher    => [ 'service/hq:feed',    'Change' ],
	subscription => [ 'service/hq:audit',   'Change' ],
	handler      => [ 'service/hq:ship',    'Change' ],
	worker_group => [ 'service/hq:pool',    'Change' ],
	cron         => [ 'service/hq:yearly',  'Change' ],
	poller       => [ 'service/hq:drain',   'Change' ]);

is(sql('SELECT DISTINCT kind FROM dbqueue.options WHERE changeable ORDER BY 1'),
	join("\n", sort keys %change), 'every kind has a form');
check_create_form($_, @{ $create{$_} }) for sort keys %create;
for my $kind (sort keys %change)
{
	is(open_form(@{ $change{$kind} }), '-- Nothing has changed.', "the form of a $kind starts from its options");
	is_deeply(fields(), described($kind, 'changeable'), 'and has just those that can change, with their help');
}

open_form(@{ $change{queue} });
is(value_of('capacity'), '9007199254740993', 'no number is rounded');
submit(qr/Changed queue jobs: capacity from 9007199254740993 to none/, max_attempts => 3, dead_letter => \'dead', capacity => '');
is(sql(q{SELECT capacity, max_attempts, dead_letter FROM dbqueue.queue_options WHERE name = 'jobs'}),
	'|3|dead', 'options that need each other change together, and an emptied one is cleared');

open_form(@{ $change{queue} });
submit('Changed queue jobs: backoff from none to 10 s, 1 h 30 min.', backoff => '10 s, 90 min');
is(sql(q{SELECT backoff FROM dbqueue.queue_options WHERE name = 'jobs'}),
	'{00:00:10,01:30:00}', 'a list of intervals can be typed');
is(open_form(@{ $change{queue} }), '-- Nothing has changed.', 'and is read back');
is(value_of('backoff') =~ s/, */, /gr, '10 s, 1 h 30 min', 'in words');

open_form(@{ $change{handler} });
submit('Changed handler ship: timeout from 10 min to none.', timeout => '');
is(sql(q{SELECT options -> 'timeout' FROM dbqueue.service_options WHERE name = 'ship'}), 'null', 'an option that has a default can be emptied');

open_form(@{ $change{cron} });
is(value_of('body'), '{"n": 9007199254740993}', 'a body is shown as JSON');
submit(qr/Changed cron yearly/, body => '[9007199254740995]', cron => '0 0 29 2 *');
shows('//main', qr/0 0 29 2 \*.*\[9007199254740995\]/s, 'and changes without being rounded');

open_form('queue/acme:boston:inbox', 'Change');
submit(qr/Changed queue boston:inbox.*next Implement/, capacity => 7, ordering => \'priority');
is(sql(q{SELECT definition -> 'capacity' FROM dbqueue._plan WHERE name = 'inbox'}), 7, 'a planned queue changes too');

open_form(@{ $change{qtm} });
sql(q{SELECT dbqueue.drop_qtm('night')});
fill(instances => 3, tokens => 2);
confirm();
shows('//dialog', qr/QTM night no longer exists/, 'a change does not bring back what has been dropped');
is(sql(q{SELECT count(*) FROM dbqueue.qtms WHERE name = 'night'}), 0, 'which stays away');

# This server now plays a later version, with a new option, and with two that no create_ function takes.
sql(<<~'SQL');
	SELECT format($$CREATE OR REPLACE VIEW dbqueue.options AS (%s) UNION ALL
		SELECT 'queue', 'shelf_colour', 'text', 'red', '{red,green}', false, true, 'The colour of the shelf.', false$$,
		rtrim(pg_get_viewdef('dbqueue.options'), ';')) \gexec
	UPDATE pg_proc SET proargnames = array_replace(array_replace(proargnames, 'capacity', 'a'), 'complete_time', 'b')
	WHERE oid IN ('dbqueue.create_queue'::regproc, 'dbqueue.create_worker_group'::regproc);
	SQL
open_form(@{ $change{queue} });
shows(q{//dialog//label[select/@name = 'shelf_colour']}, qr/^Shelf colour\b.*red.*green.*The colour of the shelf/s,
	'a new option gets a field, with its choices and help');
open_form(@{ $create{queue} });
is(value_of('shelf_colour'), 'red', 'and its default');

fill(name => 'dead', capacity => 5);
shows('//dialog//pre', qr/dbqueue\.define\(.*'dead'.*\{"capacity": 5\}/s, 'an option that is no argument needs define');
confirm();
shows('//dialog', qr/"dead" already exists/, 'which may not alter a queue that exists');
submit('Created queue small.', name => 'small');
is(sql(q{SELECT name, capacity FROM dbqueue.queue_options WHERE name IN ('dead', 'small') ORDER BY 1}),
	"dead|\nsmall|5", 'and only that has the option');

open_form(@{ $create{worker_group} });
fill(name => 'printers', queue => \'small', url => "$sockets/printers", complete_time => '1 min');
shows('//dialog//pre', qr/dbqueue\.define\(/, 'a worker group can need define too');
submit(qr/secret/);
shows('//dialog//pre', qr/^\w{32,}$/, 'and its secret is still shown');

is($console->post('run', define => { kind => 'queue', name => 'loose' })->{json}{error}{code},
	'22023', 'a call of define must say whether it creates');
is_deeply([ $browser->script_errors ], [], 'no script failed');
$console->stop;
done_testing();
