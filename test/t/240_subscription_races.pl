# Racing producers and consumers of subscriptions, while backends, the QTM and the server are killed.
use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use DBQueue::Load;
use DBQueue::Random qw(chance pick scaled seed weighted);
use DBQueue::Runner;
use DBQueue::Session;
use DBQueue::Subscriptions  qw(reading_to_the_end reading_unit subscriptions_schema);
use DBQueue::Test           qw(crash new_node wait_for);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;
use Time::HiRes qw(sleep time);

my ($CLIENTS, $SCRIPTS_IN_A_ROUND, $UNITS_IN_A_SCRIPT) = (5, 14, 40);

seed();
my $node      = new_node('main', preload => 1);
my $admin     = DBQueue::Session->new($node);
my $directory = PostgreSQL::Test::Utils::tempdir();
my ($last_client, $last_txn) = (0, 0);

# A source is kept as long as any of its readers asks, so retention needs one of its own.
my %readers = (
	whole  => 'consume',
	picky  => 'consume',
	peeked => 'peek',
	sifted => 'peek',
	kept   => 'consume');
$admin->query(DBQueue::Load::ledger() . subscriptions_schema() . <<~'SQL');
	SELECT dbqueue.create_queue(name, role => 'source') FROM unnest('{log,diary}'::text[]) name;
	SELECT dbqueue.create_subscription('whole', 'log'), dbqueue.create_subscription('picky', 'log', subject => 'a');
	SELECT dbqueue.create_subscription('peeked', 'log'), dbqueue.create_subscription('sifted', 'log', subject => 'b');
	SELECT dbqueue.create_subscription('kept', 'diary', retention => '300 ms');
	INSERT INTO routes VALUES ('log', 'whole'), ('log', 'picky'), ('log', 'peeked'), ('log', 'sifted'), ('diary', 'kept');

	-- A subscription that starts at the newest message is owed all that is enqueued after its commit, and
	-- nothing that was committed before its creation began.
	CREATE TABLE starts (name text, earlier bigint[], last_free_id bigint);
	CREATE OR REPLACE VIEW owed AS
	SELECT s.*, r.last_queue, r.is_direct FROM sent s JOIN routes r ON r.first_queue = s.queue
	LEFT JOIN starts t ON t.name = r.last_queue
	WHERE CASE r.last_queue WHEN 'picky' THEN s.subject = 'a' WHEN 'sifted' THEN s.subject = 'b' ELSE true END
		AND (s.id > t.last_free_id IS NOT FALSE OR (t.name, s.id) IN (
			SELECT c.queue, c.id FROM consumed c JOIN starts o ON o.name = c.queue AND c.id <> ALL (o.earlier)));
	SQL

sub produce
{
	my ($txn, $depth) = @_;
	my $step = weighted(produce => 6, flush => 1, savepoint => $depth < 2 ? 2 : 0);

	return ("SELECT about_to_number($txn, 'flush')", 'SELECT dbqueue.flush()', 'SELECT pg_sleep(0.003)')
	  if $step eq 'flush';
	return ('SAVEPOINT s', map({ produce($txn, $depth + 1) } 1 .. 2), chance(0.5) ? 'ROLLBACK TO s' : (), 'RELEASE s')
	  if $step eq 'savepoint';
	return sprintf q{SELECT produce('%s', %d, %d, %s, 0, NULL)}, pick(qw(log log diary)), $txn, pick(1, 2, 5, 20),
	  pick('NULL', q{'a'}, q{'b'});
}

sub producing_unit
{
	my ($client) = @_;
	my $txn      = ++$last_txn;
	my $ending   = weighted(commit => 13, rollback => 3, prepare => 3);
	my @work     = (
		'BEGIN',
		'SET LOCAL synchronous_commit = ' . pick(qw(on off)),
		map({ produce($txn, 0) } 1 .. pick(1, 2, 3)),
		"SELECT about_to_number($txn, '$ending')");

	return (@work, 'ROLLBACK') if $ending eq 'rollback';
	return (@work, 'COMMIT', "SELECT returned($txn)") if $ending eq 'commit';
	return (@work, "PREPARE TRANSACTION '$client:$txn'", pick(qw(COMMIT COMMIT ROLLBACK)) . " PREPARED '$client:$txn'");
}

sub start_client
{
	my $name  = 'client' . ++$last_client;
	my @units = map {
		my $reader = pick(sort keys %readers);
		chance(0.4) ? producing_unit($name) : reading_unit($name, $reader, $readers{$reader})
	} 1 .. $UNITS_IN_A_SCRIPT;

	append_to_file("$directory/$name", join '', map { "$_;\n" } @units);
	return { runner => DBQueue::Runner->start($node, $name, "$directory/$name"), orphans => pick(qw(COMMIT ROLLBACK)) };
}

# Prepared messages get their numbers after the commit, so they count as committed only then.
sub join_late
{
	my $name = "late$last_client";
	$admin->query(<<~"SQL");
		INSERT INTO starts SELECT '$name', ARRAY(
			SELECT id FROM sent WHERE txn NOT IN (SELECT txn FROM numberings WHERE how = 'prepare'));
		SELECT dbqueue.create_subscription('$name', 'log', 'newest');
		UPDATE starts SET last_free_id = nextval('ids') WHERE name = '$name';
		INSERT INTO routes VALUES ('log', '$name');
		SQL
	$readers{$name} = 'consume';
	return;
}

sub inject
{
	my ($fault, @running) = @_;
	my $victim = int rand 1000;

	join_late() if $fault eq 'join';
	$running[ $victim % @running ]{runner}->terminate($admin) if $fault eq 'client' && @running;
	$admin->query(q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'dbqueue qtm'})
	  if $fault eq 'qtm';
	return if $fault ne 'crash';

	$_->{runner}->expect_hit for @running;
	$admin->quit;
	crash($node);
	$admin = DBQueue::Session->new($node);
	return;
}

# Each fault comes before the start of a client. Returns the unexpected errors.
sub run_clients
{
	my @faults   = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my (@running, @errors);

	while (@faults || @running)
	{
		croak 'the clients are stuck' if time > $deadline;
		if (@faults && @running < $CLIENTS)
		{
			inject(shift @faults, @running);
			push @running, start_client();
			next;
		}
		sleep 0.005;
		for my $client (grep { $_->{runner}->has_ended } @{ [@running] })
		{
			push @errors, $client->{runner}->unexpected_error;
			$client->{runner}->resolve_orphans($admin, $client->{orphans});
			@running = grep { $_ != $client } @running;
		}
	}
	return @errors;
}

for my $round (1 .. scaled(3))
{
	my @faults = map { weighted(none => 3, client => 1) } 1 .. $SCRIPTS_IN_A_ROUND;
	$faults[$CLIENTS] = 'join' if $round <= 3;
	$faults[ $CLIENTS + 1 + rand 5 ] = (qw(crash qtm crash none))[ ($round - 1) % 4 ];
	is(join("\n", run_clients(@faults)), '', "round $round: no client meets an unexpected error");

	wait_for(
		sub {
			$admin->query(reading_to_the_end(%readers));
			return $admin->query('SELECT (SELECT count(*) FROM dbq.log) + count(*) FROM dbq.diary');
		},
		0, "round $round: the sources are left empty");
}

$admin->query('ANALYZE');
for my $view (qw(lost repeated_or_invented numbers_reused out_of_commit_order transactions_torn read_out_of_order))
{
	is($admin->query("SELECT * FROM $view LIMIT 10"), '', 'none: ' . $view =~ tr/_/ /r);
}
is($admin->query(<<~'SQL'), '', 'a late subscription has every message from its first on');
	SELECT t.queue, w.id FROM (SELECT queue, min(msg_no) FROM consumed WHERE queue LIKE 'late%' GROUP BY 1) t
	JOIN consumed w ON w.queue = 'whole' AND w.msg_no >= t.min
	EXCEPT SELECT queue, id FROM consumed
	SQL
is($admin->query(<<~'SQL'), '', 'each has had work, and has counted it');
	SELECT name, delivered, n FROM dbqueue.services, LATERAL (SELECT count(*) FROM consumed WHERE queue = name) c (n)
	WHERE n < 20 OR n <> delivered
	SQL
note($admin->query('SELECT queue, count(*) FROM consumed GROUP BY 1 ORDER BY 1'));

$admin->quit;
done_testing();
