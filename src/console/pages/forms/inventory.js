// Fetches entries of the inventory (queries/inventory.sql), and puts them and their changes into words.

import { get } from '../common/api.js';
import { h } from '../common/dom.js';
import { count, listed, plural, roughly, sentence, sum, words } from '../common/format.js';
import { areSitesStale, siteNamed } from '../common/sites.js';
import { byName } from '../common/store.js';
import { optionText } from '../common/widgets.js';

// More would not fit into the address of one request.
const MAX_KEYS = 200;
const MAX_SHOWN_VALUE = 80;

/** The kinds that have a place of their own in a source queue, and lose it if they are dropped. */
export const READERS = ['transfer', 'publisher', 'subscription', 'listener'];

/**
 * Returns these entries and their parts, as far as they exist.
 * @param {string[]} keys
 * @returns {Promise<Inventory>}
 */
export async function lookUp(keys) {
	const batches = Array.from({ length: Math.ceil(keys.length / MAX_KEYS) }, (_, place) =>
		get('inventory', { keys: JSON.stringify(keys.slice(place * MAX_KEYS, (place + 1) * MAX_KEYS)), scope: 'keys' }));
	return Object.assign({}, ...await Promise.all(batches));
}

/** @param {string} key */
export function nameIn(key) {
	return key.slice(key.indexOf(' ') + 1);
}

/**
 * Names a thing, as in "transfer ship".
 * @param {string} key
 * @param {Entry} [entry]
 */
export function titleOf(key, entry) {
	const [family, first, second] = key.split(' ');
	return {
		listener: `listener ${second} of ${first}`,
		scheduler: `scheduler ${second} of ${first}`,
		user_mapping: `user mapping of ${second} for ${first}`,
		server: `foreign server ${nameIn(key)}`,
		history: `history of ${first}`,
		message: `message ${second} in ${first}`,
		job: `job ${second} in ${first}`,
		gaps: `warning of capture ${first}`,
		object: nameIn(key),
	}[family] ?? `${words(entry?.kind ?? family)} ${nameIn(key)}`;
}

/**
 * Says how many messages a queue or a history holds.
 * @param {Entry} entry
 */
export function messageCount({ messages, leased, is_estimated }) {
	if (messages === undefined) return 'an unknown number of messages';
	return `${is_estimated ? 'about ' : ''}${plural(is_estimated ? roughly(Number(messages)) : Number(messages), 'message')}${
		Number(leased) > 0 ? `, ${count(Number(leased))} of them in flight` : ''}`;
}

/**
 * Says what a queue or a service of another data source holds, as the end of a sentence.
 * @param {string} site
 * @param {string} kind
 * @param {string} name
 */
export function holdingsAt(site, kind, name) {
	const queue = kind === 'queue' ? siteNamed(site)?.queues.get(name) : undefined;
	const backlog = READERS.includes(kind) && siteNamed(site)?.services.get(name)?.backlog;
	const isCounted = queue ? queue.ready !== null : siteNamed(site)?.state === 'up';
	if (kind === 'queue' && (areSitesStale() || !isCounted)) return '; what it holds is not known';
	if (queue) return `; it holds ${plural(sum([queue.ready, queue.delayed, queue.leased]), 'message')}`;
	return backlog ? `; it has yet to pass ${plural(backlog, 'message')}` : '';
}

/**
 * @param {string} key
 * @param {Entry} entry
 */
function contentsOf(key, entry) {
	if (entry.is_elsewhere) {
		const [site, name] = nameIn(key).split(':');
		return `, at the next Implement${holdingsAt(site, entry.kind, name)}`;
	}
	if (!entry.is_plan && ['queue', 'history'].includes(entry.kind)) return `, with ${messageCount(entry)}`;
	if (READERS.includes(entry.kind) && Number(entry.backlog) > 0) return `, which has yet to pass ${plural(Number(entry.backlog), 'message')}`;
	return Number(entry.held) > 0 ? `, with ${plural(Number(entry.held), 'token')} held` : '';
}

/**
 * Lists the options that differ, as in "capacity from 5 to none".
 * @param {Entry} before
 * @param {Entry} after
 */
export function differences(before, after) {
	/**
	 * @param {string} name
	 * @param {Entry} entry
	 */
	const shown = (name, { kind, options }) => {
		const text = optionText(kind, name, options[name]) || 'none';
		return text.length > MAX_SHOWN_VALUE ? `${text.slice(0, MAX_SHOWN_VALUE)}…` : text;
	};
	return Object.keys({ ...before.options, ...after.options })
		.filter((name) => JSON.stringify(before.options[name]) !== JSON.stringify(after.options[name]))
		.map((name) => `${words(name)} from ${shown(name, before)} to ${shown(name, after)}`);
}

/**
 * Picks out what goes, or gets other options.
 * @param {Changes} changes
 * @returns {Losses}
 */
export function lossesIn(changes) {
	return Object.fromEntries(Object.entries(changes).flatMap(([key, { before, after }]) =>
		before && (!after || differences(before, after).length > 0) ? [[key, { before, after }]] : []));
}

/**
 * @param {Losses} losses
 * @param {Inventory} figures the latest of each entry
 * @param {boolean} forgetsSites whether plans are only forgotten, and not carried out as drops
 */
export function lossesView(losses, figures, forgetsSites = false) {
	// What holds messages comes first.
	const rank = (/** @type {string} */ key) => ['history', 'queue'].indexOf(key.split(' ')[0]);
	const keys = Object.keys(losses).sort((a, b) => rank(b) - rank(a) || byName(a, b));
	const [gone, changed] = [false, true].map((stays) => keys.filter((key) => Boolean(losses[key].after) === stays));
	return [
		gone.length > 0 && [h('h3', {}, 'What will go'), h('ul', { class: 'losses' }, gone.map((key) =>
			h('li', {}, h('strong', {}, sentence(titleOf(key, losses[key].before))),
				forgetsSites && losses[key].before.is_elsewhere ? ', but only from the catalog' : contentsOf(key, figures[key] ?? losses[key].before))))],
		changed.length > 0 && [h('h3', {}, 'What will change'), h('ul', { class: 'losses' }, changed.map((key) => {
			const { before, after } = losses[key];
			return h('li', {}, h('strong', {}, sentence(titleOf(key, before))), `: ${listed(differences(before, after ?? before))}`);
		}))],
	];
}

/**
 * @param {string} title
 * @param {Entry} was
 * @param {Entry} now
 */
function jobSurprise(title, was, now) {
	const [before, after] = [was, now].map(({ options }) => String(options.waiting));
	if (after === '') return { text: `${title} is in flight now, or has finished.`, isFinal: true };
	return { text: `${title} has ${before === after ? 'been replaced or rescheduled' : 'been replaced, or has other messages waiting now'}.`, isFinal: false };
}

/**
 * Says in what the inventory is not as expected. `isFinal` means that the form is about something that has gone.
 * @param {Record<string, Partial<Entry>>} expected
 * @param {Inventory} shown
 * @param {Inventory} present
 */
export function surprises(expected, shown, present) {
	return Object.entries(expected).flatMap(([key, wanted]) => {
		const [was, now] = [shown[key], present[key]];
		const title = sentence(titleOf(key, was ?? now));
		if (key.startsWith('object ')) return [];
		if (!now) return { text: `${title} no longer exists.`, isFinal: true };
		if (wanted.id !== undefined && wanted.id !== now.id) {
			const fate = now.kind === 'message' ? 'replaced' : 'dropped, and another has been made under its name';
			return { text: `${title} has been ${fate}.`, isFinal: true };
		}
		if (wanted.options && was && differences(was, now).length > 0) {
			if (now.kind === 'job') return jobSurprise(title, was, now);
			const text = { plans: 'What waits for Implement has changed.', gaps: `${title} has changed.` }[now.kind];
			return { text: text ?? `${title} has changed: ${listed(differences(was, now))}.`, isFinal: false };
		}
		if (wanted.arrivals !== undefined && wanted.arrivals !== now.arrivals && now.messages !== undefined) {
			const news = was?.messages === undefined ? 'could not be counted before, and now has been' : 'has got more messages since they were counted';
			return { text: `${title} ${news}.`, isFinal: false };
		}
		return [];
	});
}

/**
 * Whether a count that is expected cannot be checked, since another transaction has locked that queue.
 * @param {Record<string, Partial<Entry>>} expected
 * @param {Inventory} present
 */
export function lacksCount(expected, present) {
	return Object.entries(expected).some(([key, { arrivals }]) => arrivals !== undefined && key in present && present[key].messages === undefined);
}
