# Random readers of subscriptions, which write the books of DBQueue::Load.
package DBQueue::Subscriptions;

use strict;
use warnings FATAL => 'all';

use DBQueue::Random         qw(chance pick weighted);
use Exporter                qw(import);
use File::Basename          qw(dirname);
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(reading_to_the_end reading_unit subscriptions_schema);

# It needs the ledger of DBQueue::Load.
sub subscriptions_schema
{
	return slurp_file(dirname(__FILE__) . '/subscriptions.sql');
}

# reading_unit(CLIENT, SUBSCRIPTION, 'consume' OR 'peek')
#
# Returns statements. The name of a transaction that they prepare starts with CLIENT and a colon.
sub reading_unit
{
	my ($client, $subscription, $how) = @_;
	my $arguments = sub { sprintf q{'%s', %d, '%d ms'}, $subscription, pick(1, 7, 100, 1000), pick(0, 0, 5) };

	return sprintf 'CALL peek_ahead(%s, %d, %s)', $arguments->(), pick(1, 2, 3), chance(0.7) ? 'true' : 'false'
	  if $how eq 'peek';

	my @work = map {
		my $read = 'SELECT follow(' . $arguments->() . ')';
		chance(0.7) ? $read : ('SAVEPOINT s', $read, chance(0.5) ? 'ROLLBACK TO s' : (), 'RELEASE s')
	} 1 .. pick(1, 1, 3);
	my $ending = weighted(COMMIT => 6, ROLLBACK => 2, prepare => 2);

	return ('BEGIN', @work, $ending) if $ending ne 'prepare';
	return (
		'BEGIN', @work,
		"PREPARE TRANSACTION '$client:reader'",
		'SELECT pg_sleep(0.002)',
		pick(qw(COMMIT ROLLBACK)) . " PREPARED '$client:reader'");
}

# reading_to_the_end(SUBSCRIPTION => 'consume' OR 'peek', ...) returns SQL that reads all they have.
sub reading_to_the_end
{
	my (%readers) = @_;
	return join '',
	  map { $readers{$_} eq 'peek' ? "CALL peek_ahead('$_', 100000, '0', 1, true);" : "SELECT follow('$_', 100000, '0');" }
	  sort keys %readers;
}

1;
