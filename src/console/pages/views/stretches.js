// Reads a queue's messages in short requests, so that a search of a long queue can show its progress.

import { Failure, get } from '../common/api.js';
import { patternFor } from '../common/search.js';
import { isHere, shortAddress } from '../common/store.js';

const LONGEST_STRETCH = 20000;
const REQUEST_MS = 500;
const TIMED_OUT = '57014';

/**
 * @typedef {object} Stretch
 * @property {Message[]} messages
 * @property {Letter[]} numbers
 * @property {string | null} after
 * @property {number} searched
 */

/**
 * Refuses an answer that came from another queue of the same name.
 * @param {Queue} queue
 * @param {{queue_id?: string | null}} answer
 */
export function requireSameQueue(queue, { queue_id }) {
	if (isHere(queue) && queue_id !== queue.id) throw new Error('the queue has been dropped, and another has been made under its name');
}

/** @param {Queue} queue */
export function stretchReader(queue) {
	/** How many messages the next request reads. */
	let stretch = 2;

	/**
	 * Makes one request, and sizes the next so that it takes about REQUEST_MS. A fixed size would
	 * not do, since a message may have a few bytes or many megabytes.
	 * @param {Record<string, string>} filter
	 * @param {string} after
	 * @returns {Promise<Stretch>}
	 */
	return async ({ text, ...filter }, after) => {
		try {
			const part = await get('messages',
				{ ...filter, queue: shortAddress(queue.address), pattern: patternFor(text), after, stretch: String(stretch) });
			requireSameQueue(queue, part);
			const growth = Math.min(16, REQUEST_MS / Math.max(1, part.ms));
			if (part.searched > 0) stretch = Math.min(LONGEST_STRETCH, Math.max(isHere(queue) ? 1 : 26, Math.ceil(part.searched * growth)));
			return part;
		} catch (error) {
			if (!(error instanceof Failure) || error.code !== TIMED_OUT || stretch === 1) throw error;
			stretch = 1;
			return { messages: [], numbers: [], after, searched: 0 };
		}
	};
}
