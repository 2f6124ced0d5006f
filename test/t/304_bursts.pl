# A plain publisher holds back for a subscriber that keeps up, and not for one that has stopped.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_node wait_for_query);
use IO::Select;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils ();
use Test::More;
use Time::HiRes qw(sleep);

# Several times what the socket keeps.
my $BURST = 30_000;

my $node = new_node('main', preload => 1);
my $path = PostgreSQL::Test::Utils::tempdir_short() . '/feed';
$node->safe_psql('postgres',
	"SELECT dbqueue.create_queue('q', role => 'source'); SELECT dbqueue.create_publisher('feed', 'q', 'ipc://$path')");
wait_for_query($node, 'SELECT state FROM dbqueue.services', 'running', 'the publisher listens');

sub subscribe
{
	my $socket = IO::Socket::UNIX->new(Peer => $path) or BAIL_OUT("cannot connect: $!");
	syswrite $socket, pack 'a4nn', "\0SP\0", 0x21, 0;
	sysread $socket, my $greeting, 8;
	return $socket;
}

my ($stopped, $steady) = (subscribe(), subscribe());
my $select = IO::Select->new($steady);
$node->safe_psql('postgres', "SELECT dbqueue.enqueue('q', '0')") until $select->can_read(0.1);
$node->safe_psql('postgres',
	"SELECT count(dbqueue.enqueue('q', to_jsonb(repeat('x', 200)), subject => 'burst', id => n)) FROM generate_series(1, $BURST) n");

# The pauses make it far slower than the publisher.
my ($bytes, $count, $last) = ('', 0, 0);
while ($last < $BURST && $select->can_read($PostgreSQL::Test::Utils::timeout_default))
{
	sysread $steady, $bytes, 65_536, length $bytes or last;
	while ($bytes =~ /q:burst\0[^\0]*?"msg_id":(\d+),/gc)
	{
		$last = $1;
		$count++;
	}
	$bytes = substr $bytes, pos($bytes) // 0;
	sleep 0.005;
}
is($count, $BURST, 'a steady subscriber misses nothing, although another reads nothing at all');

done_testing();
