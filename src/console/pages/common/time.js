// Times as people read and type them. All are shown in one zone, and each says which that is.

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const DATE_AND_TIME = /^\d{4}-\d\d-\d\d(?:[ T]+\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)?/;
const ZONE = /^(?:[+-]\d\d?(?::?\d\d)?|(?![ap]m$)[a-z][\w/+-]*)$/i;

/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

let zone = OWN_ZONE;

export function shownZone() {
	return zone;
}

/** @param {string} name */
export function showZone(name) {
	zone = name;
}

/**
 * Returns the date, the time of day and the offset.
 * @param {Date} date
 * @param {string} timeZone
 */
function partsOf(date, timeZone) {
	const format = formats.get(timeZone) ?? new Intl.DateTimeFormat('en', {
		timeZone, timeZoneName: 'longOffset', hourCycle: 'h23',
		year: 'numeric', month: '2-digit', day: '2-digit', hour: '2-digit', minute: '2-digit', second: '2-digit',
	});
	formats.set(timeZone, format);
	const parts = Object.fromEntries(format.formatToParts(date).map(({ type, value }) => [type, value]));
	return [`${parts.year}-${parts.month}-${parts.day}`, `${parts.hour}:${parts.minute}:${parts.second}`,
		parts.timeZoneName.replace(/^GMT(\+00:00)?$/, 'UTC').replace('GMT', '')];
}

/** @param {string | number} stamp a time as PostgreSQL writes it, or in seconds since 1970 */
function dateOf(stamp) {
	return new Date(typeof stamp === 'number' ? stamp * 1000 : stamp.replace(' ', 'T').replace(/:\d\d(\.\d+)?[+-]\d\d$/, '$&:00'));
}

/**
 * Writes a time so that PostgreSQL would read it back.
 * @param {string | number | null | undefined} stamp
 * @param {string} timeZone
 */
export function time(stamp, timeZone = zone) {
	if (stamp === null || stamp === undefined) return '–';
	if (Number.isNaN(dateOf(stamp).getTime())) return String(stamp);
	try {
		return partsOf(dateOf(stamp), timeZone).join(' ');
	} catch {
		// PostgreSQL knows zones that a browser does not.
		return partsOf(dateOf(stamp), zone).join(' ');
	}
}

/** @param {string | number} stamp */
export function timeOfDay(stamp) {
	return partsOf(dateOf(stamp), zone)[1];
}

/** The present offset of the zone in which times are shown. */
export function offset() {
	return partsOf(new Date(), zone)[2];
}

/** @param {string} stamp */
export function secondsOf(stamp) {
	return dateOf(stamp).getTime() / 1000;
}

/**
 * Gives a typed time the zone, unless it has one. Other forms are refused, since the database would
 * read them by its own settings.
 * @param {string} typed
 * @param {string} timeZone
 */
export function withZone(typed, timeZone) {
	const text = typed.trim();
	const [start] = text.match(DATE_AND_TIME) ?? [];
	const rest = text.slice(start?.length).trim();
	if (text.toLowerCase() === 'now' || (start && ZONE.test(rest))) return text;
	if (start && rest === '') return `${start.replace('T', ' ')} ${timeZone}`;
	throw new Error(`"${text}" is not a time such as 2030-01-31 18:00, with or without a zone after it`);
}
