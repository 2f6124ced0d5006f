# Writes the generated blocks of the reference from what catalog.sql has found.
#
# The catalogs do not say what an argument or a column means. So the "Meaning" cells of those tables
# are written by hand, in the page, and are carried over by name from the block's present body.
package Reference::Blocks;

use strict;
use warnings FATAL => 'all';

use Exporter   qw(import);
use List::Util qw(first);
use Text::Wrap ();

our @EXPORT_OK = qw(render_entry render_index);

# Who can change a setting, and when that takes effect, by its context in pg_settings.
my %contexts = (
	user       => [ 'Any role', 'At once with `SET`, or at a reload of the configuration' ],
	superuser  => [ 'A superuser, or a role with `GRANT SET` on it', 'At once with `SET`, or at a reload of the configuration' ],
	sighup     => [ 'A superuser, in `postgresql.conf` or with `ALTER SYSTEM`', 'At a reload of the configuration' ],
	postmaster => [ 'A superuser, in `postgresql.conf` or with `ALTER SYSTEM`', 'When the server starts' ],
);

# The units in which an amount can be written, largest first, by the unit in which it is counted.
my %units = (
	B  => [ [ GB => 1024**3 ],  [ MB => 1024**2 ],  [ kB  => 1024 ],   [ B => 1 ] ],
	ms => [ [ d  => 86_400_000 ], [ h => 3_600_000 ], [ min => 60_000 ], [ s => 1000 ], [ ms => 1 ] ],
	s  => [ [ d  => 86_400 ],   [ h  => 3600 ],     [ min => 60 ],     [ s => 1 ] ],
);
my %unit_names = (B => 'bytes', ms => 'milliseconds', s => 'seconds');

sub table
{
	my ($header, @rows) = @_;
	return '' if !@rows;
	my ($first, @lines) = map { '| ' . join(' | ', @$_) . " |\n" } $header, @rows;
	return join '', $first, '|', '---|' x @$header, "\n", @lines;
}

sub paragraphs
{
	my (@paragraphs) = @_;
	return join "\n", '', (grep { length } @paragraphs), '';
}

# Makes a table's cell of a COMMENT or a line of help. Names of functions and options keep their case.
sub sentence
{
	my ($text) = @_;
	return '' if !length $text;
	$text = ucfirst $text if $text !~ /\A\w+_/;
	return $text =~ s/(?<![.])\z/./r =~ s/([|*<\$])/\\$1/gr;
}

sub amount
{
	my ($number, $unit) = @_;
	return $number if !$number || !defined $unit;
	my $largest = first { $number % $_->[1] == 0 } @{ $units{$unit} // [ [ $unit => 1 ] ] };
	return $number / $largest->[1] . " $largest->[0]";
}

sub type_of
{
	my ($item) = @_;
	return 'that of the column' if $item->{name} eq 'COLUMN';
	return '`' . $item->{type} =~ s/timestamp with time zone/timestamptz/r . '`';
}

# A default as one would write it in a call: '30 s' for '00:00:30'::interval.
sub default_of
{
	my ($argument) = @_;
	my $value = $argument->{default_value} // return 'required';
	$value =~ s/::[\w ]+(?:\[\])?\z//;
	$value =~ s/\A'(\d\d):(\d\d):(\d\d)'\z/"'" . amount($1 * 3600 + $2 * 60 + $3, 's') . "'"/e;
	return "`$value`";
}

# Returns the last cell of each row in a block's tables, by the table's first title and the row's name.
sub meanings_in
{
	my ($body) = @_;
	my (%meanings, $title);

	for my $line (grep { /\A\| / } split /\n/, $body)
	{
		my (undef, $first, @cells) = map { s/\A\s+|\s+\z//gr } split /(?<!\\)\|/, $line;
		if   ($first =~ /\A`(.*)`\z/) { $meanings{$title}{$1} = $cells[-1] }
		else                          { $title                = $first }
	}
	return \%meanings;
}

sub column_table
{
	my ($title, $columns, $meanings) = @_;
	return table([ $title, 'Type', 'Meaning' ],
		map { [ "`$_->{name}`", type_of($_), $meanings->{$title}{ $_->{name} } // '' ] } @$columns);
}

sub names_of
{
	my (@items) = @_;
	return join ', ', map { $_->{name} } @items;
}

sub signature
{
	my ($function, $columns) = @_;
	my $required = names_of(grep { !defined $_->{default_value} } @{ $function->{arguments} });
	my $optional = names_of(grep { defined $_->{default_value} } @{ $function->{arguments} });
	my $list     = !$optional ? $required : $required ? "$required [, $optional]" : "[$optional]";
	my $result   = ($function->{returns_set} ? 'SETOF ' : '') . ($columns ? "($columns)" : $function->{result});

	local $Text::Wrap::columns  = 100;
	local $Text::Wrap::unexpand = 0;
	my $call = Text::Wrap::wrap('', '    ', "$function->{name}($list)");
	return "CALL $call" if $function->{is_procedure};
	return length("$call -> $result") < 100 ? "$call -> $result" : "$call\n    -> $result";
}

sub render_function
{
	my ($function, $meanings, $catalog) = @_;
	my @header  = @{ $catalog->{'type dbqueue.message'}{columns} };
	my @columns = @{ $function->{columns} };
	my $result  = names_of(@columns);

	# The columns of a message are explained once, with their type.
	if (index($result, names_of(@header)) == 0)
	{
		splice @columns, 0, scalar @header;
		$result = names_of({ name => 'the columns of dbqueue.message' }, @columns);
	}
	my @arguments = map { [ "`$_->{name}`", type_of($_), default_of($_), $meanings->{Argument}{ $_->{name} } // '' ] }
	  @{ $function->{arguments} };

	return paragraphs(
		"```\n" . signature($function, $result) . "\n```\n",
		$function->{is_public} ? '' : "`PUBLIC` may not execute this function, so its caller needs a [grant](conventions.md#rights).\n",
		table([qw(Argument Type Default Meaning)], @arguments),
		column_table('Result column', \@columns, $meanings));
}

sub render_relation
{
	my ($relation, $meanings) = @_;
	return paragraphs(column_table('Column', $relation->{columns}, $meanings),
		$relation->{is_public} ? '' : "`PUBLIC` may not read this view.\n");
}

sub quoted_list
{
	my (@words) = @_;
	return join ', ', map { "`$_`" } @words;
}

sub render_options
{
	my ($kind) = @_;
	my @rows = map {
		[   "`$_->{name}`",
			$_->{choices} ? type_of($_) . ': ' . quoted_list(@{ $_->{choices} }) : type_of($_),
			$_->{required} ? 'required' : defined $_->{default_value} ? "`$_->{default_value}`" : 'none',
			$_->{changeable} ? 'yes' : 'no',
			sentence($_->{help})
		]
	} @{ $kind->{options} };
	return paragraphs(table([ 'Option', 'Type', 'Default', 'Can change', 'Description' ], @rows));
}

sub render_setting
{
	my ($setting) = @_;

	# A file mode is counted in decimal, but is written and shown in octal.
	my $show = sub {
		my ($value) = @_;
		return sprintf "`'%04o'`", $value if $setting->{name} =~ /_permissions\z/;
		return "`$value`" if $setting->{type} ne 'string' && !defined $setting->{unit};
		return "`'" . amount($value // '', $setting->{unit}) . "'`";
	};
	my $range =
		defined $setting->{min}    ? join ' to ', map { $show->($_) } @$setting{qw(min max)}
	  : $setting->{choices}        ? quoted_list(@{ $setting->{choices} })
	  : $setting->{type} eq 'bool' ? '`on`, `off`'
	  :                              'Any text';
	my $type = $setting->{type} =~ s/\Abool\z/boolean/r;
	$type .= ' (' . ($unit_names{ $setting->{unit} } // $setting->{unit}) . ')' if defined $setting->{unit};

	return paragraphs(table([ 'Type', 'Default', 'Range', 'Who can set it', 'Takes effect' ],
		[ $type, $show->($setting->{default_value}), $range, @{ $contexts{ $setting->{context} } } ]));
}

my %renderers = (
	function => \&render_function,
	type     => \&render_relation,
	view     => \&render_relation,
	options  => \&render_options,
	setting  => \&render_setting,
);

# render_entry(FACTS, PRESENT BODY, CATALOG)
sub render_entry
{
	my ($facts, $body, $catalog) = @_;
	return $renderers{ $facts->{sort} }->($facts, meanings_in($body), $catalog);
}

# render_index(SORT, CATALOG, LINKS), where LINKS gives the address of each entry by its key in CATALOG.
sub render_index
{
	my ($sort, $catalog, $links) = @_;
	my @rows;

	for my $key (grep { /\A$sort / && $catalog->{$_} } sort keys %$links)
	{
		my $facts = $catalog->{$key};
		my $name  = $sort eq 'function' ? $facts->{name} =~ s/\Adbqueue[.]//r : $facts->{name};
		my $summary =
		  $sort eq 'options' ? quoted_list(map { $_->{name} } @{ $facts->{options} }) : sentence($facts->{comment});
		push @rows, [ "[`$name`]($links->{$key})", $summary ];
	}
	return paragraphs(table($sort eq 'options' ? [qw(Kind Options)] : [qw(Name Summary)], @rows));
}

1;
