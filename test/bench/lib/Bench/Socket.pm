# Publishers, and the program that receives from them.
package Bench::Socket;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(sql);
use Carp          qw(croak);
use Exporter      qw(import);
use FindBin;
use IO::Socket::INET;

our @EXPORT_OK = qw(await client publish);

# Returns the path of the program made from client.c.
sub client
{
	my $program = "$ENV{DBQUEUE_SANDBOX}/bench-client";
	-x $program
	  or system('cc', '-O2', '-o', $program, "$FindBin::RealBin/client.c", '-lnng') == 0
	  or croak 'cannot build the client';
	return $program;
}

sub await
{
	my ($database, $condition) = @_;
	return sql($database, <<~"SQL");
		SET statement_timeout = '10 min';
		DO \$\$ BEGIN
			WHILE ($condition) IS NOT TRUE LOOP
				COMMIT;
				PERFORM pg_sleep(0.01);
			END LOOP;
		END \$\$
		SQL
}

# publish(Bench::Queue, CERTIFIED): returns the url, once a publisher of the queue's name is there.
sub publish
{
	my ($queue, $certified) = @_;
	my $name = $queue->{name};
	my $url  = 'tcp://127.0.0.1:' . IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1)->sockport;

	sql($queue->{database}, "SELECT dbqueue.create_publisher('$name', '$name', '$url', $certified)");
	await($queue->{database}, "SELECT state = 'running' FROM dbqueue.services WHERE name = '$name'");
	return $url;
}

1;
