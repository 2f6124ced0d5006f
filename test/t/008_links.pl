# Each relative link in the README and under docs/ leads to a file, and each #anchor to a heading.
use strict;
use warnings FATAL => 'all';
use feature 'state';

use File::Basename          qw(dirname);
use File::Find              qw(find);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

sub without_code_blocks
{
	my ($page) = @_;
	return slurp_file($page) =~ s/^ *```.*?^ *```$//msgr;
}

# GitHub makes an anchor of a heading's letters, digits, "_" and "-", with "-" for each space, and
# numbers the repeats from 1.
sub anchors_of
{
	my ($page) = @_;
	my (%anchors, %repeats);

	for my $heading (without_code_blocks($page) =~ /^#+ (.*)/mg)
	{
		my $anchor = lc($heading =~ s/\]\([^)]*\)//gr) =~ s/[^\w -]//gr =~ tr/ /-/r;
		my $repeat = $repeats{$anchor}++;
		$anchors{ $repeat ? "$anchor-$repeat" : $anchor } = 1;
	}
	return \%anchors;
}

sub resolves
{
	my ($page, $link) = @_;
	my ($path, $anchor) = split /#/, $link, 2;
	my $file = length $path ? dirname($page) . "/$path" : $page;
	state $anchors = {};

	return -e $file if !defined $anchor;
	return -f $file && ($anchors->{$file} //= anchors_of($file))->{$anchor};
}

sub relative_links_of
{
	my ($page) = @_;
	return grep { !/^[a-z]+:/ } (without_code_blocks($page) =~ s/`[^`]*`//gr) =~ /\]\(([^)\s]+)\)/g;
}

my @pages = ('README.md');
find({ no_chdir => 1, wanted => sub { push @pages, $_ if /\.md\z/ } }, 'docs');

ok((grep { $_ eq 'docs/tutorial.md' } relative_links_of('README.md')), 'links are found');
ok(!resolves('README.md', $_), "$_ does not resolve") for 'docs/no-such-page.md', 'docs/tutorial.md#no-such-heading';

for my $page (sort @pages)
{
	is(join(' ', grep { !resolves($page, $_) } relative_links_of($page)), '', "$page has no broken link");
}

done_testing();
