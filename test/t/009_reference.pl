# The reference is complete and current, and its examples run and print what it shows.
use strict;
use warnings FATAL => 'all';

use lib 'scripts/lib';

use DBQueue::Test           qw(new_node);
use IPC::Run                ();
use PostgreSQL::Test::Utils ();
use Reference::Page         qw(examples read_pages write_page);
use Test::More;

my $node    = new_node('main', preload => 1);
my $pages   = read_pages('docs/reference');
my $sockets = PostgreSQL::Test::Utils::tempdir_short();
my $databases;

# Returns what scripts/update-reference prints.
sub update_reference
{
	my (@arguments) = @_;
	local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER DBQUEUE_SANDBOX)} =
	  ($node->host, $node->port, 'postgres', $node->safe_psql('postgres', 'SELECT user'), 'this test');

	my $succeeded = IPC::Run::run([ $^X, 'scripts/update-reference', @arguments ], '>&', \my $output);
	die "its exit status contradicts its output: $output" if $succeeded xor $output eq '';
	return $output;
}

is(update_reference('--check'), '', 'the reference matches the server')
  or diag('Run scripts/update-reference. It rewrites what is stale, and lists what is left to write.');

# An example reaches only this server, and listens only in a directory of this test.
sub confine
{
	my ($sql, $database) = @_;
	my ($host, $port) = ($node->host, $node->port);

	$sql =~ s/\bhost '[^']*'/host '$host', port '$port'/g;
	$sql =~ s{[\w+]+://[^'"]*?(\w*)(?=['"])}{ipc://$sockets/$database-$1}g;
	return $sql;
}

# Runs a page's examples in a new database. Returns the error, if any, and a line for each wrong output.
sub run_examples
{
	my ($text)   = @_;
	my @examples = examples($text);
	my $database = 'page' . ++$databases;
	my $script   = join '', map { confine($_->{sql}, $database) . "\\echo END OF EXAMPLE\n" } @examples;

	$node->safe_psql('postgres', "CREATE DATABASE $database TEMPLATE blank");
	my ($status, $output, $errors) =
	  $node->psql($database, "\\pset format aligned\n\\pset tuples_only off\n\\pset footer off\n$script");
	return $errors if $status;

	# A page shows only what an example's last statement prints.
	my @printed = map { s/ +$//mgr =~ s/\n+\z/\n/r } split /^END OF EXAMPLE\n?/m, $output, -1;
	return join '', map { "$examples[$_]{sql}printed\n$printed[$_]" }
	  grep { defined $examples[$_]{output} && $printed[$_] !~ /^\Q$examples[$_]{output}\E\z/m } 0 .. $#examples;
}

$node->safe_psql('postgres', 'CREATE ROLE app; CREATE ROLE admin SUPERUSER LOGIN; CREATE DATABASE blank');
$node->safe_psql('blank',    'CREATE EXTENSION dbqueue');
$node->safe_psql('postgres', 'CREATE DATABASE store TEMPLATE blank');
is(run_examples($pages->{$_}), '', "the examples of $_ work") for grep { examples($pages->{$_}) } sort keys %$pages;

# The checks themselves can fail.
like(run_examples("```sql\nSELECT dbqueue.purge('none');\n```\n"), qr/does not exist/, 'an example that fails is found');
like(run_examples("```sql\nSELECT 1 AS n;\n```\n\n```text\n n\n---\n 2\n```\n"), qr/printed/, 'so is a wrong output');

my $copy    = PostgreSQL::Test::Utils::tempdir() . '/reference';
my %damaged = %$pages;
mkdir $copy or die "cannot make $copy: $!";

$damaged{'leases.md'}   =~ s/^(## ack\n.*?)\*\*Rights:\*\*/$1/ms;
$damaged{'leases.md'}   =~ s/^(## nack\n.*?)\*\*Errors:\*\*/$1/ms;
$damaged{'leases.md'}   =~ s/SELECT dbqueue.discard/SELECT/;
$damaged{'leases.md'}   =~ s/^\| `to_queue` .*\n//m;
$damaged{'messages.md'} =~ s/`100`/`99`/;
$damaged{'options.md'}  =~ s/^\| `capacity` .*\n//m;
$damaged{'options.md'}  =~ s/begin options qtm/begin options gone/;
$damaged{'queues.md'}   =~ s/^## purge$/## emptying/m;
$damaged{'settings.md'} =~ s/begin setting dbqueue.remote_timeout/begin setting dbqueue.gone/;
$damaged{'views.md'}    =~ s/^(\| `pid` .*\n)/$1| `gone` | `text` | Nothing. |\n/m;
$damaged{'views.md'}    =~ s/\(#queue_options\)/(#gone)/;
write_page("$copy/$_", $damaged{$_}) for keys %damaged;
$node->safe_psql('postgres', 'CREATE PROCEDURE dbqueue.novel() BEGIN ATOMIC END; CREATE VIEW dbqueue.vista AS SELECT');

my @stale = map { qq(the block "$_" is stale; run scripts/update-reference) } 'function dbqueue.redrive',
  'function dbqueue.browse', 'view dbqueue.qtms', 'options queue', 'index setting';
my @unwritten = (
	'function dbqueue.novel is missing',
	'view dbqueue.vista is missing',
	'setting dbqueue.remote_timeout is missing',
	'options qtm is missing',
	'options gone does not exist',
	'setting dbqueue.gone does not exist',
	'dbqueue.redrive does not say what `to_queue` means',
	'dbqueue.ack has no paragraph that starts with **Rights:**',
	'dbqueue.nack has no paragraph that starts with **Errors:**',
	'dbqueue.discard has no example',
	'dbqueue.purge is not under a heading with its name',
	'the link to #gone leads nowhere');

my $report = update_reference('--check', $copy);
like($report, qr/\Q$_/, "it reports: $_") for @stale, @unwritten;
is_deeply(read_pages($copy), \%damaged, 'a check writes nothing');

update_reference($copy);
is(read_pages($copy)->{'messages.md'}, $pages->{'messages.md'}, 'an update mends a stale block');
unlike(update_reference('--check', $copy), qr/is stale/, 'and leaves none');

done_testing();
