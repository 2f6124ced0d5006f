# A rival for keys: pgmq's grouped reads, with the index that it recommends for them.
#
# A read may come back short or empty while another client has the groups locked. So a round runs
# for a time, and counts the messages that have gone.
package Bench::PgmqGroups;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Pgmq';

use Bench::Keyed;
use Bench::Measure qw(record);
use Bench::Server qw(pgbench sql);
use Bench::Settings qw(%SETTING);
use POSIX qw(ceil);

my @READS = qw(read_grouped read_grouped_rr read_grouped_head);

# A read that takes more seconds than this for one call is out of the race.
my $PATIENCE = 3;

# These reads aggregate the table, so they get back the sequential scan, and room to sort in memory.
my $PLANNING = q{SELECT set_config('enable_seqscan', 'on', false), set_config('work_mem', '64MB', false);};

# new(DATABASE, GROUPS, WAITING). Returns an empty list if there is no pgmq with grouped reads.
sub new
{
	my ($class, $database, $groups, $waiting) = @_;
	my $self = $class->SUPER::new($database) or return;
	my @reads = grep { sql($database, "SELECT to_regproc('pgmq.$_')") } @READS or return;
	sql($database, q{SELECT pgmq.create_fifo_index('rival')});
	@$self{qw(reads groups waiting sent)} = (\@reads, $groups, $waiting, 0);
	return $self;
}

sub _top_up
{
	my ($self) = @_;
	my $first = $self->{sent};
	$self->{sent} += $self->{waiting} - sql($self->{database}, $self->length_query);
	my $payload = Bench::Keyed::payload();
	sql($self->{database}, <<~"SQL") if $self->{sent} > $first;
		SELECT count(*)
		FROM (SELECT array_agg(jsonb_build_object('customer', n % $self->{groups}, 'payload', $payload)),
					 array_agg(jsonb_build_object('x-pgmq-group', (n % $self->{groups})::text))
			  FROM generate_series($first, $self->{sent} - 1) n) batch (bodies, headers),
			 pgmq.send_batch('rival', bodies, headers, now())
		SQL
	sql($self->{database}, "VACUUM ANALYZE $self->{table}");
	return;
}

sub _side
{
	my ($self, $read, $count) = @_;
	my $script = <<~"SQL";
		\\if :n = 0
			$PLANNING
			\\set n 1
		\\endif
		SELECT count(*) AS taken, array_agg(msg_id) AS ids, array_agg(message) AS bodies
		FROM pgmq.$read('rival', 30, $count) \\gset
		\\if :taken > 0
			SELECT count(*) FROM pgmq.delete('rival', :ids::bigint[]);
		\\endif
		SQL

	# A round is long enough for each client to make many of these slow calls.
	my $measure = sub {
		sql($self->{database}, 'CHECKPOINT');
		$self->_top_up;
		my ($rate, $runs) =
		  pgbench($self->{database}, $script, $SETTING{clients}, '--time=' . ceil(5 * $SETTING{seconds}));
		my $left = sql($self->{database}, $self->length_query);
		die "pgmq.$read ran dry\n" if $left == 0;
		return { rate => ($self->{waiting} - $left) * $rate / $runs };
	};
	return { label => "pgmq.$read", measure => $measure };
}

sub _is_too_slow
{
	my ($self, $read, $count) = @_;
	return sql($self->{database}, <<~"SQL") =~ /t\z/;
		$PLANNING
		CREATE FUNCTION pg_temp.times_out() RETURNS boolean LANGUAGE plpgsql AS \$\$ BEGIN
			PERFORM pgmq.$read('rival', 0, $count);
			RETURN false;
		EXCEPTION WHEN query_canceled THEN
			RETURN true;
		END \$\$;
		SET statement_timeout = '$PATIENCE s';
		SELECT pg_temp.times_out()
		SQL
}

# Records one round of each grouped read, which reads and deletes COUNT messages at a time. Returns
# the side of the fastest.
sub fastest_side
{
	my ($self, $count) = @_;
	my ($fastest, $highest, @trials) = (undef, 0);
	$self->_top_up;
	for my $read (@{ $self->{reads} })
	{
		my $side = $self->_side($read, $count);
		if ($self->_is_too_slow($read, $count))
		{
			push @trials, { label => "$side->{label}: over $PATIENCE s for one call", figures => {} };
			next;
		}
		my $rate = $side->{measure}->()->{rate};
		push @trials, { label => $side->{label}, figures => { rate => [$rate] } };
		($fastest, $highest) = ($side, $rate) if $rate > $highest;
	}
	record(title => q{One round of each of pgmq's grouped reads}, sides => \@trials, ratios => []);
	return $fastest // die "none of pgmq's grouped reads finished a round\n";
}

1;
