# Draws dbqueue's ratios to its rivals as bars on a logarithmic scale.
package Bench::Chart;

use strict;
use warnings FATAL => 'all';

use Bench::Report qw(median number);
use Bench::Settings qw(@LAYOUTS);
use Exporter qw(import);
use List::Util qw(max min uniq);
use POSIX qw(ceil floor);

our @EXPORT_OK = qw(chart_svg);

my ($WIDTH, $MARGIN, $LEFT, $RIGHT, $TOP) = (860, 24, 280, 780, 104);
my ($HEADING_HEIGHT, $ROW_HEIGHT, $BAR_HEIGHT) = (28, 28, 10);

# The chart brings its own background, since a page's theme need not be the system's.
my $STYLE = <<'CSS';
svg { --paper: #ffffff; --ink: #1f2328; --faint: #59636e; --rule: #d8dee4; --visible: #2b7bd6; --packaged: #e8912d }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9198a1; --rule: #30363d; --visible: #4c9aff; --packaged: #e8a04c }
}
text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: var(--ink) }
.paper { fill: var(--paper); stroke: var(--rule) }
.title { font-size: 17px; font-weight: 600 }
.heading { font-weight: 600; paint-order: stroke; stroke: var(--paper); stroke-width: 6 }
.faint { fill: var(--faint) }
.tick { fill: var(--faint); font-size: 12px; text-anchor: middle }
.value { font-size: 11px; text-anchor: end; font-variant-numeric: tabular-nums }
.rule { stroke: var(--rule) }
.even { stroke: var(--faint) }
.spread { stroke: var(--ink); opacity: 0.6 }
.must { stroke: var(--ink); stroke-width: 2 }
.visible { fill: var(--visible) }
.packaged { fill: var(--packaged) }
CSS

sub _text
{
	my ($class, $x, $y, $text) = @_;
	return sprintf qq{<text class="%s" x="%.1f" y="%.1f">%s</text>\n}, $class, $x, $y,
	  $text =~ s/&/&amp;/gr =~ s/</&lt;/gr;
}

sub _line
{
	my ($class, @ends) = @_;
	return sprintf qq{<line class="%s" x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f"/>\n}, $class, @ends;
}

sub _bar
{
	my ($class, $from, $to, $y) = @_;
	return sprintf qq{<rect class="%s" x="%.1f" y="%.1f" width="%.1f" height="%d" rx="2"/>\n}, $class,
	  min($from, $to), $y, max(2, abs($to - $from)), $BAR_HEIGHT;
}

# Times are inverted, so that more is better everywhere.
sub _speeds
{
	my ($ratio, @values) = @_;
	return map { $ratio->{figure} eq 'rate' ? $_ : 1 / $_ } @values;
}

sub _charted
{
	my ($comparison) = @_;
	return grep { $_->{layout} && $_->{figure} =~ /^(?:rate|median)\z/ } @{ $comparison->{ratios} };
}

sub _row
{
	my ($place, $top, @ratios) = @_;
	my $svg = _text('faint', $MARGIN + 12, $top + 16, "against $ratios[0]{rival}");
	my $y = $top + (@ratios > 1 ? 1 : 6);
	for my $ratio (@ratios)
	{
		my @speeds = _speeds($ratio, @{ $ratio->{values} });
		my ($median) = _speeds($ratio, median(@{ $ratio->{values} }));
		my $middle = $y + $BAR_HEIGHT / 2;
		$svg .= _bar($ratio->{layout}, $place->(1), $place->($median), $y)
		  . _line('spread', $place->(min @speeds), $middle, $place->(max @speeds), $middle)
		  . _text('value', $WIDTH - $MARGIN, $middle + 4, number($median) . '×');
		$y += $BAR_HEIGHT + 2;
	}
	my $must = $ratios[0]{must} // return $svg;
	my $x = $place->(_speeds($ratios[0], $must));
	return $svg . _line('must', $x, $top - 1, $x, $top + 25);
}

sub _legend
{
	my $y = 62;
	my ($svg, $x) = ('', $MARGIN);
	for my $layout (@LAYOUTS)
	{
		$svg .= _bar($layout, $x, $x + 18, $y - 9) . _text('faint', $x + 24, $y, "$layout layout");
		$x += 150;
	}
	return
		$svg
	  . _line('must', $x + 8, $y - 12, $x + 8, $y + 3)
	  . _text('faint', $x + 18, $y, 'target')
	  . _line('spread', $x + 90, $y - 4, $x + 114, $y - 4)
	  . _text('faint', $x + 122, $y, 'lowest to highest round');
}

sub chart_svg
{
	my (@comparisons) = @_;
	my @powers = map { log($_) / log 2 } map { _speeds($_, @{ $_->{values} }) } map { _charted($_) } @comparisons;
	my ($lowest, $highest) = (floor(min(-1, @powers)), ceil(max(2, @powers)));
	my $place = sub { $LEFT + ($RIGHT - $LEFT) * (log($_[0]) / log(2) - $lowest) / ($highest - $lowest) };

	my ($rows, $y) = ('', $TOP);
	for my $comparison (@comparisons)
	{
		my @ratios = _charted($comparison) or next;
		$rows .= _text('heading', $MARGIN, $y + 19, $comparison->{title});
		$y += $HEADING_HEIGHT;
		for my $rival (uniq map { $_->{rival} } @ratios)
		{
			$rows .= _row($place, $y, grep { $_->{rival} eq $rival } @ratios);
			$y += $ROW_HEIGHT;
		}
	}

	my $grid = '';
	for my $power ($lowest .. $highest)
	{
		my $x = $place->(2**$power);
		my $label = $power < 0 ? '1/' . 2**-$power . '×' : 2**$power . '×';
		$grid .= _line($power ? 'rule' : 'even', $x, $TOP, $x, $y + 4);
		$grid .= _text('tick', $x, $_, $label) for $TOP - 8, $y + 20;
	}

	my $height = $y + 38;
	my $title = 'How many times as fast dbqueue is';
	return
		qq{<svg xmlns="http://www.w3.org/2000/svg" width="$WIDTH" height="$height" viewBox="0 0 $WIDTH $height" role="img">\n}
	  . "<title>$title</title>\n<style>\n$STYLE</style>\n"
	  . sprintf(qq{<rect class="paper" x="0.5" y="0.5" width="%d" height="%d" rx="8"/>\n}, $WIDTH - 1, $height - 1)
	  . _text('title', $MARGIN, 36, $title)
	  . _legend()
	  . "$grid$rows</svg>\n";
}

1;
