# The library refuses a frame that is not a message, and alters no value to make it fit.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(need_clients);
use DBQueue::Test    qw(wait_for);
use IO::Socket::UNIX;
use Test::More;

need_clients();
my $path      = PostgreSQL::Test::Utils::tempdir_short() . '/feed';
my $publisher = IO::Socket::UNIX->new(Local => $path, Listen => 1) or BAIL_OUT("could not listen: $!");
local $SIG{PIPE} = 'IGNORE';

sub outcome
{
	my ($member) = @_;
	my $frame = qq(q:\0{"msg_no":1,"msg_type":"json","msg_time":"","msg_sender":"","body":1,$member});
	my $subscriber = DBQueue::Command->start([ 'subscribe', "ipc://$path", '--count', 1 ]);
	my $connection = $publisher->accept;

	syswrite $connection, pack('a4nn', "\0SP\0", 0x20, 0) . pack('CQ>/a*', 1, $frame);
	wait_for(sub { $subscriber->out . $subscriber->err }, qr/"body"|not a message/, "$member is read");
	$subscriber->finish;
	return $subscriber->out ne '' ? 'printed' : 'refused';
}

is(outcome($_), 'printed', "$_ fits") for '"msg_priority":-2147483648', '"msg_attempts":2147483647';
is(outcome($_), 'refused', "$_ does not fit")
  for '"msg_priority":-2147483649', '"msg_attempts":4294967297', '"msg_id":9223372036854775808',
  '"msg_subject":1';

done_testing();
