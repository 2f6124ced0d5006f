use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Pgq;
use Bench::Pgque;
use Bench::Server qw(create_database);
use Bench::Settings qw(@LAYOUTS %SETTING);
use Bench::Side qw(consumer);
use Bench::Subscribed;

# The rivals' methods that take as many transactions for a batch.
my %RIVAL_READS = (consume => 'dequeue', peek_and_confirm => 'receive_and_ack');

my $contest = sub {
	my ($queues, $rivals, $suffix, @targets) = @_;
	for my $read (sort keys %RIVAL_READS)
	{
		my @ours = map { consumer($_, $read, 100) } @$queues;
		my @theirs = map { consumer($_, $RIVAL_READS{$read}, 100) } @$rivals;
		my @ratios;
		for my $rival (@theirs)
		{
			push @ratios, map { ratio($_, $rival, $rival->{label} eq 'PgQue' ? @targets : ()) } @ours;
		}
		compare("$Bench::Subscribed::READS{$read}, 100$suffix", [ $ours[0], @theirs, $ours[1] ], @ratios);
	}
	return;
};

return {
	about => 'each client reads every message through a subscription of its own, against as many consumers of PgQue and PgQ',
	run => sub {
		print "PgQue takes part if BENCH_PGQUE names its SQL file.\n\n" if !Bench::Pgque::version();
		my $database = create_database('bench');
		my @queues = map { Bench::Subscribed->new($database, $_, $_) } @LAYOUTS;
		my @rivals = (Bench::Pgque->new($database), Bench::Pgq->new($database));
		$contest->(\@queues, \@rivals, '', must => 2, aim => 4);

		local $SETTING{bytes} = 10_000;
		$contest->(\@queues, \@rivals, '; 10 kB bodies', must => 1, aim => 2);
	},
};
