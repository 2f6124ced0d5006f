# What implement() holds back, and what it carries over from the catalog's session.
use strict;
use warnings FATAL => 'all';

use DBQueue::Domain qw(new_site add_server implement);
use DBQueue::Test   qw(enqueue_ids wait_for_ids);
use Test::More;

my $hq   = new_site('hq');
my $site = new_site('site', "timezone = 'America/Lima'");

sub at_site
{
	my ($sql) = @_;
	return $site->safe_psql('postgres', $sql);
}

sub change
{
	my ($sql) = @_;
	$hq->safe_psql('postgres', $sql);
	return implement($hq);
}

add_server($hq, 'site', $site);
at_site(q{SELECT create_queue(q, role => 'source') FROM unnest('{out,second,payroll}'::text[]) q});
enqueue_ids($site, 'out', 1, 3);

like(
	change(<<~'SQL'), qr/^site create transfer early: waits for transfer "late"/m, 'a fan-out starts whole');
	SELECT create_domain('retail', 'hq'), create_data_source('site');
	SELECT create_queue('site:out', role => 'source'), create_queue('site:first'), create_queue('site:second');
	SELECT create_queue('site:other', role => 'source');
	SELECT create_transfer('early', 'site:out', 'site:first'), create_transfer('late', 'site:out', 'site:second');
	SET timezone = 'Asia/Tokyo';
	SELECT create_transfer('nightly', 'site:other', 'site:first', every => '1 day');
	SQL
is(at_site('SELECT name FROM services'), 'nightly', "another source's transfer does not wait");
at_site(q{SELECT drop_queue('second')});
unlike(implement($hq), qr/:/, 'the cause is gone');
wait_for_ids($site, $_, [ 1 .. 3 ], "queue $_ gets every message") for qw(first second);

my $zone = q{SELECT options ->> 'time_zone' FROM _routes WHERE name = };
is(at_site("$zone 'nightly'"), 'Asia/Tokyo', "a schedule keeps its creator's time zone");
change(q{SET timezone = 'Europe/Oslo'; SELECT set_option('transfer', 'late', 'every', '1 day')});
is(at_site("$zone 'late'"), 'Europe/Oslo', 'and so does one that is added later');

like(
	change(<<~'SQL'), qr/^site create queue payroll: .*another role/m, "a superuser adopts nothing for another role");
	CREATE ROLE clerk;
	GRANT CREATE ON SCHEMA dbq TO clerk;
	GRANT USAGE ON FOREIGN SERVER site TO clerk;
	SET ROLE clerk;
	SELECT create_queue('site:payroll', role => 'source'), create_queue('site:copy');
	SELECT create_transfer('leak', 'site:payroll', 'site:copy');
	SQL
is(at_site(q{SELECT count(*) FROM services WHERE name = 'leak'}), 0, "so that role cannot read the site's queue");
change(q{SET ROLE clerk; SELECT drop_queue('site:payroll', force => true)});
is(at_site(q{SELECT count(*) FROM queues WHERE name = 'payroll'}), 1, 'nor drop it');

is( $hq->safe_psql('postgres', <<~'SQL'), '', 'a role with no grants takes no turn by dropping what is not there');
	CREATE ROLE guest;
	BEGIN;
	SET ROLE guest;
	DO $$ BEGIN PERFORM drop_queue('site:absent', if_exists => true); END $$;
	SELECT pg_current_xact_id_if_assigned();
	COMMIT;
	SQL

done_testing();
