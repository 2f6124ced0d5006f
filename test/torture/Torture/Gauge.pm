# Samples the private memory and the descriptors of dbqueue's processes, and checks that they level
# off. Nothing may end a QTM meanwhile.
package Torture::Gauge;

use strict;
use warnings FATAL => 'all';

use Cwd           qw(realpath);
use DBQueue::Test qw(process_kilobytes wait_for);
use Test::More;
use Time::HiRes qw(sleep time);

my $SAMPLE_SECONDS = 0.25;

# How much may be gained from the second quarter of the samples to the last. The first is warm-up.
my %SLACK = (kB => 1024, descriptors => 4);

sub new
{
	my ($class, @sites) = @_;
	my @processes;

	# The server keeps a second plan for a statement after five runs, and reading the catalog is a large one. This has
	# every process read it often enough.
	for (1 .. 8)
	{
		$_->query(q{SELECT dbqueue.start_qtm('default')}) for @sites;
		sleep 0.1;
	}

	for my $site (@sites)
	{
		wait_for(sub { $site->query(q{SELECT count(*) FROM dbqueue.qtms WHERE state = 'waiting'}) },
			0, 'every QTM runs at ' . $site->name);
		for (split /\n/, $site->query(<<~'SQL'))
			SELECT pid, coalesce('QTM ' || name || ' ' || instance, substr(backend_type, 9))
			FROM pg_stat_activity LEFT JOIN dbqueue.qtms USING (pid)
			WHERE backend_type ~ '^dbqueue (qtm|companion|launcher)' ORDER BY 2
			SQL
		{
			my ($pid, $name) = split /[|]/;
			push @processes,
			  { pid => $pid, name => $site->name . " $name", data => realpath($site->node->data_dir) };
		}
	}
	return bless { processes => \@processes, due => 0 }, $class;
}

sub sample
{
	my ($self) = @_;
	return if time < $self->{due};
	$self->{due} = time + $SAMPLE_SECONDS;

	for my $process (grep { !$_->{has_ended} } @{ $self->{processes} })
	{
		my $kilobytes = eval { process_kilobytes($process->{pid}) } // {};
		if (!defined $kilobytes->{RssAnon})
		{
			$process->{has_ended} = 1;
			next;
		}
		push @{ $process->{kB} }, $kilobytes->{RssAnon} + $kilobytes->{VmSwap};

		# PostgreSQL keeps a bounded cache of its own files open.
		push @{ $process->{descriptors} },
		  scalar grep { index(readlink($_) // '', "$process->{data}/") != 0 } glob "/proc/$process->{pid}/fd/*";
	}
	return;
}

sub _medians_of_quarters
{
	my ($samples) = @_;
	return map {
		my @sorted = sort { $a <=> $b } @$samples[ $_ * $#$samples / 4 .. ($_ + 1) * $#$samples / 4 ];
		$sorted[ @sorted / 2 ];
	} 0 .. 3;
}

# Returns a line of figures for each process. A companion that is not needed may leave.
sub check
{
	my ($self) = @_;
	my (@lines, @growing);

	for my $process (grep { !$_->{has_ended} } @{ $self->{processes} })
	{
		my $line = sprintf '%-22s', $process->{name};
		for my $unit (qw(kB descriptors))
		{
			my @medians = _medians_of_quarters($process->{$unit});
			$line .= "  @medians $unit";
			# The sanitizer holds freed memory back.
			next if $unit eq 'kB' && $ENV{SANITIZE};
			push @growing, "$process->{name}: @medians $unit" if $medians[3] - $medians[1] > $SLACK{$unit};
		}
		push @lines, $line;
	}
	is(join(', ', grep { !/companion/ } map { $_->{name} } grep { $_->{has_ended} } @{ $self->{processes} }),
		'', 'no QTM or launcher ends by itself');
	is(join("\n", @growing), '', 'memory and descriptors level off');
	return @lines;
}

1;
