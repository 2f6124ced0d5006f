# Seeded choices. DBQUEUE_SEED picks another seed, and DBQUEUE_SCALE makes the random tests longer.
package DBQueue::Random;

use strict;
use warnings FATAL => 'all';

use Exporter   qw(import);
use List::Util qw(pairs pairvalues sum);
use Test::More;

our @EXPORT_OK = qw(chance pick scaled seed weighted);

sub seed
{
	my $seed = $ENV{DBQUEUE_SEED} // 1;
	note("DBQUEUE_SEED=$seed");
	return srand $seed;
}

sub scaled
{
	my ($count) = @_;
	return int($count * ($ENV{DBQUEUE_SCALE} // 1));
}

sub chance
{
	my ($probability) = @_;
	return rand() < $probability;
}

sub pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

# weighted(CHOICE => WEIGHT, ...)
sub weighted
{
	my @choices  = @_;
	my $point    = int rand sum(pairvalues @choices);
	my ($chosen) = grep { ($point -= $_->value) < 0 } pairs @choices;
	return $chosen->key;
}

1;
