# Keeps the latest run of each workload in results.json, and makes the report and chart from it.
package Bench::Results;

use strict;
use warnings FATAL => 'all';

use Bench::Chart qw(chart_svg);
use Bench::Pgmq;
use Bench::Pgque;
use Bench::Report qw(report_text);
use Bench::Server qw(extension_version sql);
use Carp qw(croak);
use Cwd qw(abs_path);
use Exporter qw(import);
use Fcntl qw(LOCK_EX);
use File::Path qw(make_path);
use FindBin;
use IPC::Run ();
use JSON::PP;
use POSIX qw(strftime uname);

our @EXPORT_OK = qw(describe_machine results_directory save_runs);

my $ROOT = abs_path("$FindBin::RealBin/../..");

# Strings are bytes of UTF-8 throughout, so they pass as they are.
my $JSON = JSON::PP->new->canonical->pretty;

sub results_directory
{
	return $ENV{BENCH_RESULTS} // "$ROOT/test/bench/results";
}

sub _read
{
	my ($path) = @_;
	open my $file, '<', $path or croak "cannot read $path: $!";
	my $text = do { local $/ = undef; readline $file };
	close $file;
	return $text;
}

sub _write
{
	my ($path, $text) = @_;
	open my $file, '>', "$path.new" or croak "cannot write $path.new: $!";
	print {$file} $text;
	close $file or croak "cannot write $path.new: $!";
	rename "$path.new", $path or croak "cannot replace $path: $!";
	return;
}

sub _last_line
{
	my (@command) = @_;
	my $output = '';
	my $ran = eval { IPC::Run::run(\@command, \undef, \$output, \my $errors) };
	return $ran ? (split /\n/, $output)[-1] : 'unknown';
}

sub describe_machine
{
	my ($processor) = _read('/proc/cpuinfo') =~ /^model name\s*: (.*)/m;
	my ($kilobytes) = _read('/proc/meminfo') =~ /^MemTotal:\s*(\d+)/m;
	my ($system, undef, $release, undef, $architecture) = uname();
	my %version = (
		pgmq => Bench::Pgmq::version(),
		PgQue => Bench::Pgque::version(),
		map { $_ => extension_version(lc) } qw(dbqueue PgQ));
	my %shown = map { $_ => sql('postgres', "SHOW $_") } qw(server_version fsync shared_buffers);
	return (
		hardware => sprintf(
			'%s cores of %s, %.0f GB of memory, %s on %s %s',
			_last_line('nproc'), $processor // $architecture, $kilobytes / 2**20,
			_last_line('df', '--output=fstype', $ENV{PGDATA}), $system, $release),
		versions => "PostgreSQL $shown{server_version} with fsync $shown{fsync} and $shown{shared_buffers} of buffers; "
		  . join(', ', map { "$_ " . ($version{$_} || 'not installed') } qw(dbqueue pgmq PgQ PgQue)),
		commit => _last_line('git', '-C', $ROOT, qw(describe --always --dirty)),
		date => strftime('%F %H:%M UTC', gmtime));
}

# Each run replaces the last one of its workload. Other invocations may be saving too.
sub save_runs
{
	my (@runs) = @_;
	my $directory = results_directory();
	make_path($directory);
	open my $lock, '<', $directory or croak "cannot open $directory: $!";
	flock $lock, LOCK_EX or croak "cannot lock $directory: $!";
	_merge($directory, @runs);
	close $lock;
	return;
}

sub _merge
{
	my ($directory, @runs) = @_;
	my $path = "$directory/results.json";
	my %latest = map { $_->{name} => $_ } (-e $path ? @{ $JSON->decode(_read($path)) } : ()), @runs;
	my @all = sort { $a->{place} <=> $b->{place} } values %latest;
	_write($path, $JSON->encode(\@all));
	_write("$directory/report.md", report_text(@all));
	_write("$directory/ratios.svg", chart_svg(map { @{ $_->{comparisons} } } grep { $_->{group} eq 'table' } @all));
	return;
}

1;
