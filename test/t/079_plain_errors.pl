# What psql shows of a mistake, also as a new session's first call; and what vacuum gives back.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(enqueue_ids new_node wait_for);
use Test::More;

my $node = new_node('main');

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }
sub error_of { my ($query) = @_; return ($node->psql('postgres', $query))[2]; }

sql("SELECT dbqueue.create_queue('q')");
for my $call (
	"create_queue('r', capacity => 0)", "create_queue(NULL)", "create_message_type('t', NULL)",
	"create_qtm('m', instances => 0)", "create_token_group('g', 0)", "define('colour', 'r')",
	"define('queue', 'r', '[]')", "define('transfer', 'r')", "define('queue', 'q', '{\"colour\": 1}')",
	"set_option('colour', 'q', 'a', 1)", "set_option('message_type', 'q', 'a', 1)", "drop_queue('none')",
	"drop_service('none')", "purge('none')", "rewind('none', 1)", "add_listener('none', 'l')")
{
	like(error_of("SELECT dbqueue.$call"), qr/\A[^\n]*ERROR: (?!.*CONTEXT)/s, "$call has no context");
}
like(error_of("SET log_error_verbosity = verbose; SELECT dbqueue.drop_queue('none')"),
	qr/CONTEXT.*dbqueue\._drop/s, 'unless it is asked for');

sql(<<~'SQL');
	CREATE FUNCTION veto() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE insufficient_privilege; END';
	CREATE EVENT TRIGGER veto ON ddl_command_start WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION veto();
	SQL
like(error_of("SELECT dbqueue.create_queue('r')"), qr/CONTEXT.*veto\(\)/, "an error in the user's own function names it");

enqueue_ids($node, 'q', 1, 5000);
sql("SELECT count(*) FROM dbqueue.dequeue('q', 5000); VACUUM dbq.q");
cmp_ok(sql("SELECT pg_relation_size('dbq.q')"), '>', 100_000, 'a plain vacuum gives no space back');
wait_for(sub { sql("VACUUM (TRUNCATE) dbq.q; SELECT pg_relation_size('dbq.q')") }, 0, 'VACUUM (TRUNCATE) does');

done_testing();
