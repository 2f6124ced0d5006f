# PgBouncer in transaction mode, which gives each transaction the next of three backends.
# Needs: pgbouncer
package DBQueue::PgBouncer;

use strict;
use warnings FATAL => 'all';

use DBQueue::Test           qw(wait_for);
use Exporter                qw(import);
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(append_to_file);

our @EXPORT_OK = qw(start_pgbouncer);

my @running;
END { local $? = $?; $_->kill_kill for @running }

# start_pgbouncer(NODE, USER, [PASSWORD]) returns the directory of its socket. The port is the node's.
sub start_pgbouncer
{
	my ($node, $user, $password) = @_;
	my ($host, $port) = ($node->host, $node->port);
	my $directory = PostgreSQL::Test::Utils::tempdir_short();
	my $auth_type = defined $password ? 'scram-sha-256' : 'trust';

	append_to_file("$directory/users", sprintf qq{"%s" "%s"\n}, $user, $password // '');
	append_to_file("$directory/pgbouncer.ini", <<~"INI");
		[databases]
		postgres = host=$host port=$port
		[pgbouncer]
		unix_socket_dir = $directory
		listen_port = $port
		auth_type = $auth_type
		auth_file = $directory/users
		pool_mode = transaction
		default_pool_size = 3
		server_round_robin = 1
		INI
	push @running, IPC::Run::start([ 'pgbouncer', "$directory/pgbouncer.ini" ], '<', \undef);
	wait_for(sub { -S "$directory/.s.PGSQL.$port" }, 1, 'PgBouncer listens');
	return $directory;
}

1;
