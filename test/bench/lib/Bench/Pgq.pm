# A rival: PgQ, with text bodies.
#
# Timed: inserting events; and next_batch, get_batch_events and finish_batch. Not timed: the ticks,
# which are made beforehand so that each batch has the compared size, and the rotation that removes
# events. Each client is a consumer of its own, and all read the same events: so they share no lock,
# which is the best that cooperating consumers could do. Every event that one reads counts.
package Bench::Pgq;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Store';

use Bench::Server qw(extension_version sql);

my $NEXT_BATCH = q{WITH batch AS MATERIALIZED (SELECT pgq.next_batch('rival', :client_id) AS id)};

# Returns an empty list if the server lacks PgQ.
sub new
{
	my ($class, $database) = @_;
	return if !extension_version('pgq');
	sql($database, <<~'SQL');
		CREATE EXTENSION pgq;
		SELECT pgq.create_queue('rival');
		SELECT pgq.set_queue_config('rival', 'ticker_max_count', '1');
		SELECT nextval(queue_event_seq) FROM pgq.queue
		SQL
	my $table = sql($database, q{SELECT pgq.current_event_table('rival')});
	return bless { database => $database, table => $table, label => 'PgQ' }, $class;
}

# One event goes straight to the C function behind insert_event. Many go the way that PgQ offers for
# bulk loads: into the current table, whose name must be asked for in the same transaction.
sub enqueue
{
	my ($self, $count) = @_;
	return q{SELECT pgq.insert_event_raw('rival', NULL, now(), NULL, NULL, NULL, :text, NULL, NULL, NULL, NULL);}
	  if $count == 1;
	return "INSERT INTO $self->{table} (ev_time, ev_data) SELECT now(), :text FROM generate_series(1, $count) "
	  . "WHERE (SELECT pgq.current_event_table('rival')) = '$self->{table}';";
}

# One statement, and so one round trip and one commit. With no batch left, it fails.
sub dequeue
{
	return <<~"SQL";
		$NEXT_BATCH
		SELECT ev_id, ev_data FROM batch, pgq.get_batch_events(id)
		UNION ALL SELECT pgq.finish_batch(id), NULL FROM batch;
		SQL
}

sub receive_and_ack
{
	return <<~"SQL";
		$NEXT_BATCH
		SELECT min(id) AS batch, array_agg(ev_data) AS bodies FROM batch, pgq.get_batch_events(id) \\gset
		SELECT pgq.finish_batch(:batch);
		SQL
}

# Events that are unread, once for each consumer; with no consumer, all events.
sub length_query
{
	my ($self) = @_;
	return <<~"SQL";
		SELECT count(*) FROM $self->{table}
		LEFT JOIN (pgq.subscription JOIN pgq.tick ON tick_id = sub_last_tick) ON true
		WHERE ev_id > coalesce(tick_event_seq, 0)
		SQL
}

sub clear
{
	my ($self) = @_;
	sql($self->{database}, "TRUNCATE $self->{table}, pgq.subscription, pgq.tick; SELECT pgq.ticker('rival')");
	return;
}

sub stock
{
	my ($self, $clients, $transactions, $count) = @_;
	my $insert = $self->enqueue($count) =~ s/^SELECT/PERFORM/r =~ s/:text/body/r;
	sql($self->{database}, <<~"SQL");
		SET synchronous_commit = off;
		SET enable_seqscan = off;
		SELECT pgq.register_consumer('rival', (i - 1)::text) FROM generate_series(1, $clients) i;
		CREATE PROCEDURE pg_temp.stock(body text) LANGUAGE plpgsql AS \$\$ BEGIN
			FOR i IN 0 .. $transactions LOOP
				$insert
				COMMIT;
				PERFORM pgq.ticker('rival');
				COMMIT;
			END LOOP;
		END \$\$;
		CALL pg_temp.stock(:text);
		SET default_statistics_target = 1;
		VACUUM ANALYZE $self->{table}, pgq.tick
		SQL
	return;
}

1;
