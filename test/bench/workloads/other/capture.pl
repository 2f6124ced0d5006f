use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Queue;
use Bench::Server qw(create_database sql);
use Bench::Side qw(producer);
use Bench::Table;

# Inserts COUNT rows to a transaction into TABLE, whose trigger feeds QUEUE.
my $writer = sub {
	my ($label, $table, $queue, $count) = @_;
	return producer(
		$queue, $count,
		label => $label,
		family => undef,
		script => "INSERT INTO $table (amount, note) SELECT i * 1.25, :text FROM generate_series(1, $count) i;",
		finish => sub { sql($queue->{database}, "TRUNCATE $table, $queue->{table}") });
};

return {
	about => 'a capture against a PL/pgSQL trigger that writes the same body to an outbox table',
	run => sub {
		my $database = create_database('bench');
		my $outbox = Bench::Table->new($database, 'outbox', 'packaged');
		my $queue = Bench::Queue->new($database, 'changes', 'packaged', role => 'source');
		sql($database, <<~'SQL');
			CREATE TABLE captured (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
								   placed timestamptz DEFAULT now(), amount numeric, note text);
			CREATE TABLE triggered (LIKE captured INCLUDING ALL);
			SELECT dbqueue.create_capture('changes', 'captured', 'changes');

			ALTER TABLE outbox ADD subject text, ADD at timestamptz DEFAULT clock_timestamp();
			CREATE FUNCTION to_outbox() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN
				INSERT INTO outbox (subject, body)
				VALUES (TG_TABLE_SCHEMA || '.' || TG_TABLE_NAME || '.insert',
						jsonb_build_object('op', 'insert', 'table', TG_TABLE_SCHEMA || '.' || TG_TABLE_NAME,
										   'new', NEW));
				RETURN NULL;
			END
			$$;
			CREATE TRIGGER to_outbox AFTER INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION to_outbox();
			SQL
		for my $count (1, 100)
		{
			my @sides = (
				$writer->('capture', 'captured', $queue, $count),
				$writer->('PL/pgSQL', 'triggered', $outbox, $count));
			compare("Capture, $count to a transaction", \@sides, ratio(@sides, must => 1));
		}
	},
};
