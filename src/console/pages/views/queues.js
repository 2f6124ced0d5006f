// The list of queues, and the page of one.

import { h, keep } from '../common/dom.js';
import { age, bytes, count, rate } from '../common/format.js';
import {
	isDeadLetterQueue, isHere, queueCondition, rateOf, routeOf, shortAddress, siteOf, store,
} from '../common/store.js';
import {
	alerts, badge, depth, empty, facts, filterBox, heading, optionFacts, queueLink, section, table, tiles,
} from '../common/widgets.js';
import { formButton } from '../forms/dialog.js';
import { changeQueue, createQueue, dequeue, dropQueue, enqueue, purge, redrive } from '../forms/queue-forms.js';
import { messageBrowser } from './browser.js';
import { queueCharts } from './charts.js';
import { serviceTable } from './services.js';

/** @param {Queue} queue */
function queueBadge(queue) {
	const { state, tone, problems } = queueCondition(queue);
	if (state !== 'implemented') return badge(state);
	return tone && h('span', { title: problems.map(({ problem }) => problem).join('\n') }, badge(tone));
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
			table(store.state.queues.filter(({ address }) => shortAddress(address).toLowerCase().includes(filter)),
				(queue) => queue.address, [
					['Name', (queue) => [queueLink(queue.address), ' ', queueBadge(queue)], 'name'],
					['Role', (queue) => isDeadLetterQueue(queue) ? 'dead letters' : queue.role, 'tight'],
					['Types', (queue) => queue.message_types.join(', ')],
					['Ready', (queue) => depth(queue, queueCondition(queue).backlog), 'number'],
					['Delayed', (queue) => count(queue.delayed), 'number'],
					['Leased', (queue) => count(queue.leased), 'number'],
					['Oldest', (queue) => age(queueCondition(queue).age), 'number'],
					['In', (queue) => rate(rateOf('in', queue.address)), 'number'],
					['Out', (queue) => rate(rateOf('out', queue.address)), 'number'],
					['Size', (queue) => bytes(queue.size), 'number'],
				], filter ? 'No queue has such a name.' : 'There are no queues yet.'),
		],
	};
}

/** @param {Queue} queue */
function queueActions(queue) {
	return [
		isHere(queue) && [
			formButton('Enqueue', () => enqueue(queue), 'primary'),
			queue.role === 'target' && formButton('Dequeue', () => dequeue(queue)),
			isDeadLetterQueue(queue) && formButton('Redrive', () => redrive(queue)),
		],
		formButton('Change', () => changeQueue(queue)),
		isHere(queue) && formButton('Purge', () => purge(queue), 'danger'),
		formButton('Drop', () => dropQueue(queue), 'danger'),
	];
}

/** @param {Queue} queue */
function elsewhere(queue) {
	const site = siteOf(queue.address);
	return empty(queueCondition(queue).state === 'defined'
		? 'This queue is only defined. Implement it on the Domain page.'
		: `Its messages are in ${site}. To see them, start a console on that database.`);
}

/**
 * @param {string} address
 * @returns {Page}
 */
export function queuePage(address) {
	const name = address.split(':')[2] ?? address;
	const charts = queueCharts(name);
	const browser = messageBrowser(name);
	return {
		title: name,
		async refresh(hasChanged) {
			const queue = store.queues.get(address);
			if (!queue || !isHere(queue)) return;
			browser.refresh(hasChanged);
			await charts.refresh();
		},
		leave() {
			charts.destroy();
			browser.stop();
		},
		render() {
			const queue = store.queues.get(address);
			if (!queue) return empty(`There is no queue ${address}. `, h('a', { href: '#/queues' }, 'See the queues.'));

			const condition = queueCondition(queue);
			const services = store.state.services.filter((service) =>
				[routeOf(service).from, routeOf(service).to].includes(address));
			const { ordering, capacity, max_attempts, dead_letter } = queue.options;
			return [
				heading(shortAddress(address),
					`${queue.role} queue · ${queue.layout} · ${queue.message_types.join(', ')}`, queueActions(queue)),
				alerts(condition.problems),
				tiles([
					['Ready', depth(queue, condition.backlog)],
					['Delayed', count(queue.delayed)],
					['Leased', count(queue.leased)],
					['Oldest', age(condition.age)],
					['In', rate(rateOf('in', address))],
					['Out', rate(rateOf('out', address))],
				]),
				isHere(queue) ? [keep(charts.element), section('Messages', browser.render(queue))] : elsewhere(queue),
				services.length > 0 && section('Services', serviceTable(services, '')),
				section('Settings', h('div', { class: 'card padded' }, facts([
					['Address', address],
					...optionFacts({ ordering, capacity, max_attempts }),
					['Dead letters go to', dead_letter && queueLink(address.replace(/[^:]*$/, () => String(dead_letter)))],
					['Size on disk', queue.size !== null && bytes(queue.size)],
				]))),
			];
		},
	};
}
