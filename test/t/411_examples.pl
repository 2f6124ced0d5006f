# Each example, with its real driver.
# Needs: examples
use strict;
use warnings FATAL => 'all';

use DBQueue::Command        qw(compile connect_to run_program);
use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

plan skip_all => 'only make test-all provides the drivers' if !$ENV{DBQUEUE_SANDBOX};

# JDBC has no Unix sockets.
my $node = new_node('main', conf => "listen_addresses = '127.0.0.1'");
connect_to($node);
$node->safe_psql('postgres', slurp_file('examples/setup.sql'));

my $port     = $node->port;
my $user     = $node->safe_psql('postgres', 'SELECT current_user');
my $as_json  = qq(sale {"item": "radio", "price": 39.95, "customer": "Jones"}\n);
my $as_words = "Jones bought a radio for 39.95\n";
my $runs     = 0;

sub example
{
	my ($name, $expected, @command) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($status, $out, $err) = run_program(\@command);

	$runs++;
	is("$status:$out", "0:$expected", "$name gets its message back") or diag($err);
	return is($node->safe_psql('postgres', 'SELECT enqueued, ready FROM dbqueue.queues'),
		"$runs|0", 'and commits both times');
}

example('C',      $as_json,  compile('cc',  'examples/sale.c'));
example('C++',    $as_json,  compile('c++', 'examples/sale.cpp'));
example('Python', $as_words, $ENV{PYTHON} // '/usr/bin/python3', 'examples/sale.py');
example(
	'ODBC', $as_words,
	compile('cc', 'examples/sale_odbc.c', '-lodbc'),
	"Driver=PostgreSQL Unicode;Server=127.0.0.1;Port=$port;Database=postgres;Uid=$user");
example('Java', $as_words, 'java', '-cp', $ENV{JDBC_JAR} // '/usr/share/java/postgresql.jar',
	'examples/Sale.java', "jdbc:postgresql://127.0.0.1:$port/postgres?user=$user");

done_testing();
