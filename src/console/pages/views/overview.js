// The first page, and the list of problems.

import { h, keep } from '../common/dom.js';
import { count, plural, rate, sentence, words } from '../common/format.js';
import { allProblems, fullAddress, here, queueCondition, rateOf, serviceKey, store } from '../common/store.js';
import { badge, empty, filterBox, heading, queueLink, serviceHref, table, tiles } from '../common/widgets.js';
import { formButton } from '../forms/dialog.js';
import { createQueue } from '../forms/queue-forms.js';
import { createType } from './catalog.js';
import { diagram } from './diagram.js';
import { implementButton, pendingCount } from './domain.js';
import { newServiceButton } from './services.js';

const MAX_SHOWN_PROBLEMS = 3;

/** @param {(number | null)[]} figures */
function sum(figures) {
	return figures.reduce((/** @type {number} */ total, figure) => total + (figure ?? 0), 0);
}

function welcome() {
	return empty(h('h2', {}, 'There are no queues yet'), h('ol', {},
		h('li', {}, 'Describe your messages with a ', h('b', {}, 'type'), ', or use plain JSON.'),
		h('li', {}, 'Create a ', h('b', {}, 'queue'), ', and enqueue a message on its page.'),
		h('li', {}, 'Join a source queue to other queues with a ', h('b', {}, 'service'), '.')));
}

function totals() {
	const { queues, services } = store.state;
	const problems = allProblems();
	const waiting = count(sum(queues.map((queue) => queueCondition(queue).backlog)));
	return tiles([
		['Messages waiting', queues.some((queue) => queue.estimated) ? `≈\u202f${waiting}` : waiting],
		['Into queues here', rate(sum(queues.map(({ address }) => rateOf('in', address))))],
		['Sent by services', rate(sum(services.map((service) => rateOf('sent', serviceKey(service)))))],
		['Health', h('a', { href: '#/health', class: `tone ${problems[0]?.severity ?? 'good'}` },
			problems.length > 0 ? plural(problems.length, 'problem') : 'All is well')],
	]);
}

/** Lists the worst problems above the diagram, where a fault could be out of sight. */
function worstProblems() {
	const problems = allProblems();
	return problems.length > 0 && h('div', { class: 'card padded problems' },
		problems.slice(0, MAX_SHOWN_PROBLEMS).map(({ severity, entity, problem }) =>
			h('p', { title: problem }, badge(severity), ' ', entityLink(entity), `: ${problem}`)),
		problems.length > MAX_SHOWN_PROBLEMS &&
			h('p', {}, h('a', { href: '#/health' }, `${problems.length - MAX_SHOWN_PROBLEMS} more`)));
}

/** @returns {Page} */
export function overviewPage() {
	let filter = '';
	const box = filterBox('Find in the diagram', (text) => { filter = text; });
	return {
		title: 'Overview',
		render() {
			const { queues, services } = store.state;
			const room = (document.querySelector('main')?.clientWidth ?? 0) - 2;
			return [
				heading('Overview', `${plural(queues.length, 'queue')} and ${plural(services.length, 'service')}`,
					queues.length > 0 && keep(box),
					formButton('New type', createType),
					formButton('New queue', createQueue, queues.length === 0 ? 'primary' : ''),
					newServiceButton(''),
					pendingCount() > 0 && implementButton('primary')),
				queues.length === 0 ? welcome() : [totals(), h('div', {}, worstProblems()), diagram(filter, room)],
			];
		},
	};
}

/**
 * Links to the page of a problem's entity, if it has one.
 * @param {string} entity a queue's name, or a kind and a name
 */
function entityLink(entity) {
	const [kind, name] = entity.includes(' ') ? entity.split(' ') : ['queue', entity];
	const key = name.includes(':') ? name : `${here().name}:${name}`;
	const service = store.state.services.find((other) => other.kind === kind && serviceKey(other) === key);
	if (entity === 'server') return entity;
	if (kind === 'queue') return ['queue ', queueLink(fullAddress(name))];
	const href = service ? serviceHref(service) : { qtm: '#/qtms', data_source: '#/domain' }[kind];
	return href ? [`${words(kind)} `, h('a', { href }, name)] : entity;
}

/** @returns {Page} */
export function healthPage() {
	return {
		title: 'Health',
		render: () => [
			heading('Health', 'What needs attention, and what to do about it.'),
			table(allProblems(), (row) => `${row.entity} ${row.remedy}`, [
				['Severity', (row) => badge(row.severity)],
				['Where', (row) => entityLink(row.entity), 'tight'],
				['Problem', (row) => sentence(row.problem)],
				['Remedy', (row) => row.remedy],
			], 'All is well.'),
		],
	};
}
