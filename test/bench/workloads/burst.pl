use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(%SETTING count_misses);
use Bench::Queue;
use Bench::Server qw(create_database sql);
use Bench::Side   qw(@LAYOUTS);
use Bench::Socket qw(await client publish);
use POSIX         qw(ceil);

# 100,000 with rounds of the usual length.
my $size = ceil(100_000 * $SETTING{seconds} / 1.5);

my $burst = sub {
	my ($source, $url) = @_;
	open my $subscriber, '-|', client(), 'subscribe', $url, $size or die "cannot subscribe: $!\n";
	readline $subscriber or die "the subscriber did not connect\n";
	sql($source->{database}, $source->enqueue($size));
	my $received = readline $subscriber;
	close $subscriber or die "the subscriber failed\n";

	await($source->{database}, "NOT EXISTS (SELECT FROM $source->{table})");
	return $size - $received;
};

return {
	about => "a plain subscriber receives $size messages that commit at once",
	run   => sub {
		my $database = create_database('bench');
		for my $layout (@LAYOUTS)
		{
			my $source = Bench::Queue->new($database, $layout, $layout, role => 'source');
			my $url    = publish($source, 'false');
			count_misses("burst, $layout", sub { $burst->($source, $url) });
		}
	},
};
