use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Report qw(number);
use Bench::Server qw(create_database sql);
use Bench::Settings qw(scaled);
use Carp qw(croak);
use Time::HiRes qw(time);

my $BATCH = 1000;

# The connection's peak of private memory, in MB.
my $PEAK = <<~'SQL';
	SELECT sum(CASE m[1] WHEN 'VmHWM' THEN 1 ELSE -1 END * m[2]::numeric) / 1024
	FROM regexp_matches(pg_read_file('/proc/self/status'), '(VmHWM|RssFile|RssShmem):\s*(\d+)', 'g') m
	SQL

my $new_table = sub {
	my ($database, $name, $rows) = @_;
	sql($database, <<~"SQL");
		CREATE TABLE $name AS
		SELECT id, now() AS placed, id % 10000 * 1.25 AS amount, md5(id::text) AS note FROM generate_series(1, ${rows}::bigint) id;
		ALTER TABLE $name ADD PRIMARY KEY (id);
		VACUUM (FREEZE, ANALYZE) $name;
		SELECT dbqueue.create_capture('$name', '$name', 'copy');
		SQL
	return $rows;
};

my $side = sub {
	my ($database, $label, $rows, $call) = @_;
	return {
		label => "$label, " . number($rows) . ' rows',
		measure => sub {
			my $wal_before = sql($database, q{TRUNCATE dbq.copy; CHECKPOINT; SELECT pg_current_wal_insert_lsn() - '0/0'});
			my $began = time;
			my $peak = sql($database, "$call; $PEAK");
			my $seconds = time - $began;
			my ($wal, $sent) = split /\|/,
			  sql($database, q{SELECT pg_current_wal_insert_lsn() - '0/0', max(msg_no) - min(msg_no) + 1 FROM dbq.copy});
			croak "$label sent $sent messages, not $rows" if $sent != $rows;
			return { rate => $rows / $seconds, wal => ($wal - $wal_before) / $rows, size => $peak };
		},
	};
};

return {
	about => 'a backfill of a large table, against one of a tenth of it, and against enqueue_batch of the same messages',
	settings => { rounds => 1 },
	run => sub {
		my $database = create_database('bench');
		sql($database, <<~"SQL");
			SELECT dbqueue.create_queue('copy');
			CREATE PROCEDURE enqueue_small(row_count bigint) LANGUAGE plpgsql AS \$\$
			BEGIN
				FOR low IN 1 .. row_count BY $BATCH LOOP
					PERFORM dbqueue.enqueue_batch('copy', ARRAY(
						SELECT jsonb_build_object('op', 'snapshot', 'table', 'public.small', 'new', s) FROM small s
						WHERE id BETWEEN low AND low + $BATCH - 1 ORDER BY id), subject => 'public.small.snapshot');
					COMMIT;
				END LOOP;
			END \$\$
			SQL
		my $many = $new_table->($database, 'large', scaled(10_000_000));
		my $few = $new_table->($database, 'small', scaled(1_000_000));

		my $large = $side->($database, 'backfill', $many, "CALL dbqueue.backfill('large', $BATCH)");
		my $small = $side->($database, 'backfill', $few, "CALL dbqueue.backfill('small', $BATCH)");
		my $batches = $side->($database, 'enqueue_batch', $few, "CALL enqueue_small($few)");
		compare(
			'Backfill', [ $large, $small, $batches ],
			ratio($large, $small, must => 0.8),
			ratio($large, $small, figure => 'size', must => 1.25),
			ratio($large, $batches, must => 0.5),
			ratio($small, $batches, must => 0.5));
	},
};
