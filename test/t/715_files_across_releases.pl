# dbqueue enqueue reads files for a server of the last release, and before the update.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command  qw(bodies connect_to dbqueue);
use DBQueue::Test     qw(new_node);
use DBQueue::Versions qw(earlier_commit move_data);
use Test::More;

my $node = new_node('old', install_path => earlier_commit());
$node->safe_psql('postgres',
	"SELECT dbqueue.create_message_type('sale', 'qty int, day date'), dbqueue.create_queue('q', '{sale}')");

sub round_trip
{
	my ($input, @flags) = @_;
	connect_to($node);
	return (dbqueue([ qw(enqueue q), @flags ], $input))[2] . bodies((dbqueue([qw(dequeue q)]))[1]);
}

sub test_formats
{
	my $body = '{"day": "2026-04-03", "qty": 3}';

	is(round_trip("Qty;Day\n3,0;03.04.2026\n", qw(--format csv --delimiter ; --decimal-comma --date-order dmy)), $body, 'CSV');
	is(round_trip('[{"qty": 3, "day": "4/3/2026"}]', qw(--format array --date-order mdy)), $body, 'an array');
	like(round_trip('{"day": "03.04.2026"}'), qr/line 1: warning: .*--date-order/, 'the warning');
	return;
}

subtest 'the released server' => \&test_formats;
$node = move_data($node);
subtest 'the new library, before the update' => \&test_formats;
is(round_trip('{"qty": 3.0}'), '{"qty": 3}', 'which takes 3.0 in JSON too');

done_testing();
