# Each example in docs/tutorial.md prints what the page says that it prints.
#
# An example is a block of "sql" or "sh". The "text" block that follows it is its output, and without
# one it must print nothing. Like the reader, the test has one shell, and starts psql from there.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(connect_to need_clients);
use DBQueue::Test    qw(new_node wait_for);
use IPC::Run         ();
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

need_clients();

my $END_MARK = '__end_of_example__';
my ($input, $output) = ('', '');
my $shell;
my $is_in_psql = 0;
my $time_limit = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);

# Returns a hash of language, code and output for each example.
sub examples_in
{
	my ($page) = @_;
	my @examples;

	while ($page =~ /^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?/msg)
	{
		my %example = (language => $1, code => $2, output => $3 // '');
		die "this block is neither an example nor its output:\n$example{code}" if $example{language} !~ /^(sql|sh)$/;
		push @examples, \%example;
	}
	return @examples;
}

# The page has no spaces at the ends of its lines, and its one timestamp is from another day.
sub comparable
{
	my ($text) = @_;
	return $text =~ s/ +$//mgr =~ s/\n+\z//r =~ s/"msg_time":"\K\d{4}-\d\d-\d\dT[\d:.]+[+-][\d:]+"/TIME"/gr;
}

# Types the lines, and returns once they have run. Nothing is typed ahead, since psql would swallow
# lines that are meant for the shell.
sub type_until_mark
{
	my ($lines) = @_;
	$input .= $lines;
	$time_limit->start;
	$shell->pump until $output =~ s/$END_MARK\n//;
	return;
}

sub switch_to
{
	my ($language) = @_;

	if ($language eq 'sql' && !$is_in_psql)
	{
		type_until_mark("psql --no-psqlrc --command='\\echo $END_MARK' --file=-; echo $END_MARK\n");
	}
	elsif ($language eq 'sh' && $is_in_psql)
	{
		type_until_mark("\\quit\n");
	}
	$is_in_psql = $language eq 'sql';
	return;
}

sub run_example
{
	my ($example) = @_;

	switch_to($example->{language});
	$output = '';
	type_until_mark($example->{code} . ($is_in_psql ? '\\' : '') . "echo $END_MARK\n");
	return comparable($output);
}

sub check_example
{
	my ($example) = @_;
	my $expected  = comparable($example->{output});
	my ($name)    = $example->{code} =~ /^(?!BEGIN)(.*)/m;

	# These views show what the services have done so far, so the reader too may have to look again.
	if ($example->{code} =~ /\ASELECT [\w, ]+ FROM dbqueue\.(queues|services) [^;]*;\n\z/)
	{
		return wait_for(sub { run_example($example) }, $expected, $name);
	}
	# A command in the background prints when it is ready.
	if ($example->{code} =~ /&\n\z/)
	{
		run_example($example);
		return wait_for(sub { $time_limit->start; $shell->pump_nb; comparable($output) }, $expected, $name);
	}
	return is(run_example($example), $expected, $name);
}

# This is the server that scripts/with-server gives: its superuser is "postgres", and it does not
# preload dbqueue.
my $node = new_node('main');
$node->safe_psql('postgres', 'CREATE ROLE postgres SUPERUSER LOGIN')
  if $node->safe_psql('postgres', "SELECT to_regrole('postgres')") eq '';
connect_to($node);

my $port = PostgreSQL::Test::Cluster::get_free_port();
my @examples = examples_in(slurp_file('docs/tutorial.md') =~ s/127\.0\.0\.1:5555/127.0.0.1:$port/gr);
cmp_ok(scalar @examples, '>=', 20, 'the page has its examples');

{
	local $ENV{PGUSER} = 'postgres';
	$shell = IPC::Run::start([qw(bash --norc)], '<', \$input, '>&', \$output, $time_limit);
}

# If a check gives up, the subscriber that it leaves behind would try to reconnect for ever.
type_until_mark("trap 'jobs -p | xargs -r kill' EXIT; echo $END_MARK\n");
check_example($_) for @examples;

switch_to('sh');
$input .= "exit\n";
$shell->finish;

done_testing();
