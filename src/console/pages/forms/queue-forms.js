// Forms for queues.

import { h } from '../common/dom.js';
import { intervals, plural } from '../common/format.js';
import { isHere, shortAddress, siteOf, store } from '../common/store.js';
import { callForm, dropForm, nameField, TAKES_ARRIVALS, valueIn } from './forms.js';
import { messageCount } from './inventory.js';
import { changeForm, createForm } from './option-forms.js';

/** @param {(queue: Queue) => boolean} isWanted */
export function queueChoices(isWanted) {
	return store.state.queues.filter(isWanted).map((queue) => shortAddress(queue.address));
}

export function typeChoices() {
	return store.state.types.map((type) => type.name);
}

/**
 * The queue's key in the inventory.
 * @param {Queue} queue
 */
export function queueKey(queue) {
	return `queue ${shortAddress(queue.address)}`;
}

/**
 * Ties a form to the queue that the page shows, and not to its name.
 * @param {Queue} queue
 * @param {Form['subjects']} others
 * @returns {Pick<Form, 'subjects' | 'known'>}
 */
export function about(queue, others = {}) {
	return { subjects: { [queueKey(queue)]: ['id'], ...others }, known: { [queueKey(queue)]: queue.id } };
}

/**
 * Has a call refused unless this is its result. Another data source has committed by then, so it is not held to that.
 * @param {Queue} queue
 * @param {string} result
 */
export function returning(queue, result) {
	return isHere(queue) ? result : undefined;
}

/**
 * @param {Queue} [queue] the one that is being changed
 * @returns {Looks}
 */
function queueLooks(queue) {
	const matters = (/** @type {Options} */ values) => values.role === 'target';
	const hasKey = (/** @type {Options} */ values) => matters(values) && values.key !== null;
	const deadLetters = queueChoices((other) => other.layout === 'packaged' && other.role === 'target' &&
		(!queue || (other.address !== queue.address && siteOf(other.address) === siteOf(queue.address))));
	return {
		message_types: {
			offers: typeChoices(), isBasic: true, value: [], note: 'With none chosen, it takes any JSON.',
			isShown: () => queue?.layout !== 'visible',
		},
		layout: { isBasic: true },
		role: { isBasic: true, isFirst: true },
		ordering: { isBasic: true, matters },
		capacity: { example: 'no limit' },
		max_attempts: { label: 'Attempts', example: 'no limit', matters },
		dead_letter: {
			label: 'Dead-letter queue', offers: queue ? deadLetters.map((name) => name.replace(/.*:/, '')) : deadLetters,
		},
		key: { example: 'none, or body.customer', matters },
		key_concurrency: { label: 'In flight for one key', example: 'no limit', matters: hasKey },
		concurrency: { label: 'In flight in all', example: 'no limit', matters },
		key_rate: { label: 'Rate for one key', example: 'no limit', matters: hasKey },
		rate: { label: 'Rate in all', example: 'no limit', matters },
		backoff: { example: '10 s, 1 min, 1 h', matters },
		history: { example: 'none, or 7 days', matters },
		implement: { label: 'Implement now' },
	};
}

export function createQueue() {
	const name = nameField('orders', store.state.is_catalog ? 'For another data source: boston:orders.' : undefined);
	return createForm('queue', name, queueLooks(), { title: 'New queue' });
}

/** @param {Queue} queue */
export function changeQueue(queue) {
	return changeForm('queue', shortAddress(queue.address), queueLooks(queue), {
		id: queue.id,
		caution(values, present) {
			if (!present.history || intervals(String(values.history)) === intervals(String(present.history))) return false;
			return values.history === null ? 'All of the history will be deleted.'
				: 'The new length also applies to what the history holds. Whatever is older will be deleted.';
		},
	});
}

/** @param {Queue} queue */
export function dropQueue(queue) {
	return dropForm('drop_queue', { name: shortAddress(queue.address) }, queueKey(queue), {
		force: 'Even if it has messages, or something depends on it. Tick this to see what would go.',
		reachesQueues: isHere(queue), id: queue.id, then: '#/queues',
	});
}

/** @param {Queue} queue */
export function purge(queue) {
	const readers = queue.role === 'source' ? store.readers.get(queue.address) ?? [] : [];
	return callForm('purge', { queue: queue.name }, {
		title: `Purge ${queue.name}`,
		about: 'Removes every message in the queue, whatever a search shows. This cannot be undone.',
		verb: 'Purge',
		isDangerous: true,
		fields: [TAKES_ARRIVALS],
		...about(queue),
		empties: [queueKey(queue)],
		summary: (shown) => [h('h3', {}, 'What will go'), h('ul', { class: 'losses' },
			h('li', {}, h('strong', {}, messageCount(shown[queueKey(queue)]).replace(/^a/, 'A'))),
			readers.map(({ name, backlog }) => Boolean(backlog) &&
				h('li', {}, `Service ${name} has yet to pass ${plural(Number(backlog), 'message')} of these, and never will.`)))],
		outcome: (report) => valueIn(report) === '0' ? 'The queue was empty, so nothing has been removed.'
			: `Removed ${plural(Number(valueIn(report)), 'message')}.`,
	});
}
