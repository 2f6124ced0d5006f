# Finds what the reference lacks, and only a writer can supply.
package Reference::Gaps;

use strict;
use warnings FATAL => 'all';

use Exporter        qw(import);
use Reference::Page qw(anchors entries examples);

our @EXPORT_OK = qw(find_gaps);

# The paragraphs that an entry of each sort must have. Each starts with its label in bold.
my %labels = (function => [qw(Rights Errors)], view => ['Rights']);

sub entry_gaps
{
	my ($entry) = @_;
	my $bare_name = $entry->{name} =~ s/\A\w+[.]//r;
	my $use       = quotemeta($entry->{name}) =~ s/NAME/\\w+/r;
	my @gaps      = map { "does not say what `$_` means; fill in its cell" } $entry->{body} =~ /^\| `(\S+)` .*\|  \|$/mg;

	push @gaps, 'is not under a heading with its name' if $entry->{heading} !~ /\b\Q$bare_name\E\z/;
	push @gaps, map { "has no paragraph that starts with **$_:**" }
	  grep { $entry->{text} !~ /^\*\*$_:\*\* \S/m } @{ $labels{ $entry->{sort} } // [] };
	push @gaps, 'has no example in SQL that uses it' if !grep { $_->{sql} =~ /$use\b/ } examples($entry->{text});
	return map { "the entry for $entry->{sort} $entry->{name} $_" } @gaps;
}

# The headings of the manual's other pages are not checked.
sub broken_links
{
	my ($directory, $pages, $page) = @_;

	return grep {
		my ($file, $anchor) = split /#/;
		my $text = $pages->{ $file || $page };
		defined $text ? defined $anchor && !grep { $_ eq $anchor } anchors($text) : !-e "$directory/$file";
	} grep { !m{\A\w+://} } $pages->{$page} =~ /\]\(([^)\s]+)\)/g;
}

# find_gaps(DIRECTORY, PAGES, CATALOG) returns a line for each gap.
sub find_gaps
{
	my ($directory, $pages, $catalog) = @_;
	my (@gaps, %seen);

	for my $page (sort keys %$pages)
	{
		my @found = map { "the link to $_ leads nowhere" } broken_links($directory, $pages, $page);
		for my $entry (entries($pages->{$page}))
		{
			my $key = "$entry->{sort} $entry->{name}";
			push @found, "$key has a second entry" if $seen{$key}++;
			next if $entry->{sort} eq 'index';
			push @found, $catalog->{$key} ? entry_gaps($entry) : "$key does not exist; remove its entry";
		}
		push @gaps, map { "$page: $_" } @found;
	}

	my %indexes = map { ("index $_->{sort}" => 1) } values %$catalog;
	push @gaps, map { qq($_ is missing; under a heading, add the lines "<!-- begin $_ -->" and "<!-- end -->") }
	  grep { !$seen{$_} } sort keys %$catalog, keys %indexes;
	return @gaps;
}

1;
