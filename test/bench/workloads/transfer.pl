use strict;
use warnings FATAL => 'all';

use Bench::Backlog qw(fill_backlog replication time_backlog);
use Bench::Measure qw(compare);
use Bench::Peer qw(start_peer stop_peer);
use Bench::Queue;
use Bench::Server qw(create_database sql);
use Bench::Side qw(@LAYOUTS);

my $transfer = sub {
	my ($from, $to, $layout) = @_;
	my $source = Bench::Queue->new($from, $layout, $layout, role => 'source');
	my $target = Bench::Queue->new($to, $layout, $layout);
	sql($from, <<~"SQL");
		SELECT dbqueue.create_transfer('$layout', '$layout', 'bench:target:$layout');
		SELECT dbqueue.pause('$layout')
		SQL

	my $measure = sub {
		fill_backlog($source);
		my $rate = time_backlog($target, 'msg_no', sub { sql($from, "SELECT dbqueue.resume('$layout')") });

		# The rival is not to run beside this round's trimming.
		sql($from, <<~"SQL");
			DO \$\$ BEGIN
				WHILE (SELECT backlog > 0 FROM dbqueue.services WHERE name = '$layout') LOOP
					COMMIT;
					PERFORM pg_sleep(0.01);
				END LOOP;
			END \$\$;
			SELECT dbqueue.pause('$layout');
			TRUNCATE $source->{table}
			SQL
		sql($to, "TRUNCATE $target->{table}");
		return $rate;
	};
	return { label => 'dbqueue', measure => $measure };
};

return {
	about => 'a backlog moves between two servers, against logical replication',
	run => sub {
		my ($from, $to) = (start_peer(), create_database('bench'));
		sql($to, q{SELECT dbqueue.create_domain('bench', 'target')});
		sql($from, <<~"SQL");
			CREATE SERVER target FOREIGN DATA WRAPPER dbqueue OPTIONS (host '$ENV{PGHOST}', dbname '$to');
			CREATE USER MAPPING FOR CURRENT_USER SERVER target OPTIONS (user 'postgres');
			SELECT dbqueue.create_data_source('bench:target', 'target')
			SQL
		compare("transfer, $_", 1.5, $transfer->($from, $to, $_), replication($from, $to, $_))
		  for @LAYOUTS;
		stop_peer();
	},
};
