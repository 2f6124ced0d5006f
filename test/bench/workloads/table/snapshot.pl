use strict;
use warnings FATAL => 'all';

use Bench::Settings qw(scaled);
use Bench::Snapshot qw(behind_snapshot);

return {
	about => 'enqueue 1 and take 1 behind a held snapshot and a stuck first message, against an undisturbed twin',
	run => sub { behind_snapshot(scaled(30), rivals => 1) },
};
