use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Queue;
use Bench::Server qw(create_database sql);
use Bench::Settings qw(%SETTING scaled);
use Bench::Side qw(cycler scripted);
use List::Util qw(sum0);
use Time::HiRes qw(sleep time);

# One busy queue and COUNT others, in a database of their own. Each holds a few messages.
my $new_site = sub {
	my ($count) = @_;
	my $database = create_database("queues_$count");
	sql($database, join '', 'SET synchronous_commit = off;', map { <<~"SQL" } 1 .. $count);
		SELECT dbqueue.create_queue('q$_');
		SELECT count(*) FROM dbqueue.enqueue_batch('q$_', array_fill(:json::jsonb, '{$SETTING{clients}}'));
		SQL
	my $busy = Bench::Queue->new($database, 'busy', 'packaged');
	$busy->fill(1000);
	@$busy{qw(label count)} = ("$count queues", $count);
	return $busy;
};

# Each client goes round the queues, once before the clock starts.
my $spread = sub {
	my ($site) = @_;
	my $script = <<~"SQL";
		\\set queue 1 + (:n + :client_id * $site->{count} / :clients) % $site->{count}
		\\set n :n + 1
		SELECT dbqueue.enqueue('q' || :queue, :json);
		SELECT msg_no, body FROM dbqueue.dequeue('q' || :queue) \\gset
		SQL
	return scripted($site, script => $script, messages => 1, warm_up => $site->{count});
};

my $cpu_ms = sub {
	my (@pids) = @_;
	local @ARGV = grep { -e } map { "/proc/$_/schedstat" } @pids;
	return @ARGV ? sum0(map { (split)[0] / 1e6 } <<>>) : 0;
};

# The CPU that dbqueue's launcher and the database's workers use while nothing happens.
my $idle = sub {
	my ($site) = @_;
	my $measure = sub {
		my @pids = split /\n/, sql('postgres', <<~"SQL");
			SELECT pid FROM pg_stat_activity
			WHERE backend_type LIKE 'dbqueue%' AND coalesce(datname, '') IN ('$site->{database}', 'postgres', '')
			SQL
		my ($before, $began) = ($cpu_ms->(@pids), time);
		sleep 2.5 * $SETTING{seconds};
		my $used = $cpu_ms->(@pids) - $before;
		return { idle => $used > 0 ? $used / (time - $began) : 0 };
	};
	return { label => $site->{label}, limits => { idle => 10 }, measure => $measure };
};

return {
	about => 'enqueue 1 and dequeue 1, with many packaged queues in the database',
	run => sub {
		my @sites = map { $new_site->($_) } 10 * scaled(100), scaled(100);
		my @beside = map { cycler($_, 1) } @sites;
		compare('One busy queue beside idle ones', \@beside, ratio(@beside, must => 0.9, aim => 1));
		my @over = map { $spread->($_) } @sites;
		compare('Traffic spread over all queues', \@over, ratio(@over, must => 0.8, aim => 1));
		compare('All queues idle', [ map { $idle->($_) } @sites ]);
	},
};
