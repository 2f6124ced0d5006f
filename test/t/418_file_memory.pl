# Each format of dbqueue enqueue streams: ten times the rows take no more memory, in the command or
# in its backend. FILE_ROWS is the larger number of rows.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Command        qw(connect_to need_clients);
use DBQueue::Test           qw(new_node);
use IPC::Run                ();
use List::Util              qw(max);
use PostgreSQL::Test::Utils ();
use Test::More;
use Time::HiRes qw(sleep time);

need_clients();
plan skip_all => 'the sanitizers keep freed memory' if $ENV{SANITIZE};

# Even the smaller file must fill work_mem, which the backend may use for its messages.
my $rows = $ENV{FILE_ROWS} // 150_000;
my $node = new_node('main', conf => "work_mem = 1MB\nmax_wal_size = 2GB\nautovacuum = off");
my $file = PostgreSQL::Test::Utils::tempdir() . '/input';

connect_to($node);
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_message_type('sale', 'id bigint, customer text, price numeric(8,2), day date');
	SELECT dbqueue.create_queue('q', '{sale}');
	SQL

my $object = '{"id": %d, "customer": "Jones", "price": 39.95, "day": "03.04.2026"}';

# What comes before the rows, a row, what comes between rows, and what comes after them.
my %layouts = (
	jsonl => [ '',                        $object,                     "\n", "\n" ],
	array => [ '[',                       $object,                     ',',  ']' ],
	csv   => [ "id,customer,price,day\n", '%d,Jones,39.95,03.04.2026', "\n", "\n" ]);

sub write_input
{
	my ($count, $start, $row, $between, $end) = @_;

	open my $out, '>', $file or die "could not write $file: $!\n";
	printf {$out} +($_ == 1 ? $start : $between) . $row, $_ for 1 .. $count;
	print {$out} $end;
	close $out or die "could not write $file: $!\n";
	return;
}

# 0 once the process has gone.
sub kilobytes
{
	my ($pid, $measure) = @_;
	open my $in, '<', "/proc/$pid/status" or return 0;
	my ($size) = map { /\A$measure:\s*(\d+)/ } <$in>;
	close $in;
	return $size // 0;
}

# The peaks of the command and of its backend's private memory, commit included.
sub measure
{
	my ($format, $count) = @_;
	my ($out, $command, $backend) = ('', 0, 0);

	write_input($count, @{ $layouts{$format} });

	# The lock holds the command back until its backend is known.
	$node->safe_psql('postgres', "BEGIN; TRUNCATE dbq.q; PREPARE TRANSACTION 'gate'");
	my $run = IPC::Run::start([ 'sh', '-c', "echo \$\$; exec dbqueue enqueue q --format $format --date-order dmy $file" ], '>', \$out);
	$node->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted') or die "the command did not start\n";
	my $backend_pid = $node->safe_psql('postgres', 'SELECT pid FROM pg_locks WHERE NOT granted');
	$run->pump until $out =~ /\n/;
	my ($command_pid) = $out =~ /(\d+)/;
	my $start = time;
	my $gate  = IPC::Run::start([ qw(psql -Xqc), "COMMIT PREPARED 'gate'" ]);

	while (my $peak = kilobytes($command_pid, 'VmHWM'))
	{
		$command = $peak;
		$backend = max($backend, kilobytes($backend_pid, 'RssAnon'));
		sleep 0.005;
	}
	$_->finish for $gate, $run;
	like($out, qr/"enqueued":$count\b/, sprintf '%s, %d rows: command %d kB, backend %d kB, %.1f s', $format, $count, $command, $backend, time - $start);
	return ($command, $backend);
}

for my $format (sort keys %layouts)
{
	my @few  = measure($format, $rows / 10);
	my @many = measure($format, $rows);

	cmp_ok($many[0], '<', $few[0] + 1500, 'the command has not grown');
	cmp_ok($many[1], '<', $few[1] + 4000, 'nor has its backend');
}

done_testing();
