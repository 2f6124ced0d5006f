# A rival: a queue in plain SQL, at its best. It has one index and no header, rows are found
# again by ctid, and a lease updates no indexed column.
package Bench::Table;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Store';

use Bench::Server qw(sql);

# new(DATABASE, NAME, LAYOUT, label => NAME, leases => 0|1, fillfactor => 100). The body is text to
# rival a visible queue, and jsonb to rival a packaged one.
sub new
{
	my ($class, $database, $name, $layout, %options) = @_;
	my ($type, $body) = $layout eq 'visible' ? ('text', ':text') : ('jsonb', ':json');
	my $fillfactor = $options{fillfactor} // 100;
	my $lease_columns =
	  $options{leases} ? q{due timestamptz DEFAULT '-infinity', attempts integer DEFAULT 0,} : '';
	sql($database, <<~"SQL");
		CREATE TABLE $name (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, $lease_columns body $type)
		WITH (fillfactor = $fillfactor, autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_cost_delay = 0)
		SQL
	my $family = $options{label} // 'SKIP LOCKED';
	return bless {
		database => $database,
		table => $name,
		body => $body,
		label => "$family, $type",
		family => $family,
	}, $class;
}

sub enqueue
{
	my ($self, $count) = @_;
	my $rows = $count > 1 ? "SELECT $self->{body} FROM generate_series(1, $count)" : "VALUES ($self->{body})";
	return "INSERT INTO $self->{table} (body) $rows;";
}

sub dequeue
{
	my ($self, $count) = @_;
	return "DELETE FROM $self->{table} WHERE " . $self->_first($count, 'true') . ' RETURNING id, body;';
}

sub receive_and_ack
{
	my ($self, $count) = @_;
	my $first = $self->_first($count, 'due <= now()');
	return <<~"SQL";
		WITH leased AS (
			UPDATE $self->{table} SET due = now() + '30 s', attempts = attempts + 1
			WHERE $first RETURNING id, body)
		SELECT array_agg(id) AS ids, array_agg(body) AS bodies FROM leased \\gset
		DELETE FROM $self->{table} WHERE id = ANY (:ids);
		SQL
}

sub _first
{
	my ($self, $count, $condition) = @_;
	my $rows = "SELECT ctid FROM $self->{table} WHERE $condition "
	  . "ORDER BY id LIMIT $count FOR UPDATE SKIP LOCKED";
	return $count > 1 ? "ctid = ANY (ARRAY($rows))" : "ctid = ($rows)";
}

1;
