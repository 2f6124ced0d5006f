use strict;
use warnings FATAL => 'all';

use Bench::Backlog qw(fill_backlog replication start_sites);
use Bench::Measure qw(compare ratio);
use Bench::Queue;
use Bench::Server qw(await sql);
use Bench::Settings qw(@LAYOUTS);
use Bench::Side qw(named);
use Bench::Socket qw(client publish);
use Time::HiRes qw(time);

my $listener = sub {
	my ($database, $layout) = @_;
	my $source = Bench::Queue->new($database, $layout, $layout, role => 'source');
	my $url = publish($source, 'true');
	my $secret = sql($database, "SELECT dbqueue.add_listener('$layout', 'bench')");
	my $program = client();

	my $measure = sub {
		my $rows = fill_backlog($source);
		my $began = time;
		system($program, 'listen', $url, $secret, $rows) == 0 or die "the listener failed\n";
		my $rate = $rows / (time - $began);

		# The next side is not to run beside this round's trimming.
		await($database, "SELECT backlog = 0 FROM dbqueue.services WHERE name = '$layout'");
		$source->clear;
		return { rate => $rate };
	};
	return { named($source), measure => $measure };
};

return {
	about => 'one certified listener, which checks the order and stores nothing, drains a backlog over loopback TCP',
	run => sub {
		my ($from, $to) = start_sites();
		my @pairs = map { [ $listener->($from->{database}, $_), replication($from, $to, $_) ] } @LAYOUTS;
		compare('Certified delivery', [ map { @$_ } @pairs ], map { ratio(@$_, must => 1, aim => 3) } @pairs);
	},
};
