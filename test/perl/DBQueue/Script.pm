# Random psql scripts for the clients of DBQueue::Load, on the functions of ledger.sql.
package DBQueue::Script;

use strict;
use warnings FATAL => 'all';

use DBQueue::Random qw(chance pick weighted);

my $last_transaction = 0;

# new(inputs => [QUEUES], outputs => [QUEUES], ranked => NAME OF THE PRIORITY QUEUE)
sub new
{
	my ($class, %queues) = @_;
	return bless {%queues}, $class;
}

# The names of the script's prepared transactions start with CLIENT and a colon.
sub generate
{
	my ($self, $client, $transactions) = @_;
	return join '', map { "$_;\n" } map { $self->_unit($client) } 1 .. $transactions;
}

sub _unit
{
	my ($self, $client) = @_;
	return 'VACUUM (SKIP_LOCKED) dbq.' . pick(@{ $self->{inputs} }, @{ $self->{outputs} })
	  if chance(0.02);

	my $txn       = ++$last_transaction;
	my $isolation = weighted('READ COMMITTED' => 8, 'REPEATABLE READ' => 1);
	my @work      = ("BEGIN ISOLATION LEVEL $isolation", $self->_steps($txn, 0));
	my $ending    = weighted(commit => 13, rollback => 4, prepare => 3);

	return (@work, 'ROLLBACK') if $ending eq 'rollback';
	push @work, "SELECT about_to_number($txn, '$ending')";
	return (@work, 'COMMIT', "SELECT returned($txn)") if $ending eq 'commit';

	push @work, "PREPARE TRANSACTION '$client:$txn'", _pause();
	return (@work, "ROLLBACK PREPARED '$client:$txn'") if chance(0.3);
	return (@work, "COMMIT PREPARED '$client:$txn'", "SELECT returned($txn)");
}

sub _steps
{
	my ($self, $txn, $depth) = @_;
	return map { $self->_step($txn, $depth) } 1 .. pick(1, 1, 2, 3, 4);
}

sub _step
{
	my ($self, $txn, $depth) = @_;
	my $input  = pick(@{ $self->{inputs} });
	my $output = pick(@{ $self->{outputs} });
	my $count  = pick(1, 1, 3, 12, 40);
	my $filter = chance(0.7) ? 'NULL' : pick(q{'a'}, q{'b'});
	my $step   = weighted(
		produce         => 36,
		consume         => 10,
		consume_checked => 16,
		lease           => 6,
		settle          => 8,
		flush           => 8,
		delete_all      => 1,
		savepoint       => $depth < 2 ? 10 : 0);

	if ($step eq 'produce')
	{
		return sprintf q{SELECT produce('%s', %d, %d, %s, %d, %s)}, $input, $txn,
		  pick(1, 1, 2, 5, 20), pick('NULL', q{'a'}, q{'b'}),
		  $input eq ($self->{ranked} // '') ? pick(-1, 0, 0, 5) : 0,
		  chance(0.85) ? 'NULL' : pick(q{'1 ms'}, q{'20 ms'});
	}
	return "SELECT $step('$output', $count, $filter)" if $step =~ /^consume/;
	return "SELECT lease('$output', $count, $filter, '" . pick(1, 10, 50) . " ms')"
	  if $step eq 'lease';
	return "SELECT settle('$output', $count, '" . pick(qw(ack ack nack extend)) . "')"
	  if $step eq 'settle';

	# The pause lets later numbers commit first.
	return ("SELECT about_to_number($txn, 'flush')", 'SELECT dbqueue.flush()', _pause())
	  if $step eq 'flush';

	my @undo = ('ROLLBACK TO s', 'RELEASE s');
	return ('SAVEPOINT s', "SELECT delete_all('" . pick($input, $output) . "')", _pause(), @undo)
	  if $step eq 'delete_all';
	return ('SAVEPOINT s', $self->_steps($txn, $depth + 1), chance(0.5) ? @undo : 'RELEASE s');
}

sub _pause
{
	return 'SELECT pg_sleep(' . pick(0, 0.002, 0.01) . ')';
}

1;
