# The code of docs/subscriptions.md prints what the page shows, and does what the page says.
use strict;
use warnings FATAL => 'all';

use DBQueue::Page qw(check_page);
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for_query);
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use Test::More;

my $page   = slurp_file('docs/subscriptions.md');
my $node   = new_node('main');
my $reader = DBQueue::Session->new($node);

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

check_page($reader, $page, shows_end => 1);

subtest 'a rebuild beside a running loop' => sub {
	my ($rebuild) = $page =~ /^(BEGIN;\n.*?COMMIT;)$/ms;
	my $other = DBQueue::Session->new($node);

	sql(q{SELECT dbqueue.enqueue('orders', '{"customer": "cy", "price": 1}')});
	$reader->query(q{BEGIN; SELECT update_totals('0')});
	$other->send_query($rebuild);
	wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'rewind'},
		1, 'the rewind waits for the batch');
	$reader->query('COMMIT');
	wait_for_query($node, 'SELECT count(*) FROM totals', 0, 'whose rows are deleted too');
	$other->quit;
	sql(q{SELECT update_totals('0')});
	is(sql('TABLE totals ORDER BY 1'), "ann|35\nbob|20\ncy|1", 'each order counts once');
};

is(sql(<<~'SQL'), "2\nt", "the page's grants allow reading and going back");
	SET ROLE search_team;
	SELECT count(*) FROM dbqueue.consume('search');
	SELECT dbqueue.rewind_to('search', '-infinity') IS NOT NULL;
	SQL

subtest "a dump by the database's owner" => sub {
	my @dump = ('pg_dump', '--username=keeper', '--dbname=' . $node->connstr('postgres'));

	sql('CREATE ROLE keeper LOGIN; ALTER DATABASE postgres OWNER TO keeper; GRANT SELECT ON dbq.orders, totals TO keeper');
	like((run_command(\@dump))[1], qr/error: .* for sequence "?\w+\$cursor/, 'needs more than the queues');
	sql('GRANT SELECT ON ALL SEQUENCES IN SCHEMA dbq TO keeper');
	is((run_command(\@dump))[1], '', 'SELECT on the sequences is enough');
};

$reader->quit;

done_testing();
