use strict;
use warnings FATAL => 'all';

use Bench::Backlog qw(fill_backlog replication);
use Bench::Measure qw(compare);
use Bench::Peer    qw(start_peer stop_peer);
use Bench::Queue;
use Bench::Server qw(create_database sql);
use Bench::Side   qw(@LAYOUTS);
use Bench::Socket qw(await client publish);
use Time::HiRes   qw(time);

my $listener = sub {
	my ($database, $layout) = @_;
	my $source  = Bench::Queue->new($database, $layout, $layout, role => 'source');
	my $url     = publish($source, 'true');
	my $secret  = sql($database, "SELECT dbqueue.add_listener('$layout', 'bench')");
	my $program = client();

	my $measure = sub {
		fill_backlog($source);
		my $rows  = sql($database, "SELECT count(*) FROM $source->{table}");
		my $began = time;
		system($program, 'listen', $url, $secret, $rows) == 0 or die "the listener failed\n";
		my $rate = $rows / (time - $began);

		# The rival is not to run beside this round's trimming.
		await($database, "SELECT backlog = 0 FROM dbqueue.services WHERE name = '$layout'");
		sql($database, "TRUNCATE $source->{table}");
		return $rate;
	};
	return { label => 'dbqueue', measure => $measure };
};

return {
	about => 'one certified listener drains a backlog, against logical replication',
	run   => sub {
		my ($from, $to) = (start_peer(), create_database('bench'));
		compare("certified, $_", 1, $listener->($from, $_), replication($from, $to, $_)) for @LAYOUTS;
		stop_peer();
	},
};
