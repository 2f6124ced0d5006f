# The README's example works as it is written.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my ($example) = slurp_file('README.md') =~ /^```sql\n(.*?)^```/ms;
my $node = new_node('main');

$node->safe_psql('postgres', 'CREATE DATABASE fresh');
like($node->safe_psql('fresh', $example), qr/^Jones\|39\.95\z/m, 'the order arrives');

done_testing();
