# dbqueue enqueue: a file as people save it gives what the clean file gives, or a message that names
# the line, the cause and the flag.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(connect_to dbqueue need_clients run_program);
use DBQueue::Session;
use DBQueue::Test qw(new_node);
use Encode        qw(decode encode);
use Test::More;

need_clients();
my $node = new_node('main', conf => "timezone = 'UTC'\ndatestyle = 'iso, mdy'");
my $session = DBQueue::Session->new($node);
connect_to($node);
$session->query(<<~'SQL');
	SELECT dbqueue.create_message_type('sale', 'customer text not null, order_no bigint, price numeric(9,2),
		day date, at timestamp, paid boolean, zip text, note text, tags text[], extra jsonb, weight float8,
		days date[], stay daterange, cash money, took interval, "größe" text');
	SELECT dbqueue.create_message_type('twins', 'a_b int, ab int');
	SELECT dbqueue.create_queue('sales', '{sale}'), dbqueue.create_queue('seen', '{sale}', layout => 'visible'),
		   dbqueue.create_queue('any'), dbqueue.create_queue('mixed', '{json,twins}');
	CREATE ROLE loader LOGIN;
	GRANT INSERT ON dbq.sales TO loader;
	SQL

my @csv   = qw(sales --format csv);
my @array = qw(sales --format array);

sub drain
{
	my ($queue) = @_;
	return $session->query("SELECT jsonb_strip_nulls(body) FROM dbqueue.dequeue('$queue', 100000)");
}

# A warning is a pattern for all that follows "line ". Without one, the command must say nothing.
sub gives
{
	my ($arguments, $input, $bodies, $name, $warning) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($status, $out, $err) = dbqueue([ 'enqueue', @$arguments ], $input);
	my $count = () = $bodies =~ /^./mg;

	is("$status $out" . drain($arguments->[0]), qq(0 {"enqueued":$count}\n$bodies), $name);
	return like($err, $warning ? qr/\Adbqueue: standard input, line $warning.*\n\z/ : qr/\A\z/, 'with the right warning');
}

sub refused
{
	my ($arguments, $input, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($status, $out, $err) = dbqueue([ 'enqueue', @$arguments ], $input);

	# The pattern may span the error and the advice after it.
	return like("$status$out" . drain($arguments->[0]) . ' ' . $err =~ s/^.*: warning: .*\n//mgr =~ tr/\n/ /r,
		qr/\A1 dbqueue: standard input, line $pattern.*nothing was enqueued \z/, $name);
}

my $table = <<~'CSV';
	customer,order_no,price,day,paid,zip,note,tags
	Zoë,1200,1234.50,2026-04-03,true,01234,"27"" monitor","[""a""]"
	O'Neil,9007199254740993,-0.75,2026-12-25,false,,"two
	lines",
	CSV
my $lines = <<~'JSON';
	{"day": "2026-04-03", "zip": "01234", "note": "27\" monitor", "paid": true, "tags": ["a"], "price": 1234.50, "customer": "Zoë", "order_no": 1200}
	{"day": "2026-12-25", "note": "two\nlines", "paid": false, "price": -0.75, "customer": "O'Neil", "order_no": 9007199254740993}
	JSON
my $clean = $lines =~ s/\n\z//r;
my $list  = '[' . $clean =~ s/\n/,/r . ']';

sub utf16
{
	my ($text) = @_;
	return encode('UTF-16LE', "\x{FEFF}" . decode('UTF-8', $text));
}

sub table_with
{
	my (%change) = @_;
	my $pattern = join '|', map { quotemeta } sort keys %change;
	return $table =~ s/($pattern)/$change{$1}/gr;
}

subtest 'one table, saved in many ways' => sub {
	my $semicolons = $table =~ tr/,/;/r;
	my %forms      = (
		'clean'              => [$table],
		'Excel'              => [ "\xEF\xBB\xBF" . $table =~ s/\n/\r\n/gr ],
		'CR'                 => [ $table =~ tr/\n/\r/r ],
		'no last newline'    => [ $table =~ s/\n\z//r ],
		'empty rows'         => [ "\n" . $table =~ s/^O/ \n,,,,,,,\nO/mr . ",,\n\n" ],
		'spaces'             => [ $table =~ s/,/ , /gr ],
		'an empty column'    => [ $table =~ s/(?<!two)\n/,\n/gr ],
		'a bare quote'       => [ table_with('"27"" monitor"' => '27" monitor') ],
		'headings'           => [ table_with(customer => '" Customer "', order_no => 'ORDER NO') ],
		'booleans'           => [ table_with(true => 'TRUE', false => 'no') ],
		'German booleans'    => [ table_with(true => 'WAHR', false => 'FALSCH') ],
		'12.0'               => [ table_with(1200 => '1200.0') ],
		'exponents, zeros'   => [ table_with(1200 => '1.2E+03', '1234.50' => '+001234.50', '-0.75' => '−.75') ],
		'thousands commas'   => [ table_with(1200 => '"1,200"', '1234.50' => '"1,234.50"') ],
		'thousands spaces'   => [ table_with(1200 => "1\xC2\xA0200", '1234.50' => "1'234.50") ],
		'semicolons'         => [ $semicolons, '--delimiter', ';' ],
		'a sep= line'        => ["\xEF\xBB\xBFsep=;\r\n$semicolons"],
		'Unicode text'       => [ utf16($table =~ tr/,/\t/r), qw(--delimiter tab) ],
		'names of months'    => [ table_with('2026-04-03' => '3 Apr 2026', '2026-12-25' => '"December 25, 2026"') ],
		'one reading only'   => [ table_with('2026-04-03' => '2026/4/3', '2026-12-25' => '25.12.2026') ],
		'the month first'    => [ table_with('2026-04-03' => '4/3/2026', '2026-12-25' => '12/25/2026'), qw(--date-order mdy) ],
		'a German workplace' => [
			$semicolons =~ s/1200/1.200/r =~ s/1234\.50/1.234,50/r =~ s/0\.75/0,75/r =~ s/2026-04-03/03.04.2026/r,
			qw(--delimiter ; --decimal-comma --date-order dmy)
		]);

	for my $form (sort keys %forms)
	{
		my ($input, @flags) = @{ $forms{$form} };
		gives([ @csv, @flags ], $input, $clean, $form);
	}
	gives([qw(seen --format csv)], $table, $clean, 'a visible queue');
	gives([qw(Default:Local:SALES --format csv -U loader)], $table, $clean, 'an address, and a role that may only enqueue');
	gives(['sales'], $lines, $clean, 'JSON Lines');
	gives(\@array, $_, $clean, 'an array')
	  for $list, "\xEF\xBB\xBF\r\n" . $list =~ s/([[{,])(?=[ "{])/$1\r\n\t/gr, utf16("$list\n");
};

subtest 'cells' => sub {
	gives(\@csv, qq(customer,GRÖßE,extra,tags,weight,cash\n" a ",L,"{""n"": [1e30, 0.10]}","{x,y}",NaN,"-\$1,000.50"\n),
		'{"cash": -1000.50, "tags": "{x,y}", "extra": {"n": [1000000000000000000000000000000, 0.10]}, "weight": "NaN", '
		  . '"größe": "L", "customer": " a "}', 'of other types');
	gives(\@csv, qq(customer,note\n"a\r\nb\rc",""\n), '{"customer": "a\r\nb\rc"}', "line breaks that are not the file's own");
	gives([qw(any --format csv)], "Zip, First Name ,day\n007,,03.04.2026\n1.0,A,\n",
		qq({"Zip": "007", "day": "03.04.2026"}\n{"Zip": "1.0", "First Name": "A"}), 'are strings in the type json');
	gives([qw(mixed --type Twins --format csv)], "ab,a_b\n1,2\n", '{"ab": 1, "a_b": 2}', 'an exact heading wins');
	gives(\@csv, $_, '', 'no rows') for '', "customer\n";
	refused(\@csv, qq(customer,extra\na,"1, ""note"": ""x"""\n), qr/2: field "extra".*not JSON/, 'a cell stays in its field');
	refused(\@csv, "customer,paid\na,maybe\n", qr/2: .*"paid"/,                 'a bad boolean');
	refused(\@csv, "customer,zip\n,1\n",       qr/2: .*"customer".*missing/,    'a required cell');
	refused(\@csv, "customer\nZo\xEB\n",       qr/2: .*save the input as UTF-8/, 'Latin-1');
};

subtest 'headers and rows' => sub {
	my @any = qw(any --format csv);

	refused($_, "customer;zip\na;1\n", qr/1: .*give --delimiter ';'/, 'semicolons') for \@csv, \@any;
	refused(\@any, "a;b, in EUR\nx;1,5\n", qr/1: .*give --delimiter ';'/, 'also beside commas');
	gives([ @any, '--delimiter=,' ], "a;b,c\n1,2\n", '{"c": "2", "a;b": "1"}', 'unless the comma is chosen');
	refused(\@csv, qq("customer"\t"zip"\n), qr/1: .*give --delimiter tab/, 'tabs');
	refused([ @csv, '--delimiter=|' ], "sep=;\ncustomer\n", qr/1: .*leave out --delimiter/, 'two delimiters');
	refused(\@csv, "customer,colour\n",           qr/1: .*no field "colour".*order_no/,      'an unknown column');
	refused(\@csv, "customer,Order No,order_no\n", qr/1: .*"order_no" twice, in columns 2 and 3/, 'a duplicate');
	refused(\@any, "a,a\n1,2\n",                  qr/1: .*"a" twice/,                        'also in the type json');
	refused(\@csv, "customer,extra.city\n",       qr/1: .*part of the field "extra"/,        'a nested field');
	refused([qw(mixed --type twins --format csv)], "A B\n", qr/1: .*"a_b" or "ab"/,          'a heading that fits two');
	refused(\@any, "Report\n\na,b\n1,2\n",        qr/3: .*no title/,                         'a title');
	refused(\@any, "Report,\na,b\n1,2\n",         qr/2: .*no title/,                         'a padded title');
	gives(\@any, "Jones,12\nLi,13\n", '{"12": "13", "Jones": "Li"}', 'no header', qr/1: warning: .*taken as the header/);
	refused(\@csv, "$table\nx,1\n",               qr/6: .*2 cells, but the header has 8/,    'a short row, after a quoted newline');
	refused(\@csv, "customer,price,note\na,1,234,\n", qr/2: .*4 cells.*quotes/,              'a long row');
	refused(\@csv, "$table\xEF\xBB\xBF$table",    qr/5: .*repeats the header/,               'joined files');
	refused(\@csv, qq(customer\na\n"b\nc\n),      qr/3: .*never closed/,                     'an open quote');
	refused(\@csv, qq(customer\n"a\nb"\n"c\\" d"\n), qr/4: .*double each quote/,             'a stray quote');
	refused(\@csv, "customer,price\na,1.5\nb,2\nTotal,3.5\n\n", qr/4: .*totals/,             'totals');
	refused(\@csv, "customer,price\na,1.5\nb,2\nGesamtergebnis,3.5\n", qr/4: .*totals/, "a pivot table's totals");
	gives(\@csv, "customer\n4.00123E+12\n", qq({"customer": "4.00123E+12"}), 'a rounded barcode', qr/2: warning: .*rounded/);
	gives(\@csv, "customer\na\nTotal\n", qq({"customer": "a"}\n{"customer": "Total"}), 'or what may be', qr/3: warning: .*totals/);
	refused(\@csv, "customer,paid\n" . qq("a\r\nb",t\r\n) x 1500 . "c,x\r\n", qr/3002: .*"paid"/, 'a fault in a later batch');
};

subtest 'numbers' => sub {
	my @semicolons = (@csv, '--delimiter=;');

	refused(\@semicolons, "customer;price\na;12,5\n", qr/2: field "price": "12,5".*give --decimal-comma/, 'a decimal comma');
	refused(\@semicolons, "customer;$_\na;2\nb;1,234\nc;3.0\n", qr/3: .*"1,234" is ambiguous.*--decimal-comma/, "1,234 as $_")
	  for qw(order_no weight cash);
	refused(\@csv, "customer,price\na,1.234\n",     qr/2: .*ambiguous.*--decimal-comma/, '1.234 with two decimals');
	refused(\@csv, "customer,order_no\na,25.000\n", qr/2: .*ambiguous.*--decimal-comma/, '25.000 as an integer');
	gives(\@csv, "customer,weight\na,1.234\n", '{"weight": 1.234, "customer": "a"}', '1.234 between commas');
	gives(\@semicolons, "customer;weight\na;1.234\n", '{"weight": 1.234, "customer": "a"}',
		'between semicolons', qr/2: warning: .*--decimal-comma/);
	gives(\@semicolons, "customer;weight;price\na;1.234;0.5\n", '{"price": 0.5, "weight": 1.234, "customer": "a"}',
		'unless another number shows the mark');
	gives([ @semicolons, '--decimal-comma' ], "customer;weight;order_no\na;1,234;1.234\n",
		'{"weight": 1.234, "customer": "a", "order_no": 1234}', 'both, with the flag');
	refused([ @semicolons, '--decimal-comma' ], "customer;price\na;39.95\n", qr/2: .*leave out --decimal-comma/, 'a wrong flag');
	gives([qw(seen --format csv)], "customer,price\na,0.125\n", '{"price": 0.13, "customer": "a"}',
		'rounding', qr/2: warning: field "price".*more decimals/);
	refused(\@csv, "customer,order_no\na,3.5\n",         qr/2: .*not a whole number/, '3.5 as an integer');
	refused(\@csv, "customer,order_no\na,4.00123E+12\n", qr/2: .*lost digits/,        'a rounded id');
	refused(\@csv, qq(customer,price\na,"$_"\n), qr/2: field "price".*not a number/, $_)
	  for '(4)', '4-', '5 kg', 'n/a', '1,23,4', '1,234 ,5';
	refused(['sales'], qq({"customer": "a", "price": "1,5"}), qr/1: .*give --decimal-comma/, 'a string in JSON');
	gives(['sales'], qq({"customer": "a", "cash": "1,5"}), '{"cash": "1,5", "customer": "a"}',
		'which the server takes as money', qr/1: warning: field "cash".*--decimal-comma/);
	gives([qw(sales --decimal-comma)], qq({"customer": "1,5", "price": "1,5", "weight": 1.234}),
		'{"price": 1.5, "weight": 1.234, "customer": "1,5"}', 'with the flag');
};

subtest 'a comma in an interval' => sub {
	my ($row, $line) = (qq(customer,took\na,"1,5 hours"\n), '{"took": "1,5 hours", "customer": "a"}');
	my $pointed = $line =~ s/1,5 hours/01:30:00/r;

	refused(\@csv, $row, qr/2: field "took".*--decimal-comma/, 'in CSV');
	gives([ @csv, '--decimal-comma' ], $row,  $pointed, 'with the flag');
	gives([qw(sales --decimal-comma)], $line, $pointed, 'also in JSON');
	gives(['sales'], $line, $line =~ s/1,5 hours/1 day 05:00:00/r, 'which is otherwise left to the server',
		qr/1: warning: field "took".*--decimal-comma/);
};

subtest 'dates' => sub {
	my $json = qq({"customer": "a"}\n) . qq({"customer": "03.04.2026", "day": "03.04.2026"}\n) x 2;
	my $read = sub { qq({"customer": "a"}) . qq(\n{"day": "$_[0]", "customer": "03.04.2026"}) x 2 };

	refused(\@csv, "customer,day\na,25.12.2026\nb,$_\n", qr/3: field "day".*ambiguous.*--date-order dmy/, $_)
	  for '03.04.2026', '3/4/2026', '3. 4. 2026', '26-04-03', '03-Apr-26';
	refused(\@csv, "customer,$_->[0]\na,$_->[1]\n", qr/2: field "$_->[0]".*ambiguous/, "within $_->[0]")
	  for [ at => '14:30 03.04.2026' ], [ days => '{03.04.2026}' ], [ days => '"[""03.04.2026""]"' ],
	  [ stay => '"[2026-01-01,03.04.2026)"' ];
	refused([ @csv, '--date-order=mdy' ], "customer,day\na,25.12.2026\n", qr/2: .*order mdy.*--date-order dmy/, 'a wrong flag');
	for my $day (q{'03/04/2026}, '=03/04/2026', '03/04/2026:10:30')
	{
		refused(\@csv, "customer,day\na,$day\n", qr/2: field "day".*ambiguous/, $day);
		gives([ @csv, '--date-order=dmy' ], "customer,day\na,$day\n", '{"day": "2026-04-03", "customer": "a"}', 'or read by the flag');
	}
	gives(\@csv, "customer,at\na,Fri Apr 3 10:30:00 2026\n", '{"at": "2026-04-03T10:30:00", "customer": "a"}', 'an hour is no year');
	refused(\@csv, "customer,day\na,30.02.2026\n", qr/2: .*not a date/, 'no such day');
	refused(\@csv, "customer,at\na,$_\n", qr/2: .*plain number/, "the number $_") for qw(46115 46115.125 030426 1775001203);
	gives([ @csv, "--date-order=$_->[0]" ], "customer,day\na,03.04.26\n", qq({"day": "$_->[1]", "customer": "a"}),
		"a short year as $_->[0]", qr/2: warning: field "day".*$_->[1]/)
	  for [ dmy => '2026-04-03' ], [ mdy => '2026-03-04' ], [ ymd => '2003-04-26' ];
	gives(\@csv, "customer,at\na,2026-04-03T14:30+02:00\n", '{"at": "2026-04-03T14:30:00", "customer": "a"}',
		'an offset', qr/2: warning: .*loses its offset/);

	gives(['sales'], $json, $read->('2026-03-04'), 'JSON is read as it was',
		qr/2: warning: field "day".*read as 2026-03-04.*--date-order dmy/);
	gives([qw(sales -d options=-cdatestyle=dmy)], $json, $read->('2026-04-03'), 'by DateStyle',
		qr/2: warning: .*read as 2026-04-03/);
	gives([qw(sales --date-order dmy)], $json, $read->('2026-04-03'), 'or by the flag');
	refused(['sales'], qq({"customer": "a", "day": "25.12.2026"}), qr/1: .*"day".*--date-order/, 'a date in another order');
	gives([ @array, '--date-order=dmy' ],
		'[{"customer": "a", "\u0061t": "03\/04\/2026 2:30 PM", "days": [["1.2.2026", null]], "extra": "1.2.2026"}]',
		'{"at": "2026-04-03T14:30:00", "days": [["2026-02-01", null]], "extra": "1.2.2026", "customer": "a"}',
		'escapes and arrays');
	gives(\@array, qq([{"customer": "a"},\n{"customer": "a", "day": "3/4/2026"}]),
		qq({"customer": "a"}\n{"day": "2026-03-04", "customer": "a"}), 'an array', qr/2: element 2: warning: field "day"/);
};

subtest 'arrays, and the wrong format' => sub {
	my @any = qw(any --format array);

	gives(\@any, '[1,"],",[2, {}],null,123456789012345678901234567890.10]',
		qq(1\n"],"\n[2, {}]\nnull\n123456789012345678901234567890.10), 'any element');
	gives(\@any, " [\n]\n", '', 'none');
	gives(\@any, '[' . join(',', map { qq("é$_") } 1 .. 20_000) . ']', join("\n", map { qq("é$_") } 1 .. 20_000), 'many');
	refused(\@any, $_->[0], $_->[1], 'a broken array')
	  for [ '', qr/1: .*empty/ ], [ "[1,\r\n2", qr/2: .*ends before/ ], [ "[1,\n]", qr/2: .*comma/ ],
	  [ "[1\n2]", qr/2: .*expected/ ], [ qq([1,{\r"a":\rx}]), qr/3: element 2: invalid JSON/ ],
	  [ qq([1,\n"\xEB"]), qr/2: .*UTF-8/ ], [ "[1]\n[2]\n", qr/2: .*--format jsonl/ ];
	refused(\@array, qq([{"customer": "a"},\n\n{"zip":\n"1"}]), qr/3: element 2: .*"customer"/, 'a bad element');

	refused([$_], $table =~ tr/,/;/r, qr/1: .*--format csv --delimiter ';'/, "CSV as JSON Lines into $_") for qw(sales any);
	refused([$_], "\n[\n{}\n]\n", qr/2: .*--format array/, "an array as JSON Lines into $_") for qw(sales any);
	refused([ 'any', '--format', $_ ], "// sales\n[1]\n", qr/1: .*no comments/, "a comment in $_") for qw(jsonl array);
	gives(['any'], "[1, 2]\n", '[1, 2]', 'an array on one line is one message', qr/1: warning: .*--format array/);
	gives([qw(any --format jsonl)], "[1, 2]\n", '[1, 2]', 'and may be meant so');
	refused([ 'any', '--format', $_->[0] ], $_->[1], qr/1: .*--format $_->[2]/, "$_->[2] as $_->[0]")
	  for [ csv => $lines, 'jsonl' ], [ csv => $list, 'array' ], [ array => $lines, 'jsonl' ], [ array => $table, 'csv' ];
};

subtest 'limits and flags' => sub {
	# These inputs never end.
	for ([ csv => 'a\n"b\n', 'row' ], [ array => '[\n"', 'element' ])
	{
		my ($format, $start, $unit) = @$_;
		my $rest = $format eq 'csv' ? 'yes ' . 'x' x 1000 : "tr '\\0' x </dev/zero";
		like(
			join(':', run_program([ 'sh', '-c', "(printf '$start'; $rest) 2>/dev/null | dbqueue enqueue any --format $format" ])),
			qr/\A1::dbqueue: standard input, line 2: .*the $unit is longer than 64 MB/, "an endless $unit");
	}
	refused([qw(any --format csv)], 'a' . ',' x 16_384, qr/1: .*more than 16384 columns/, 'a wide header');
	is((dbqueue([ qw(enqueue any), @$_ ]))[0], 2, "@$_ is bad usage")
	  for [qw(--format xml)], [qw(--date-order dym)], [qw(--delimiter ;)], [qw(--format csv --delimiter ;;)];
	like((dbqueue([qw(enqueue any --date-order dmy)]))[2], qr/warning: .*change nothing/, 'a flag with no effect');

	my $err = (dbqueue([qw(enqueue any --del 60 --ttl 1)], "1\n" x 2500))[2];
	is(scalar(() = $err =~ /ttl does not end after delay/g), 1, "--del is --delay, and the server's warning comes once");
};

$session->quit;
done_testing();
