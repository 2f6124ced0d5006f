// Figures and JSON as people read them.

const NONE = '–';
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} value */
export function count(value) {
	return typeof value === 'number' ? whole.format(value) : NONE;
}

/** @param {Figure} value */
export function short(value) {
	return typeof value === 'number' ? brief.format(value) : NONE;
}

/** @param {Figure} value */
export function rate(value) {
	return typeof value === 'number' ? `${brief.format(value < 10 ? value : Math.round(value))}/s` : NONE;
}

/**
 * Shows a figure in the largest unit of which it has at least two.
 * @param {Figure} value
 * @param {[number, string][]} units the largest first
 */
function inUnits(value, units) {
	if (typeof value !== 'number') return NONE;
	const [scale, name] = units.find(([size]) => value >= 2 * size) ?? units[units.length - 1];
	return `${whole.format(value / scale)} ${name}`;
}

/** @param {Figure} seconds */
export function age(seconds) {
	return inUnits(seconds, [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']]);
}

/** @param {Figure} size */
export function bytes(size) {
	return inUnits(size, [[2 ** 30, 'GB'], [2 ** 20, 'MB'], [1024, 'kB']]);
}

/**
 * Rewrites an interval such as P1DT30M in words that PostgreSQL reads too.
 * @param {string} iso
 */
export function interval(iso) {
	/** @type {Record<string, string>[]} */
	const units = [{ Y: 'year', M: 'month', D: 'day' }, { H: 'h', M: 'min', S: 's' }];
	const parts = iso.slice(1).split('T').flatMap((half, place) =>
		[...half.matchAll(/(-?[\d.]+)([A-Z])/g)].filter(([, amount]) => Number(amount) !== 0).map(([, amount, unit]) =>
			`${amount} ${units[place][unit]}${place === 0 && amount !== '1' ? 's' : ''}`));
	return parts.join(' ') || '0';
}

/** @param {string | null} stamp */
export function time(stamp) {
	const date = new Date(stamp ?? NaN);
	// The Swedish locale writes dates in the order of ISO 8601.
	return Number.isNaN(date.getTime()) ? (stamp ?? NONE) : date.toLocaleString('sv');
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
	return `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
}

/** @param {string} text */
export function sentence(text) {
	return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string} name */
export function words(name) {
	return name.replaceAll('_', ' ');
}

/**
 * Turns an option's name, such as max_attempts, into a label.
 * @param {string} name
 */
export function optionLabel(name) {
	return ['qtm', 'url'].includes(name) ? name.toUpperCase() : sentence(words(name));
}

/**
 * Indents JSON without parsing it, which would round its numbers.
 * @param {string} json
 */
export function indented(json) {
	let depth = 0;
	const line = () => `\n${'  '.repeat(Math.max(0, Math.min(depth, 20)))}`;
	return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)|\{\}|\[\]|[{}[\]]|, ?/g, (piece) => {
		if (piece === '{' || piece === '[') {
			depth += 1;
			return piece + line();
		}
		if (piece === '}' || piece === ']') {
			depth -= 1;
			return line() + piece;
		}
		return piece.startsWith(',') ? `,${line()}` : piece;
	});
}

/**
 * Writes a JSON object from names and from values that are JSON text already.
 * @param {[string, string][]} members
 */
export function jsonObject(members) {
	return `{${members.map(([name, json]) => `${JSON.stringify(name)}: ${json}`).join(', ')}}`;
}
