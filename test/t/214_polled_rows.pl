# A row that is rejected late, or that crashes the server, stays unread and holds up no other.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('main', preload => 1, conf => 'restart_after_crash = on');
my $sql  = sub { $node->safe_psql('postgres', @_) };

$sql->(<<~'SQL');
	CREATE ROLE app LOGIN;
	GRANT CREATE ON SCHEMA dbq, public TO app;
	CREATE FUNCTION die() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$
	BEGIN
		EXECUTE format('COPY (SELECT) TO PROGRAM ''kill -KILL %s''', pg_backend_pid());
	END $$;
	SQL

my $app = DBQueue::Session->new($node, user => 'app');
$app->query(<<~'SQL');
	CREATE DOMAIN document AS json;
	CREATE TYPE parcel AS (documents document[]);
	CREATE TABLE outbox (id int PRIMARY KEY, code text, parcel parcel);
	CREATE TABLE child (id int REFERENCES outbox, late_id int REFERENCES outbox INITIALLY DEFERRED);
	INSERT INTO outbox VALUES (1, '1'), (2, '1'), (3, 'text'), (4, '4'), (5, '5'), (6, '6');
	UPDATE outbox SET parcel = ROW(ARRAY['"\ud83d"'::document]) WHERE id = 5;
	INSERT INTO child VALUES (4);
	SELECT dbqueue.create_queue('q');
	CREATE UNIQUE INDEX codes ON dbq.q (((body ->> 'code')::int));
	SELECT dbqueue.create_poller('p', 'outbox', 'q', 'delete', order_by => '{id}', qtm => NULL,
		polling_interval => '100 ms');
	SQL

my $unread = q{SELECT string_agg(id::text, ' ' ORDER BY id) FROM outbox};
my $sent   = q{SELECT string_agg(body ->> 'id', ' ' ORDER BY msg_no) FROM dbq.q};
my $status = q{SELECT state, last_error FROM dbqueue.services WHERE name = 'p'};

is($app->query(q{SELECT dbqueue.poll('p')}), 2, 'poll() takes the rows that it can');
like($app->notices, qr/row \(id\)=\(2\) cannot be enqueued: .*"codes"/, 'and names the first other one');
is($sql->("SELECT ($sent), ($unread)"), '1 6|2 3 4 5', 'each row is either sent or unread');

$app->query(<<~'SQL');
	DELETE FROM outbox WHERE id IN (2, 3, 5);
	INSERT INTO outbox VALUES (7, '7'), (8, '8');
	INSERT INTO child VALUES (NULL, 7);
	SELECT dbqueue.set_option('poller', 'p', 'qtm', 'default'::text);
	SQL
wait_for_query($node, "SELECT ($sent), ($unread)", '1 6 8|4 7', 'in the background, a deferred check is no different');
wait_for_query($node, $status, qr/^retrying\|row \(id\)=\(4\) cannot be marked: .*foreign key/, 'the status names the row');

$app->query('DELETE FROM child');
wait_for_query($node, $sent, '1 6 8 4 7', 'the rows go once the cause is gone');
$app->query(q{CREATE TRIGGER die BEFORE DELETE ON outbox FOR EACH ROW WHEN (OLD.code = '13') EXECUTE FUNCTION die()});
$app->quit;

# The connection may be lost before it hears of its commit.
$node->psql('postgres', q{INSERT INTO outbox VALUES (9, '9'), (10, '13'), (11, '11')});
wait_for_query($node, "SELECT ($sent), ($unread)", '1 6 8 4 7 9 11|10', 'a row that crashes the server is left out');
wait_for_query($node, $status, qr/^retrying\|row \(id\)=\(10\) .*crashed/, 'and named');
$node->restart;
wait_for_query($node, $status, qr/^retrying\|row \(id\)=\(10\) .*crashed/, 'also after a restart');
is(scalar(() = slurp_file($node->logfile) =~ /terminated by signal 9/g), 3, 'it took three crashes');

$sql->(q{UPDATE outbox SET code = '10'});
wait_for_query($node, $sent, '1 6 8 4 7 9 11 10', 'it goes once it is updated');
$node->stop;
is_deeply([ glob $node->data_dir . '/pg_stat_tmp/dbqueue.*' ], [], 'no file is left behind');

done_testing();
