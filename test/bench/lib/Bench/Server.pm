# psql and pgbench on the benchmark's servers. Any error ends the workload.
package Bench::Server;

use strict;
use warnings FATAL => 'all';

use Bench::Settings qw(%SETTING);
use Carp qw(croak);
use Digest::SHA qw(sha512_base64);
use Exporter qw(import);
use File::Temp ();
use FindBin;
use IPC::Run ();
use List::Util qw(min);
use POSIX qw(SIGTERM);

our @EXPORT_OK = qw(await body create_database drop_databases extension_version hold install pgbench
  poll program recycle_wal sql start_pgbench);

# No side is to lose by planning again, or by a plan made while its table was small.
our $PLANNING = '-c plan_cache_mode=force_generic_plan -c enable_seqscan=off';

my @PSQL = qw(psql --no-psqlrc --quiet --tuples-only --no-align --set=ON_ERROR_STOP=1);
my (@databases, %noise);

# body('text' or 'json'), which PostgreSQL cannot compress. Scripts know them as :text and :json.
sub body
{
	my ($type) = @_;
	my $bytes = $SETTING{bytes};
	my $text = $noise{$bytes} //= substr join('', map { sha512_base64($_) } 0 .. $bytes / 64), 0, $bytes;
	return $type eq 'text' ? $text : '{"payload": "' . substr($text, 15) . '"}';
}

sub _psql
{
	my ($database) = @_;
	return [ @PSQL, (map { "--set=$_='" . body($_) . q{'} } qw(text json)), $database ];
}

sub sql
{
	my ($database, $statements) = @_;
	IPC::Run::run(_psql($database), \"SET client_min_messages = warning; $statements", \my $rows)
	  or croak 'psql failed in: ', substr($statements, 0, 1000), "\n";
	chomp $rows;
	return $rows;
}

sub await
{
	my ($database, $condition) = @_;
	return sql($database, <<~"SQL");
		SET statement_timeout = '2 min';
		SET enable_seqscan = off;
		DO \$\$ BEGIN
			WHILE ($condition) IS NOT TRUE LOOP
				COMMIT;
				PERFORM pg_sleep(0.005);
			END LOOP;
		END \$\$
		SQL
}

# Returns the version that the server offers, or an empty string.
sub extension_version
{
	my ($name) = @_;
	return sql('postgres', "SELECT default_version FROM pg_available_extensions WHERE name = '$name'");
}

sub install
{
	my ($database) = @_;
	sql($database, q{CREATE EXTENSION dbqueue; SELECT dbqueue.create_message_type('job', 'payload text')});
	return $database;
}

sub create_database
{
	my ($name) = @_;
	sql('postgres', "CREATE DATABASE $name");
	push @databases, $name;
	return install($name);
}

sub drop_databases
{
	sql('postgres', "DROP DATABASE $_ WITH (FORCE)") for splice @databases;
	return;
}

# Leaves a new server with WAL files to reuse, so that no round pays for creating them.
sub recycle_wal
{
	my ($database) = @_;
	my $files = min(16, 1 + int(16 * $SETTING{scale}));
	sql($database, q{SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal();} x $files . 'CHECKPOINT');
	return;
}

# Runs STATEMENTS, which begin a transaction, and rolls it back when the returned function is called.
sub hold
{
	my ($database, $statements) = @_;
	my ($input, $output) = ("$statements\nSELECT 'now held';\n", '');
	my $psql = IPC::Run::start(_psql($database), \$input, \$output);
	$psql->pump until $output =~ /now held/;
	return sub {
		$input = "ROLLBACK;\n";
		$psql->finish or croak 'a held transaction was lost before its time';
	};
}

# Runs STATEMENT, which returns a row, every 10 ms until the returned function is called.
sub poll
{
	my ($database, $statement) = @_;
	my ($input, $output) = ("$statement\n\\out /dev/null\n\\watch 0.01\n", '');
	my $psql = IPC::Run::start(_psql($database), \$input, \$output);
	$psql->pump until $output;
	return sub {
		$psql->signal('TERM');
		$psql->finish;
		croak "polling ended before its time: $statement" if $psql->full_result != SIGTERM;
	};
}

# program(NAME, LIBRARY): returns the path of the program made from NAME.c.
sub program
{
	my ($name, $library) = @_;
	my $program = "$ENV{DBQUEUE_SANDBOX}/bench-$name";
	return $program if -x $program;

	IPC::Run::run([ $ENV{PG_CONFIG}, '--includedir', '--libdir' ], \undef, \my $paths) or croak 'pg_config failed';
	my ($include, $lib) = split /\n/, $paths;
	my @paths = $library eq 'pq' ? ("-I$include", "-L$lib", "-Wl,-rpath,$lib") : ();
	system('cc', '-O2', @paths, '-o', $program, "$FindBin::RealBin/$name.c", "-l$library") == 0
	  or croak "cannot build $name.c";
	return $program;
}

# Starts pgbench. The returned function waits for it, and returns the transactions a second and the
# number of transactions. A script may count its own runs in :n, which starts at 0.
sub start_pgbench
{
	my ($database, $script, $clients, @options) = @_;
	my $file = File::Temp->new;
	print {$file} "$script\n";
	close $file or croak "cannot write $file: $!";

	local $ENV{PGOPTIONS} = $PLANNING;
	my $output = '';
	my $pgbench = IPC::Run::start(
		[
			qw(pgbench --no-vacuum --protocol=prepared --random-seed=1 --define=n=0),
			(map { "--define=$_=" . body($_) } qw(text json)), "--define=clients=$clients",
			"--client=$clients", '--jobs=' . min($clients, 4), "--file=$file", @options, $database
		],
		\undef, '>&', \$output);

	return sub {
		$pgbench->finish or croak "pgbench failed, or a consumer ran dry, in $file:\n$script\n$output";
		my ($rate) = $output =~ /^tps = ([\d.]+)/m;
		my ($transactions) = $output =~ /^number of transactions actually processed: (\d+)/m;
		croak "pgbench finished no transaction:\n$output" if !$rate || !$transactions;
		return ($rate, $transactions);
	};
}

sub pgbench
{
	my (@arguments) = @_;
	return start_pgbench(@arguments)->();
}

1;
