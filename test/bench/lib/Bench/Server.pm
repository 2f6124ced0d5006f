# psql and pgbench on the benchmark's server. Any error ends the run.
package Bench::Server;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use File::Temp ();
use IPC::Run ();
use List::Util qw(min);

our @EXPORT_OK = qw(create_database drop_databases hold_snapshot pgbench sql start_pgbench);

# The 200-byte body, for a text column and as JSON. Scripts know them as :text and :json.
my $TEXT = 'x' x 200;
my $JSON = '{"payload": "' . 'x' x 185 . '"}';

my @PSQL = qw(psql --no-psqlrc --quiet --tuples-only --no-align --set=ON_ERROR_STOP=1);
my @databases;

sub sql
{
	my ($database, $statements) = @_;
	IPC::Run::run([ @PSQL, "--set=text='$TEXT'", "--set=json='$JSON'", $database ],
		\$statements, \my $rows)
	  or croak "psql failed in: $statements\n";
	chomp $rows;
	return $rows;
}

sub create_database
{
	my ($name) = @_;
	sql('postgres', "CREATE DATABASE $name");
	push @databases, $name;
	sql($name, q{CREATE EXTENSION dbqueue; SELECT dbqueue.create_message_type('job', 'payload text')});
	return $name;
}

sub drop_databases
{
	sql('postgres', "DROP DATABASE $_ WITH (FORCE)") for splice @databases;
	return;
}

# Holds a snapshot until the returned function is called. It takes no transaction id, so it holds
# back no other database.
sub hold_snapshot
{
	my ($database) = @_;
	my ($input, $output) = ("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 'held';\n", '');
	my $psql = IPC::Run::start([ @PSQL, $database ], \$input, \$output);
	$psql->pump until $output =~ /held/;
	return sub {
		$input = "COMMIT;\n";
		$psql->finish or croak 'the snapshot was lost before its time';
	};
}

# Starts pgbench. The returned function waits for it, and returns the transactions a second and the
# number of transactions. A script may count its own runs in :n, which starts at 0.
sub start_pgbench
{
	my ($database, $script, $clients, @options) = @_;
	my $file = File::Temp->new;
	print {$file} "$script\n";
	close $file or croak "cannot write $file: $!";

	# No side is to lose by planning again, or by a plan made while its table was small.
	local $ENV{PGOPTIONS} = '-c plan_cache_mode=force_generic_plan -c enable_seqscan=off';
	my $output = '';
	my $pgbench = IPC::Run::start(
		[
			qw(pgbench --no-vacuum --protocol=prepared --random-seed=1 --define=n=0),
			"--define=text=$TEXT", "--define=json=$JSON", "--define=clients=$clients",
			"--client=$clients", '--jobs=' . min($clients, 4), "--file=$file", @options, $database
		],
		\undef, '>&', \$output);

	return sub {
		$pgbench->finish or croak "pgbench failed on $file:\n$script\n$output";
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
