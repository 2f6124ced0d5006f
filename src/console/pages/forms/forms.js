// The forms that make a single call, and the parts that all forms share.

import { get } from '../common/api.js';
import { h } from '../common/dom.js';
import { listed, plural, sentence } from '../common/format.js';
import { store } from '../common/store.js';
import { shownZone, time, withZone } from '../common/time.js';
import { copyButton } from '../common/widgets.js';
import { lossesIn, titleOf } from './inventory.js';

const MAX_NAMED = 3;

/**
 * Returns the values that are filled in and differ from their defaults.
 * @param {Field[]} fields
 * @param {Options} values
 * @returns {Options}
 */
export function argumentsOf(fields, values) {
	return Object.fromEntries(fields
		.filter(({ name, usual, kind }) => (values[name] ?? null) !== null &&
			String(values[name]) !== String(usual ?? (kind === 'flag' ? false : '')))
		.map(({ name, convert }) => [name, convert ? convert(values) : values[name]]));
}

/**
 * Makes a form that calls one function, with an argument for each field.
 * @param {string} name the function
 * @param {Options} given the arguments that are not asked for
 * @param {Omit<Form, 'calls' | 'fields'> & {fields?: Field[]}} form
 * @returns {Form}
 */
export function callForm(name, given, { fields = [], ...form }) {
	const asked = fields.filter((field) => field.name !== TAKES_ARRIVALS.name);
	return {
		...form,
		fields,
		calls: (values) => [{ function: name, arguments: { ...given, ...argumentsOf(asked, values) } }],
	};
}

/**
 * A form that destroys messages is refused if more have come since it counted them, unless this is ticked.
 * @type {Field}
 */
export const TAKES_ARRIVALS = {
	name: 'takes_arrivals', label: 'Also messages that arrive from now on', kind: 'flag',
	help: 'Otherwise nothing is done if any arrives before you confirm.',
};

/**
 * The value that the last call has returned.
 * @param {ActReport} report
 */
export function valueIn({ results }) {
	return Object.values(results[results.length - 1][0])[0];
}

/**
 * Adds to a sentence that a change to a plan has no effect yet.
 * @param {string} text
 * @param {Entry | null | undefined} entry
 */
export function withPlanNote(text, entry) {
	return entry?.is_pending ? `${text} So far that is only in the catalog; it takes effect at the next Implement.` : text;
}

/**
 * Says what a drop has removed.
 * @param {string} key
 * @param {ActReport} report
 */
function dropped(key, { changes }) {
	const { before, after } = changes[key];
	const title = titleOf(key, before ?? undefined);
	if (after) return `${sentence(title)} is still there.`;
	if (before?.is_elsewhere) return `${sentence(title)} is marked to be dropped. It stays as it is until the next Implement.`;
	const others = Object.entries(lossesIn(changes)).filter(([other, change]) => other !== key && !change.after)
		.map(([other, change]) => titleOf(other, change.before));
	return `Dropped ${listed([title, ...(others.length > MAX_NAMED ? [plural(others.length, 'other thing')] : others)])}.`;
}

/**
 * Makes a form that drops something, and lists all that goes with it.
 * @param {string} name the function
 * @param {Options} given
 * @param {string} key the thing's, in the inventory
 * @param {{title?: string, about?: string, force?: string, reachesQueues?: boolean, forgetsSites?: boolean, id?: string, then?: string}} look
 *     `force` is the help for its Force box, if it has one, and `then` the page to go to afterwards
 */
export function dropForm(name, given, key, { title = titleOf(key), about, force, reachesQueues, forgetsSites, id, then } = {}) {
	/** @type {Field[]} */
	const fields = force ? [{ name: 'force', label: 'Force', kind: 'flag', help: force }] : [];
	if (reachesQueues) fields.push({ ...TAKES_ARRIVALS, isShown: (values) => values.force === true });
	return callForm(name, given, {
		title: `Drop ${title}`,
		about,
		verb: 'Drop',
		isDangerous: true,
		fields,
		subjects: { [key]: ['id', 'options'] },
		known: { [key]: id },
		removes: [key, key.replace(/^queue /, 'history ')],
		scope: 'dependents',
		checksLosses: true,
		forgetsSites,
		outcome(report) {
			if (then) store.goTo(then);
			return dropped(key, report);
		},
	});
}

/**
 * The outcome of a call that returns a secret.
 * @param {ActReport} report
 * @returns {Outcome}
 */
function secret(report) {
	const text = String(valueIn(report));
	return {
		content: [h('p', {}, 'This is the secret. It is stored hashed, and cannot be shown again.'), h('pre', { class: 'json' }, text)],
		keeper: (onKept) => copyButton(text, onKept),
	};
}

export const SHOWS_SECRET = { outcome: secret, yieldsOnlyCopy: true };

/**
 * @param {string} example
 * @param {string} [help]
 * @returns {Field}
 */
export function nameField(example, help) {
	return { name: 'name', label: 'Name', isRequired: true, example, help };
}

/**
 * What makes a field one for a time. It says how the database reads what has been typed.
 * @param {string} name
 * @param {(values: Options) => string} zoneOf the zone of a time that is typed without one
 * @returns {Pick<Field, 'convert' | 'explain' | 'example'>}
 */
export function timeLook(name, zoneOf = shownZone) {
	const convert = (/** @type {Options} */ values) => withZone(String(values[name]), zoneOf(values));
	return {
		example: '2030-01-31 18:00',
		convert,
		async explain(values) {
			const stamp = await get('time', { text: convert(values) });
			const [there, own] = [time(stamp, zoneOf(values)), time(stamp)];
			return there === own ? `That is ${own}.` : `That is ${there}, or ${own}.`;
		},
	};
}

/**
 * @param {string} name
 * @param {string} label
 * @returns {Field}
 */
export function timeField(name, label) {
	return { name, label, help: `In ${shownZone()}, unless you add a zone; or "now".`, ...timeLook(name) };
}
