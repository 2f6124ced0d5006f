# Everything that a release has offered to programs, as listed in test/released/, is still there.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(dbqueue need_clients run_program);
use DBQueue::Console;
use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

need_clients();
my $node     = new_node('main');
my $console  = DBQueue::Console->new($node, flags => ['--domain']);
my @released = map { split /\n/, slurp_file($_) } glob 'test/released/*.txt';
my @facts    = split /\n/, $node->safe_psql('postgres', slurp_file('test/released/describe.sql'));

my ($libdir) = split ' ', (run_program([qw(pkg-config --variable=libdir dbqueue)]))[1];
my $exports = (run_program([ qw(nm --dynamic --defined-only), "$libdir/libdbqueue.so.0" ]))[1];
push @facts, map { "symbol $_" } $exports =~ / T (\w+)/g;
push @facts, map { "metric $_" } $console->get('/metrics')->{content} =~ /^# TYPE (.*)/mg;
my %has = map { $_ => 1 } @facts;

my %sample_value =
  ('--headers' => '{}', '--format' => 'csv', '--delimiter' => ';', '--date-order' => 'dmy', '--fail-on' => 'error');

# "--name= or from --na": it takes a value, and every prefix from that one on stands for it.
sub takes_flag
{
	my ($command, $flag) = @_;
	my ($name, $takes_value, $shortest) = $flag =~ /^(-[-\w]+)(=?)(?: or from (\S+))?$/;
	my $value = $sample_value{$name} // 1;

	return !grep { (dbqueue([ $command, substr($name, 0, $_), $takes_value ? $value : (), '--version' ]))[1] !~ /^dbqueue \d/ }
	  length($shortest // $name) .. length $name;
}

sub has_route
{
	my ($method, $path) = @_;
	my $status = $console->request($method, '/' . $console->token . $path, { content => '' })->{status};
	return $status == 200 || $status == 400;
}

sub holds
{
	my ($fact) = @_;
	my ($kind, @rest) = split / /, $fact, 3;
	return $kind eq 'flag' ? takes_flag(@rest) : $kind eq 'route' ? has_route(@rest) : $has{$fact};
}

cmp_ok(scalar @released, '>', 500, 'the lists have been read');
is_deeply([ grep { !holds($_) } @released ], [], 'all that was released holds');
is_deeply([ grep { holds($_) } 'flag status --count=', 'flag enqueue --ttl= or from --t', 'route GET /api/none' ],
	[], 'and what was not does not');

# An overload would break a GRANT that names the function alone.
is($node->safe_psql('postgres', <<~'SQL'), '', 'no function is overloaded');
	SELECT proname FROM pg_proc WHERE pronamespace = 'dbqueue'::regnamespace GROUP BY 1 HAVING count(*) > 1
	SQL

done_testing();
