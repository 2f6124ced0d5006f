use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare);
use Bench::Queue;
use Bench::Server qw(await create_database sql);
use Bench::Settings qw(@LAYOUTS scaled);
use Bench::Socket qw(client publish);

my $size = scaled(100_000);

my $burst = sub {
	my ($source, $url) = @_;
	open my $subscriber, '-|', client(), 'subscribe', $url, $size or die "cannot subscribe: $!\n";
	readline $subscriber or die "the subscriber did not connect\n";
	sql($source->{database}, $source->enqueue($size));
	my $received = readline $subscriber;
	close $subscriber or die "the subscriber failed\n";

	await($source->{database}, "NOT EXISTS (SELECT FROM $source->{table})");
	return { missed => $size - $received };
};

return {
	about => "a plain subscriber receives $size messages that commit at once",
	run => sub {
		my $database = create_database('bench');
		my @sides;
		for my $layout (@LAYOUTS)
		{
			my $source = Bench::Queue->new($database, $layout, $layout, role => 'source');
			my $url = publish($source, 'false');
			push @sides,
			  { label => $source->{label}, limits => { missed => 0 }, measure => sub { $burst->($source, $url) } };
		}
		compare('A burst', \@sides);
	},
};
