# More servers, with the settings of the benchmark's own. They also listen on loopback TCP.
package Bench::Peer;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(install recycle_wal sql);
use Carp qw(croak);
use Exporter qw(import);
use FindBin;
use IO::Socket::INET;

our @EXPORT_OK = qw(free_port restart_peer start_peer stop_peers);

my @directories;

sub _shell
{
	my ($directory, $commands, @arguments) = @_;
	system('bash', '-ec', "source \"\$1\"; peer=\$2\n$commands",
		'bash', "$FindBin::RealBin/../../scripts/common.sh", $directory, @arguments) == 0
	  or croak "failed: $commands";
	return;
}

sub _password
{
	open my $random, '<:raw', '/dev/urandom' or croak "cannot open /dev/urandom: $!";
	read $random, my $bytes, 16 or croak "cannot read /dev/urandom: $!";
	close $random;
	return unpack 'H*', $bytes;
}

sub free_port
{
	return IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1)->sockport;
}

# start_peer(NAME, SETTING...) returns {database, tcp, port, password, directory}. The first two are
# connection strings, which serve as the name of a database.
sub start_peer
{
	my ($name, @settings) = @_;
	my ($directory, $port, $password) = ("$ENV{DBQUEUE_SANDBOX}/$name", free_port(), _password());
	_shell($directory, <<~'SH', join "\n", "port = $port", @settings);
		mkdir -m 700 "$peer"
		give_to_server_user "$peer"
		cd "$peer"
		as_server_user initdb --no-sync --auth-local=trust --auth-host=scram-sha-256 --username=postgres \
			--encoding=UTF8 --no-locale --pgdata=data >/dev/null
		cat "$PGDATA/postgresql.conf" - >data/postgresql.conf <<<"
			unix_socket_directories = '$peer'
			listen_addresses = '127.0.0.1'
			$3"
		as_server_user pg_ctl start --silent --pgdata=data --log=server.log </dev/null
		SH
	push @directories, $directory;

	my $database = install("host=$directory port=$port dbname=postgres");
	sql($database, "ALTER ROLE postgres PASSWORD '$password'");
	recycle_wal($database);
	return {
		database => $database,
		tcp => "host=127.0.0.1 port=$port dbname=postgres user=postgres password=$password",
		port => $port,
		password => $password,
		directory => $directory,
	};
}

sub restart_peer
{
	my ($peer) = @_;
	_shell($peer->{directory}, <<~'SH');
		cd "$peer"
		as_server_user pg_ctl restart --silent --timeout=600 --pgdata=data --log=server.log </dev/null
		SH
	return;
}

sub stop_peers
{
	_shell($_, <<~'SH') for splice @directories;
		cd /
		as_server_user pg_ctl stop --silent --mode=immediate --pgdata="$peer/data"
		rm -r "$peer"
		SH
	return;
}

1;
