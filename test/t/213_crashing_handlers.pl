# An attempt that takes the server down is counted after recovery.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Test           qw(new_node wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('main', preload => 1, conf => 'restart_after_crash = on');
my $sql  = sub { $node->safe_psql('postgres', @_) };

$sql->(<<~'SQL');
	CREATE ROLE app LOGIN;
	GRANT CREATE ON SCHEMA dbq, public TO app;
	CREATE FUNCTION die() RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
	BEGIN
		EXECUTE format('COPY (SELECT) TO PROGRAM ''kill -KILL %s''', pg_backend_pid());
	END $$;

	SET ROLE app;
	CREATE TABLE done (id bigint, attempts int);
	CREATE TABLE gate ();
	CREATE FUNCTION handle(m dbqueue.message) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		WHILE m.body = '"slow"' AND NOT EXISTS (SELECT FROM public.gate) LOOP
			PERFORM pg_sleep(0.05);
		END LOOP;
		IF m.body = '"fatal"' AND NOT EXISTS (SELECT FROM public.gate) THEN
			PERFORM public.die();
		END IF;
		INSERT INTO public.done VALUES (m.msg_id, m.msg_attempts);
	END $$;
	SELECT dbqueue.create_queue('dead'), dbqueue.create_queue('endless'),
		dbqueue.create_queue('limited', max_attempts => 2, dead_letter => 'dead');
	SELECT dbqueue.create_handler(q, q, 'handle') FROM unnest('{limited,endless}'::text[]) q;
	SQL

sub crashes
{
	return scalar(() = slurp_file($node->logfile) =~ /terminated by signal 9/g);
}

# The connection may be lost before it hears of its commit.
sub put
{
	my ($queue, $id, @bodies) = @_;
	return $node->psql('postgres',
		'SELECT ' . join ', ', map { "dbqueue.enqueue('$queue', '\"$_\"', id => " . $id++ . ')' } @bodies);
}

put('limited', 1, qw(slow fatal fine));
wait_for_query($node, q{SELECT msg_id, msg_attempts, msg_headers #>> '{dead_letter,reason}' FROM dbq.dead},
	"2|2|the server crashed during the handler's call", 'the message becomes a dead letter');
is(crashes(), 2, 'after max_attempts crashes');
wait_for_query($node, 'TABLE done', '3|1', 'and the one behind it goes on');

$sql->('INSERT INTO gate DEFAULT VALUES');
wait_for_query($node, 'SELECT attempts FROM done WHERE id = 1', 1, 'a call that was only interrupted lost no attempt');
$sql->('DELETE FROM gate');

put('endless', 4, qw(fatal fine));
my $health = q{FROM dbqueue.health WHERE entity = 'endless' AND problem LIKE 'message % is set aside%'};
wait_for_query($node, "SELECT count(*) $health", 1, 'with no max_attempts, the message is set aside');
is(crashes(), 4, 'after two crashes');
wait_for_query($node, 'SELECT attempts FROM done WHERE id = 5', 1, 'and the next goes on');

my ($release) = $sql->("SELECT remedy $health") =~ /run (SELECT .*?)\. Or/;
$sql->("SET ROLE app; INSERT INTO gate DEFAULT VALUES; $release");
wait_for_query($node, 'SELECT attempts FROM done WHERE id = 4', 3, 'the statement in the remedy releases it');

$node->stop;
is_deeply([ glob $node->data_dir . '/pg_stat_tmp/dbqueue.*' ], [], 'no file is left behind');

done_testing();
