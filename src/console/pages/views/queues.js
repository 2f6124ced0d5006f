// The list of queues.

import { queueCondition } from '../common/conditions.js';
import { h, keep } from '../common/dom.js';
import { age, bytes, count, rate } from '../common/format.js';
import { isDeadLetterQueue, shortAddress, store } from '../common/store.js';
import { table } from '../common/table.js';
import { badge, depth, filterBox, heading, queueLink } from '../common/widgets.js';
import { formButton } from '../forms/form.js';
import { createQueue } from '../forms/queue-forms.js';

/** @typedef {ReturnType<typeof queueCondition> & {queue: Queue}} Line */

/** @param {Line} line */
function queueBadge({ state, tone, problems }) {
	if (state !== 'implemented') return badge(state);
	return tone && h('span', { title: problems.map(({ problem }) => problem).join('\n') }, badge(tone));
}

/** @param {Queue} queue */
export function roleOf(queue) {
	return isDeadLetterQueue(queue) ? 'dead letters' : queue.role;
}

/**
 * The messages that wait for their first attempt. The server counts the others among the delayed too.
 * @param {Queue} queue
 * @param {number | null | undefined} delayed
 */
export function scheduled(queue, delayed) {
	return typeof delayed === 'number' ? Math.max(0, delayed - (queue.retrying ?? 0)) : null;
}

/** @returns {Page} */
export function queuesPage() {
	let filter = '';
	const box = filterBox('Filter by name', (text) => { filter = text; });
	return {
		title: 'Queues',
		render: () => [
			heading('Queues', 'Applications read target queues. Services read source queues.',
				keep(box), formButton('New queue', createQueue, 'primary')),
			table(store.state.queues
				.filter(({ address }) => (filter.includes(':') ? address : shortAddress(address)).toLowerCase().includes(filter))
				.map((queue) => ({ queue, ...queueCondition(queue) })), ({ queue }) => queue.address, [
				['Name', (line) => [queueLink(line.queue.address), ' ', queueBadge(line)], 'name', ({ queue }) => queue.name],
				['Role', ({ queue }) => [roleOf(queue), queue.options.key && h('small', {}, ', with keys')], 'tight', ({ queue }) => roleOf(queue)],
				['Types', ({ queue }) => queue.message_types.join(', ')],
				['Waiting', (line) => depth(line.queue, line.backlog), 'number', (line) => line.backlog],
				['Delayed', (line) => count(scheduled(line.queue, line.delayed)), 'number', (line) => scheduled(line.queue, line.delayed)],
				store.state.is_updated && ['Retrying', ({ queue }) => h('span', { class: Boolean(queue.retrying) && 'tone warning' },
					count(queue.retrying)), 'number', ({ queue }) => queue.retrying],
				['Leased', (line) => count(line.leased), 'number', (line) => line.leased],
				['Oldest', (line) => age(line.age), 'number', (line) => line.age],
				['In', (line) => rate(line.rateIn), 'number', (line) => line.rateIn],
				['Out', (line) => rate(line.rateOut), 'number', (line) => line.rateOut],
				['Size', (line) => bytes(line.size), 'number', (line) => line.size],
			], filter ? 'No queue has such a name.' : 'There are no queues yet.', { styleOf: (line) => line.isStale && 'stale' }),
		],
	};
}
