# Runs the "sql" blocks of a page of the manual in order, in one psql. A "text" block is the output of the block before it.
package DBQueue::Page;

use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(wait_for);
use Exporter      qw(import);
use Test::More;

our @EXPORT_OK = qw(check_page);

sub trimmed
{
	my ($text) = @_;
	return $text =~ s/ +$//mgr =~ s/\n+\z//r;
}

# check_page(SESSION, PAGE, OPTIONS)
#
#   shows_end => 1        a "text" block is only the end of the output
#   notices => PATTERN    the notices that a block may give
#   repeats => PATTERN    such a block looks at what services do, and is run until it prints what the page shows
sub check_page
{
	my ($reader, $page, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $outputs = 0;

	$reader->query("\\pset format aligned\n\\pset tuples_only off\n\\pset footer off");
	while ($page =~ /^```sql\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?/msg)
	{
		my ($sql, $shown) = ($1, $2);
		my $name    = $sql =~ s/\n.*//sr;
		my $printed = trimmed($reader->query($sql));

		is(join("\n", grep { !$options{notices} || $_ !~ $options{notices} } split /\n/, $reader->notices),
			'', "no warning from $name");
		next if !defined $shown;

		my $expected = $options{shows_end} ? qr/^\Q@{[ trimmed($shown) ]}\E\z/m : qr/\A\Q@{[ trimmed($shown) ]}\E\z/;
		if ($options{repeats} && $sql =~ $options{repeats})
		{
			wait_for(sub { trimmed($reader->query($sql)) }, $expected, 'it comes to print what the page shows');
		}
		else
		{
			like($printed, $expected, 'it prints what the page shows');
		}
		$outputs++;
	}
	is($outputs, scalar(() = $page =~ /^```text$/mg), 'each output on the page was compared');
	$reader->query("\\pset format unaligned\n\\pset tuples_only on");
	return;
}

1;
