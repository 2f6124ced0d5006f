# The example of docs/head-office.md prints what the page shows, and leaves three equal tables.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(need_clients);
use DBQueue::Page    qw(check_page);
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for_query);
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use Test::More;

need_clients();

my $node = new_node('main', preload => 1);
$node->safe_psql('postgres', 'CREATE ROLE postgres SUPERUSER LOGIN')
  if $node->safe_psql('postgres', "SELECT to_regrole('postgres')") eq '';

my $reader = DBQueue::Session->new($node, user => 'postgres');
my ($working, $broken, $mending) = split /^(?=## Finding the fault|## Mending it)/m, slurp_file('docs/head-office.md');
my %options = (shows_end => 1, repeats => qr/domain_(?:health|status)|browse/, notices => qr/\bNOTICE: /);

sub has_prices
{
	my ($database, $expected) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for_query($node, q{SELECT string_agg(item || ' ' || price, ', ' ORDER BY item) FROM prices},
		$expected, "$database has $expected", dbname => $database);
}

sub check_status
{
	system 'dbqueue status --domain --check -U ops -d "' . $node->connstr('hq') . '" >/dev/null';
	return $? >> 8;
}

check_page($reader, $working . $broken, %options);
has_prices('boston', 'chair 69.00, lamp 34.95');
has_prices('denver', 'chair 75.00, desk 180.00, lamp 34.95');
is(check_status(), 4, 'the check of the domain fails');
is($node->safe_psql('hq', 'SELECT count(*) FROM dbqueue.health'), 0, "the head office's own health is empty");

my ($remedy) = $mending =~ /^```sql\n(.*?);\n```/ms;
like($broken, qr/\Q$remedy\E/, 'the page pastes the remedy that it was given');

check_page($reader, $mending, %options);
has_prices($_, 'chair 69.00, lamp 34.95') for qw(hq boston denver);
is(check_status(), 0, 'the check passes again');

my ($exported) = run_command([ 'dbqueue', 'export', '-U', 'ops', '-d', $node->connstr('hq') ]);
is("$exported\n" =~ s/^ +OPTIONS .*//mgr, slurp_file('examples/retail/topology.sql') =~ s/^ +OPTIONS .*//mgr,
	'the head office exports the file, with its own addresses');

$reader->quit;
done_testing();
