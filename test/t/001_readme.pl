# The README's examples work as they are written.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $examples = join '', slurp_file('README.md') =~ /^```sql\n(.*?)^```/msg;
my $node = new_node('main');

$node->safe_psql('postgres', 'CREATE DATABASE fresh');
my $output = $node->safe_psql('fresh', $examples);
like($output, qr/^\{"to": "ann\@example\.com"\}\|t$/m, 'the job is done');
like($output, qr/^Jones\|39\.95\z/m,                  'the order arrives');

done_testing();
