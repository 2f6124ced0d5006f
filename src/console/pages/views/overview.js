// The first page.

import { allProblems, queueCondition, serviceCondition } from '../common/conditions.js';
import { h, keep } from '../common/dom.js';
import { count, plural, rate, sum } from '../common/format.js';
import { areSitesStale, isAwaitingSites } from '../common/sites.js';
import { isDeadLetterQueue, rateOf, store } from '../common/store.js';
import { badge, depth, empty, filterBox, heading, tiles } from '../common/widgets.js';
import { formButton } from '../forms/form.js';
import { createQueue } from '../forms/queue-forms.js';
import { createType } from './catalog.js';
import { diagram } from './diagram.js';
import { implementButton } from './domain.js';
import { entityLink } from './health.js';
import { newServiceButton } from './services.js';

const MAX_SHOWN_PROBLEMS = 3;

function welcome() {
	return empty(h('h2', {}, 'There are no queues yet'), h('ol', {},
		h('li', {}, 'Describe your messages with a ', h('b', {}, 'type'), ', or use plain JSON.'),
		h('li', {}, 'Create a ', h('b', {}, 'queue'), ', and enqueue a message on its page.'),
		h('li', {}, 'Join a source queue to other queues with a ', h('b', {}, 'service'), '.')));
}

/** @param {Problem[]} problems */
function verdict(problems) {
	if (problems.length > 0) return h('a', { href: '#/health', class: `tone ${problems[0].severity}` }, plural(problems.length, 'problem'));
	if (store.outage) return 'Not known';
	return !store.problems || isAwaitingSites() ? 'Asking…' : h('a', { href: '#/health', class: 'tone good' }, 'All is well');
}

/**
 * No rate is known until there have been two readings.
 * @param {(number | null)[]} rates
 */
function totalRate(rates) {
	return rates.length > 0 && rates.every((each) => each === null) ? null : sum(rates);
}

/** @param {Problem[]} problems */
function totals(problems) {
	const { queues, services, is_updated } = store.state;
	const lines = queues.map((queue) => ({ queue, ...queueCondition(queue) }));
	const [waiting, dead] = [false, true].map((wanted) => lines.filter(({ queue }) => isDeadLetterQueue(queue) === wanted));
	const total = (/** @type {typeof lines} */ some) => [
		some.some(({ queue, backlog }) => queue.implemented && backlog === null) && h('small', { title: 'Some queues cannot be counted' }, 'at least '),
		depth({ estimated: some.some(({ queue }) => queue.estimated) }, sum(some.map((line) => line.backlog))),
	];
	const retrying = sum(queues.map((queue) => queue.retrying));
	const failing = totalRate(queues.map((queue) => rateOf('failed', queue.id)));
	return tiles([
		['Messages waiting', total(waiting)],
		['Into queues', rate(totalRate(lines.map((line) => line.rateIn)))],
		['Sent by services', rate(totalRate(services.map((service) => serviceCondition(service).rate)))],
		is_updated && ['Retrying here', count(retrying), retrying > 0 && 'warning'],
		is_updated && ['Failing here', rate(failing), Boolean(failing) && 'warning'],
		dead.length > 0 && ['Dead letters', total(dead), dead.some((line) => line.backlog) && 'warning'],
		['Health', verdict(problems)],
	], areSitesStale());
}

/**
 * Lists the worst problems above the diagram, where a fault could be out of sight.
 * @param {Problem[]} problems
 */
function worstProblems(problems) {
	return problems.length > 0 && h('div', { class: 'card padded problems', 'data-key': 'problems' },
		problems.slice(0, MAX_SHOWN_PROBLEMS).map((row) =>
			h('p', { title: row.problem }, badge(row.severity), ' ', entityLink(row), `: ${row.problem}`)),
		problems.length > MAX_SHOWN_PROBLEMS &&
			h('p', {}, h('a', { href: '#/health' }, `${count(problems.length - MAX_SHOWN_PROBLEMS)} more`)));
}

/** @returns {Page} */
export function overviewPage() {
	let filter = '';
	const box = filterBox('Find in the diagram', (text) => { filter = text; });
	return {
		title: 'Overview',
		render() {
			const { queues, services, pending } = store.state;
			const problems = allProblems();
			const room = (document.querySelector('main')?.clientWidth ?? 0) - 2;
			return [
				heading('Overview', `${plural(queues.length, 'queue')} and ${plural(services.length, 'service')}`,
					queues.length > 0 && keep(box),
					formButton('New type', createType),
					formButton('New queue', createQueue, queues.length === 0 ? 'primary' : ''),
					newServiceButton(''),
					pending.length > 0 && implementButton('primary')),
				queues.length > 0 && totals(problems),
				worstProblems(problems),
				queues.length === 0 ? welcome() : diagram(filter, room),
			];
		},
	};
}
