# The form of a page of docs/reference/: its headings, its generated blocks and its examples.
#
# A block stands between the lines "<!-- begin SORT NAME -->" and "<!-- end -->". An entry is a block
# with all the text from the heading before it to the next heading.
package Reference::Page;

use strict;
use warnings FATAL => 'all';

use Carp     qw(croak);
use Exporter qw(import);

our @EXPORT_OK = qw(anchors entries examples read_pages replace_blocks write_page);

my $block = qr/^<!-- begin (\w+) (\S+) -->\n(.*?)^<!-- end -->\n/ms;

# Returns a hash of each page's text, by the name of its file.
sub read_pages
{
	my ($directory) = @_;
	my %pages;

	opendir my $listing, $directory or croak "cannot read $directory: $!";
	for my $name (grep { /\.md\z/ } readdir $listing)
	{
		open my $file, '<:encoding(UTF-8)', "$directory/$name" or croak "cannot read $directory/$name: $!";
		$pages{$name} = do { local $/ = undef; <$file> };
		close $file;
	}
	return \%pages;
}

sub write_page
{
	my ($path, $text) = @_;
	open my $file, '>:encoding(UTF-8)', $path or croak "cannot write $path: $!";
	print {$file} $text;
	close $file or croak "cannot write $path: $!";
	return;
}

# The anchor that GitHub gives a heading.
sub anchor_of
{
	my ($heading) = @_;
	return lc($heading) =~ s/[^-\w ]//gr =~ tr/ /-/r;
}

sub anchors
{
	my ($text) = @_;
	return map { anchor_of($_) } $text =~ /^#+ (.*)/mg;
}

# Returns a hash for each block: sort, name, body, and the heading, anchor and text of its entry.
sub entries
{
	my ($text) = @_;
	my @entries;

	for my $section (split /^(?=#+ )/m, $text)
	{
		my $heading = $section =~ /\A#+ (.*)/ ? $1 : '';
		my %entry   = (heading => $heading, anchor => anchor_of($heading), text => $section);
		while ($section =~ /$block/g)
		{
			push @entries, { %entry, sort => $1, name => $2, body => $3 };
		}
	}
	return @entries;
}

# Gives each block the body that RENDER returns for its sort, its name and its present body.
sub replace_blocks
{
	my ($text, $render) = @_;
	return $text =~ s{$block}{
		my ($sort, $name, $body) = ($1, $2, $3);
		"<!-- begin $sort $name -->\n" . $render->($sort, $name, $body) . "<!-- end -->\n"
	}ger;
}

# Returns a hash for each block of SQL: its sql, and the output that a "text" block shows right after it.
sub examples
{
	my ($text) = @_;
	my @examples;

	while ($text =~ /^```sql\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?/msg)
	{
		push @examples, { sql => $1, output => $2 };
	}
	return @examples;
}

1;
