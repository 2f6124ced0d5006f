# Publishers, and the program that receives from them.
package Bench::Socket;

use strict;
use warnings FATAL => 'all';

use Bench::Peer qw(free_port);
use Bench::Server qw(await program sql);
use Exporter qw(import);

our @EXPORT_OK = qw(client publish);

sub client
{
	return program('client', 'nng');
}

# publish(Bench::Queue, CERTIFIED): returns the url, once a publisher of the queue's name is there.
sub publish
{
	my ($queue, $certified) = @_;
	my $name = $queue->{name};
	my $url = 'tcp://127.0.0.1:' . free_port();

	sql($queue->{database}, "SELECT dbqueue.create_publisher('$name', '$name', '$url', $certified)");
	await($queue->{database}, "SELECT state = 'running' FROM dbqueue.services WHERE name = '$name'");
	return $url;
}

1;
