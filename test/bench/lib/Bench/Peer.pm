# A second server, which sends to the benchmark's own. It has the same settings, and logical WAL.
package Bench::Peer;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(sql);
use Carp qw(croak);
use Exporter qw(import);
use FindBin;

our @EXPORT_OK = qw(start_peer stop_peer);

my $DIRECTORY = "$ENV{DBQUEUE_SANDBOX}/peer";

sub _shell
{
	my ($commands) = @_;
	system('bash', '-ec', "source \"\$1\"; peer=\$2\n$commands",
		'bash', "$FindBin::RealBin/../../scripts/common.sh", $DIRECTORY) == 0
	  or croak "failed: $commands";
	return;
}

# Returns a connection string, which serves as the name of a database, like create_database's.
sub start_peer
{
	_shell(<<~'SH');
		mkdir -m 700 "$peer"
		give_to_server_user "$peer"
		cd "$peer"
		as_server_user initdb --no-sync --auth=trust --username=postgres --encoding=UTF8 --no-locale \
			--pgdata=data >/dev/null
		cat "$PGDATA/postgresql.conf" - >data/postgresql.conf <<<"
			unix_socket_directories = '$peer'
			wal_level = logical"
		as_server_user pg_ctl start --silent --pgdata=data --log=server.log </dev/null
		SH
	my $database = "host=$DIRECTORY dbname=postgres";
	sql($database, q{CREATE EXTENSION dbqueue; SELECT dbqueue.create_message_type('job', 'payload text')});
	return $database;
}

sub stop_peer
{
	_shell(<<~'SH');
		cd /
		as_server_user pg_ctl stop --silent --mode=immediate --pgdata="$peer/data"
		rm -r "$peer"
		SH
	return;
}

1;
