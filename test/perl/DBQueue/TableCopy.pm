# Builds a copy of a table from a capture's messages, as the manual tells a consumer to: in order, as upserts.
package DBQueue::TableCopy;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use JSON::PP ();
use Test::More;

our @EXPORT_OK = qw(copy_is_exact);

my $JSON = JSON::PP->new->canonical;

# copy_is_exact(DBQueue::Database, QUEUE, QUERY, [KEY COLUMNS], NAME)
#
# One test: the messages in the queue give the rows of the query. Also, no message may contradict what the copy
# has at that point, since a later change could hide that from the end result.
sub copy_is_exact
{
	my ($database, $queue, $query, $key_columns, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $read   = sub { map { $JSON->decode($_) } split /\n/, $database->query($_[0]) };
	my $key_of = sub { join '/', @{ $_[0] }{@$key_columns} };
	my (%copy, @contradictions);

	for my $message ($read->("SELECT body FROM dbq.$queue ORDER BY msg_no"))
	{
		my $claimed = $message->{op} eq 'snapshot' ? $message->{new} : $message->{old};
		my $known   = $claimed && $copy{ $key_of->($claimed) };
		push @contradictions, $JSON->encode($message) . " after $known" if $known && $known ne $JSON->encode($claimed);

		%copy = () if $message->{op} eq 'truncate';
		delete $copy{ $key_of->($message->{old}) } if $message->{old};
		$copy{ $key_of->($message->{new}) } = $JSON->encode($message->{new}) if $message->{new};
	}

	my %table = map { $key_of->($_) => $JSON->encode($_) } $read->("SELECT to_jsonb(t) FROM ($query) t");
	return is_deeply({ rows => \%copy, contradictions => \@contradictions }, { rows => \%table, contradictions => [] }, $name);
}

1;
