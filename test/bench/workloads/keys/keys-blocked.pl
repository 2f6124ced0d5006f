use strict;
use warnings FATAL => 'all';

use Bench::Keyed;
use Bench::Measure qw(compare ratio);
use Bench::Report qw(number);
use Bench::Server qw(create_database);
use Bench::Settings qw(scaled);

return {
	about => 'receive and ack over 10,000 keys, beside other keys whose first message has failed',
	run => sub {
		my $database = create_database('bench');
		my ($messages, $keys) = map { scaled($_) } 1_000_000, 100_000;
		my @queues = map { Bench::Keyed->new($database, $_->[0], label => $_->[1]) } (
			[ blocked => 'beside ' . number($messages) . ' messages behind one key' ],
			[ alone => 'without them' ],
			[ backoff => 'beside ' . number($keys) . ' keys in backoff' ]);

		# The customers that fail have negative numbers. Each has at least one message behind its head.
		$queues[0]->fill(1 + $messages, '-1');
		$queues[0]->fail_heads(1);
		$queues[2]->fill(2 * $keys, "-1 - n % $keys");
		$queues[2]->fail_heads($keys);
		$_->fill($_->{customers}) for @queues;

		for my $count (1, 100)
		{
			my ($blocked, $alone, $backoff) = my @sides = map { $_->receiver($count) } @queues;
			compare("Beside blocked keys, receive and ack $count",
				\@sides, map { ratio($_, $alone, must => 0.8, aim => 1) } $blocked, $backoff);
		}
	},
};
