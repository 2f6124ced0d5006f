# A rival: PgQ, with text bodies.
#
# Timed: inserting events; and taking, reading and finishing a batch. Not timed: the ticks,
# which are made beforehand so that each batch has the compared size, and the rotation that removes
# events. Each client is a consumer of its own, and all read the same events: so they share no lock,
# which is the best that cooperating consumers could do. Every event that one reads counts.
package Bench::Pgq;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Store';

use Bench::Server qw(extension_version sql);

# Returns an empty list if the server lacks PgQ.
sub new
{
	my ($class, $database) = @_;
	return if !extension_version('pgq');
	return $class->install($database, 'PgQ', 'CREATE EXTENSION pgq;');
}

# STATEMENTS make a schema that has the label's name.
sub install
{
	my ($class, $database, $label, $statements) = @_;
	my $schema = lc $label;
	sql($database, <<~"SQL");
		$statements
		SELECT $schema.create_queue('rival');
		SELECT $schema.set_queue_config('rival', 'ticker_max_count', '1');
		SELECT nextval(queue_event_seq) FROM $schema.queue
		SQL
	my $table = sql($database, "SELECT $schema.current_event_table('rival')");
	return bless { database => $database, schema => $schema, table => $table, label => $label }, $class;
}

# One event goes straight to the C function behind insert_event.
sub enqueue
{
	my ($self, $count) = @_;
	return $self->bulk_insert($count) if $count > 1;
	return q{SELECT pgq.insert_event_raw('rival', NULL, now(), NULL, NULL, NULL, :text, NULL, NULL, NULL, NULL);};
}

# The way that PgQ offers for bulk loads: into the current table, whose name must be asked for in the
# same transaction.
sub bulk_insert
{
	my ($self, $count) = @_;
	my $series = $count > 1 ? "FROM generate_series(1, $count)" : '';
	return "INSERT INTO $self->{table} (ev_time, ev_data) SELECT now(), :text $series "
	  . "WHERE (SELECT $self->{schema}.current_event_table('rival')) = '$self->{table}';";
}

# next_batch reaches this function through two wrappers.
sub _next_batch
{
	my ($self) = @_;
	return 'WITH batch AS MATERIALIZED (SELECT batch_id AS id '
	  . "FROM $self->{schema}.next_batch_custom('rival', :client_id, NULL, NULL, NULL))";
}

# One statement, and so one round trip and one commit. With no batch left, it fails.
sub dequeue
{
	my ($self) = @_;
	return $self->_next_batch . <<~"SQL";
		SELECT ev_id, ev_data FROM batch, $self->{schema}.get_batch_events(id)
		UNION ALL SELECT $self->{schema}.finish_batch(id), NULL FROM batch;
		SQL
}

sub receive_and_ack
{
	my ($self) = @_;
	return $self->_next_batch . <<~"SQL";
		SELECT min(id) AS batch, array_agg(ev_data) AS bodies FROM batch, $self->{schema}.get_batch_events(id) \\gset
		SELECT $self->{schema}.finish_batch(:batch);
		SQL
}

# Events that are unread, once for each consumer; with no consumer, all events.
sub length_query
{
	my ($self) = @_;
	return <<~"SQL";
		SELECT count(*) FROM $self->{table}
		LEFT JOIN ($self->{schema}.subscription JOIN $self->{schema}.tick ON tick_id = sub_last_tick) ON true
		WHERE ev_id > coalesce(tick_event_seq, 0)
		SQL
}

sub clear
{
	my ($self) = @_;
	my $schema = $self->{schema};
	sql($self->{database}, "TRUNCATE $self->{table}, $schema.subscription, $schema.tick; SELECT $schema.ticker('rival')");
	return;
}

sub stock
{
	my ($self, $clients, $transactions, $count) = @_;
	my $insert = $self->enqueue($count) =~ s/^SELECT/PERFORM/r =~ s/:text/body/r;
	sql($self->{database}, <<~"SQL");
		SET synchronous_commit = off;
		SET enable_seqscan = off;
		SELECT $self->{schema}.register_consumer('rival', (i - 1)::text) FROM generate_series(1, $clients) i;
		CREATE PROCEDURE pg_temp.stock(body text) LANGUAGE plpgsql AS \$\$ BEGIN
			FOR i IN 0 .. $transactions LOOP
				$insert
				COMMIT;
				PERFORM $self->{schema}.ticker('rival');
				COMMIT;
			END LOOP;
		END \$\$;
		CALL pg_temp.stock(:text);
		SET default_statistics_target = 1;
		VACUUM ANALYZE $self->{table}, $self->{schema}.tick
		SQL
	return;
}

1;
