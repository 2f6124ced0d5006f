# Someone who uses the console in a browser. There is one for each test.
#
#   start($console);                          # returns the DBQueue::Browser
#   go_to('queue/default:local:jobs');
#   open_form('queues', 'New queue');         # a page and its buttons; returns the form's SQL
#   fill(name => 'typed', role => \'chosen', message_types => ['ticked'], force => []);
#   confirm();                                # presses the dialog's last button
#   submit(qr/Created/, name => 'typed');     # fills and confirms; a test of the outcome
#   shows('//main', qr/text/, 'a test');
package DBQueue::Operator;

use strict;
use warnings FATAL => 'all';

use DBQueue::Browser;
use DBQueue::Test qw(wait_for);
use Exporter      qw(import);
use JSON::PP;
use Test::More;

our @EXPORT_OK = qw(confirm fill go_to in_row new_service open_form press press_key shows start submit value_of);

my %KEYS = (escape => "\x{E00C}", enter => "\x{E007}", space => ' ', tab => "\x{E004}");
my $browser;

sub _quoted
{
	my ($text) = @_;
	return JSON::PP->new->allow_nonref->encode($text);
}

sub _find
{
	my ($xpath) = @_;
	return 'document.evaluate(' . _quoted($xpath) . ', document, null, XPathResult.FIRST_ORDERED_NODE_TYPE).singleNodeValue';
}

sub _await
{
	my ($condition) = @_;
	return DBQueue::Browser::patiently(sub { $browser->evaluate($condition) or die "not yet: $condition\n" });
}

sub start
{
	my ($console) = @_;
	$browser //= DBQueue::Browser->new;
	$browser->visit($console->address);
	return $browser;
}

sub shows
{
	my ($xpath, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $find = _find($xpath);
	return wait_for(sub { $browser->evaluate("((node) => node.innerText ?? node.textContent)($find)") }, $expected, $name);
}

# The page is opened with the state as it is now, so it knows what the test has just done in SQL.
sub go_to
{
	my ($page) = @_;
	return $browser->evaluate(<<~"JS");
		import(document.querySelector('script[type=module]').src.replace('app', 'common/store')).then(async ({ store }) => {
			for (const dialog of document.querySelectorAll('dialog')) dialog.close();
			await store.refresh();
			history.pushState(null, '');
			store.goTo(@{[ _quoted("#/$page") ]});
		})
		JS
}

# A button is a label or an XPath. It is found and pressed in one step, since a live page may move it in between.
sub press
{
	my (@buttons) = @_;
	_await(<<~"JS") for map { _find(m{^//} ? $_ : "//main//button[. = '$_']") } @buttons;
		((target) => {
			const [control, dialog] = [target?.closest('select') ?? target, document.querySelector('dialog[open]')];
			if (!control?.checkVisibility() || control.matches(':disabled') || (dialog && !dialog.contains(control))) return false;
			control.focus();
			if (control === target) return target.dispatchEvent(new MouseEvent('click', { bubbles: true })), true;
			target.selected = true;
			return ['input', 'change'].map((type) => control.dispatchEvent(new Event(type, { bubbles: true })));
		})($_)
		JS
	return;
}

sub in_row
{
	my ($key, $label) = @_;
	return "//main//tr[\@data-key = '$key']//button[. = '$label']";
}

sub new_service
{
	my ($kind) = @_;
	return ('services', 'New service', "//dialog//button[strong = '" . ucfirst($kind =~ tr/_/ /r) . "']");
}

# With an undefined page, it stays where it is.
sub open_form
{
	my ($page, @buttons) = @_;
	go_to($page) if defined $page;
	press(@buttons);
	return _await('document.querySelector("dialog[open] pre.sql")?.textContent');
}

sub press_key
{
	my (@names) = @_;
	my @strokes = map { ({ type => 'keyDown', value => $_ }, { type => 'keyUp', value => $_ }) }
	  map { $KEYS{$_} // split // } @names;
	return $browser->command('POST', '/actions', { actions => [ { type => 'key', id => 'keys', actions => \@strokes } ] });
}

# Pastes a string in place of what a field has, chooses \'an option', and clicks ['boxes'], or with [] the only one.
sub fill
{
	my (@pairs) = @_;
	_await('document.querySelector("dialog[open] form") && (document.querySelector("dialog details")?.setAttribute("open", "") ?? true)');
	while (my ($name, $value) = splice @pairs, 0, 2)
	{
		my $control = "//dialog//*[\@name = '$name']";
		if    (ref $value eq 'SCALAR') { press("$control/option[. = '$$value']"); }
		elsif (ref $value eq 'ARRAY')  { press(@$value ? map { $control . "[\@value = '$_']" } @$value : $control); }
		else
		{
			_await(<<~"JS");
				((box) => (box.focus(), box.select(), document.activeElement === box &&
					(document.execCommand('insertText', false, @{[ _quoted("$value") ]}) || box.value === '')))(
					document.querySelector('dialog [name="$name"]'))
				JS
		}
	}
	return;
}

sub value_of
{
	my ($name) = @_;
	return $browser->evaluate(qq{document.querySelector('dialog [name="$name"]').value});
}

sub confirm
{
	return press('//dialog[@open]//footer/button[last()]');
}

# The outcome is in a notice, or in a dialog that takes the form's place.
sub submit
{
	my ($expected, @pairs) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	fill(@pairs);
	$browser->evaluate('document.getElementById("notice").replaceChildren()');
	confirm();
	return shows(q{(//dialog[@open] | //*[@id = 'notice'][not(//dialog[@open])])},
		ref $expected ? qr/\A(?!.*SQL that will run).*$expected/s : $expected, "the form says: $expected");
}

1;
