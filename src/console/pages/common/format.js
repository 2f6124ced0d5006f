// Figures and JSON as people read them.

const NONE = '–';
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} value */
export function count(value) {
	return typeof value === 'number' ? whole.format(value) : NONE;
}

/**
 * Leaves out the digits of an estimate that mean nothing.
 * @param {number} value
 */
export function roughly(value) {
	return Number(value.toPrecision(3));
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

const ISO_INTERVAL = /\bP(?=T?\d)(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?(?![\w"])/g;

/**
 * Rewrites each interval such as P1DT30M in words that PostgreSQL reads too.
 * @param {string} text
 */
export function intervals(text) {
	return text.replace(ISO_INTERVAL, (_, ...amounts) => {
		const [years, months, days, hours, minutes, seconds] = amounts.slice(0, 6).map((amount) => Number(amount ?? 0));
		const total = hours * 3600 + minutes * 60 + seconds;
		/** @type {[number, string][]} */
		const parts = [[years, 'year'], [months, 'month'], [days, 'day'],
			[Math.floor(total / 3600), 'h'], [Math.floor(total / 60) % 60, 'min'], [Number((total % 60).toFixed(6)), 's']];
		return parts.map(([amount, unit], place) => amount > 0 && `${amount} ${unit}${place < 3 && amount !== 1 ? 's' : ''}`)
			.filter(Boolean).join(' ') || '0';
	});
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
	return name.replaceAll('_', ' ').replace(/\b(qtm|url)\b/g, (initials) => initials.toUpperCase());
}

/**
 * Turns an option's name, such as max_attempts, into a label.
 * @param {string} name
 */
export function optionLabel(name) {
	return sentence(words(name));
}

/**
 * Joins items as in "a, b and c".
 * @param {string[]} items
 */
export function listed(items) {
	return new Intl.ListFormat('en-GB').format(items);
}

/** @param {(number | null | undefined)[]} figures */
export function sum(figures) {
	return figures.reduce((/** @type {number} */ total, figure) => total + (figure ?? 0), 0);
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
