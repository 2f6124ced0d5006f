// The page of one queue.

import { queueCondition } from '../common/conditions.js';
import { h, keep } from '../common/dom.js';
import { age, bytes, count, rate } from '../common/format.js';
import { deadLetterAddress, isDeadLetterQueue, isHere, rateOf, routeOf, shortAddress, siteOf, store } from '../common/store.js';
import {
	alert, depth, empty, facts, heading, optionFacts, queueHref, queueLink, section, tiles,
} from '../common/widgets.js';
import { enqueue } from '../forms/enqueue-form.js';
import { formButton } from '../forms/form.js';
import { dequeue } from '../forms/message-forms.js';
import { changeQueue, dropQueue, purge } from '../forms/queue-forms.js';
import { hasJobs, messageBrowser } from './browser.js';
import { charts } from './charts.js';
import { pendingAlert } from './domain.js';
import { eventList } from './events.js';
import { problemAlerts } from './health.js';
import { historyTab, jobTab, keyConcurrency, keysTab } from './jobs.js';
import { scheduled } from './queues.js';
import { captureTable, serviceTable } from './services.js';

/**
 * @param {Queue} queue
 * @returns {[name: string, label: string][]}
 */
function tabsOf(queue) {
	/** @type {[string, string][]} */
	const jobs = hasJobs(queue) ? [['keys', 'Keys and limits'], ['history', 'History'], ['job', 'Job']] : [];
	return [['', 'Messages'], ...jobs, ...(store.state.is_updated ? [/** @type {[string, string]} */ (['events', 'Events'])] : [])];
}

/** @param {Queue} queue */
function showsFailures(queue) {
	return hasJobs(queue) && isHere(queue);
}

/** @param {Queue} queue */
function figures(queue) {
	const condition = queueCondition(queue);
	const isTarget = queue.role === 'target';
	const failures = rateOf('failed', queue.id);
	return tiles([
		[isTarget ? 'Ready' : 'Yet to send', depth(queue, condition.backlog)],
		!isTarget && ['Kept', depth(queue, condition.stored)],
		isTarget && ['Delayed', count(scheduled(queue, condition.delayed))],
		showsFailures(queue) && ['Retrying', count(queue.retrying), Boolean(queue.retrying) && 'warning'],
		isTarget && ['Leased', count(condition.leased)],
		['Oldest', age(condition.age)],
		['In', rate(condition.rateIn)],
		['Out', rate(condition.rateOut)],
		showsFailures(queue) && ['Failing', rate(failures), Boolean(failures) && 'warning'],
	], condition.isStale);
}

/** @param {Queue} queue */
function settings(queue) {
	const { options } = queue;
	const deadLetters = deadLetterAddress(queue);
	const { size } = queueCondition(queue);
	const saidElsewhere = { layout: null, role: null, message_types: null, dead_letter: null };
	return h('div', { class: 'card padded' }, facts([
		['Address', queue.address],
		...optionFacts('queue', { ...options, ...saidElsewhere, key_concurrency: keyConcurrency(options) }),
		['Dead letters go to', deadLetters && queueLink(deadLetters)],
		['Size on disk', typeof size === 'number' && bytes(size)],
		['Taken by open transactions', queue.taken || null],
		['Oldest lease', queue.lease_age ? age(queue.lease_age) : null],
		['Failed attempts since the server started', queue.failed ? count(queue.failed) : null],
		['Dead letters since the server started', queue.dead_lettered ? count(queue.dead_lettered) : null],
	]));
}

/**
 * Why the messages of a queue cannot be shown, if that is so.
 * @param {Queue} queue
 */
function whyUnreadable(queue) {
	const [{ state }, site] = [queueCondition(queue), siteOf(queue.address)];
	if (isHere(queue)) return null;
	if (state === 'defined') return 'This queue is only defined. It has no messages until it has been implemented.';
	if (!store.state.is_updated) return `Its messages are in ${site}. To see them here, update the extension.`;
	return state === 'implemented' ? null : `Its messages are in ${site}, which ${state === 'missing' ? 'no longer has it' : 'has not answered'}.`;
}

/**
 * Changes if the queue is dropped and made again, or needs other charts or search boxes.
 * @param {Queue} queue
 */
function identityOf(queue) {
	return [queue.id, hasJobs(queue), isDeadLetterQueue(queue), queue.implemented, queue.message_types].join();
}

/**
 * What the page keeps of a queue, for as long as that has the same identity.
 * @param {Queue} queue
 */
function partsFor(queue) {
	const kind = hasJobs(queue) ? 'jobs' : queue.role;
	return {
		identity: identityOf(queue),
		charts: isHere(queue) ? charts(kind, { queue: queue.name, id: queue.id }) : undefined,
		browser: messageBrowser(queue),
	};
}

/**
 * @param {string} address
 * @param {string[]} rest the tab, and its argument
 * @returns {Page}
 */
export function queuePage(address, ...rest) {
	/** @type {ReturnType<typeof partsFor> | undefined} */
	let parts;
	/** @type {Tab | undefined} */
	let tab;
	let [tabName = '', tabArgument = ''] = rest;

	function leave() {
		tab?.stop();
		parts?.charts?.destroy();
	}

	/** @param {boolean} hasChanged */
	async function refresh(hasChanged) {
		const queue = store.queues.get(address);
		if (!queue) return;
		if (tabName === 'events' || !whyUnreadable(queue)) tab?.refresh(hasChanged);
		await parts?.charts?.refresh();
	}

	/** @param {Queue} queue */
	function openTab(queue) {
		if (parts?.identity !== identityOf(queue)) {
			leave();
			[parts, tab] = [partsFor(queue), undefined];
		}
		if (!tabsOf(queue).some(([name]) => name === tabName)) tabName = '';
		const makers = { keys: keysTab, history: historyTab, job: jobTab, events: () => eventList('queue', shortAddress(address)) };
		if (!tab) {
			tab = tabName ? makers[/** @type {keyof makers} */ (tabName)](queue, tabArgument) : parts.browser;
			refresh(true);
		}
		return { ...parts, tab };
	}

	return {
		title: address.split(':')[2] ?? address,
		leave,
		steer(...others) {
			tab?.stop();
			[tabName = '', tabArgument = ''] = others;
			tab = undefined;
		},
		refresh,
		fetchesAtOnce: true,
		render() {
			const queue = store.queues.get(address);
			if (!queue) return empty(`There is no queue ${address}. `, h('a', { href: '#/queues' }, 'See the queues.'));

			const open = openTab(queue);
			const unreadable = tabName !== 'events' && whyUnreadable(queue);
			const services = store.state.services.filter((service) => [routeOf(service).from, routeOf(service).to].includes(address));
			const captures = store.state.captures.filter((capture) => capture.queue === queue.name && capture.data_source === siteOf(address));
			const { problems } = queueCondition(queue);
			return [
				heading(shortAddress(address), `${queue.role} queue · ${queue.layout} · ${queue.message_types.join(', ')}`,
					isHere(queue) && formButton('Enqueue', () => enqueue(queue), 'primary'),
					isHere(queue) && queue.role === 'target' && formButton('Dequeue', () => dequeue(queue)),
					open.browser.redriveButton(queue),
					formButton('Change', () => changeQueue(queue)),
					isHere(queue) && formButton('Purge', () => purge(queue), 'danger'),
					formButton('Drop', () => dropQueue(queue), 'danger')),
				problemAlerts(problems),
				!queue.implemented && problems.length === 0 && pendingAlert(),
				isHere(queue) && queue.ready === null && problems.length === 0 &&
					alert('warning', 'Its messages cannot be counted just now, since another transaction has locked it.'),
				figures(queue),
				open.charts && keep(open.charts.element),
				h('section', { 'data-key': 'tabs' },
					h('nav', { class: 'tabs', 'aria-label': 'Views of the queue' }, tabsOf(queue).map(([name, label]) =>
						h('a', { href: queueHref(address, name), 'aria-current': name === tabName && 'page' }, label))),
					unreadable ? empty(unreadable) : open.tab.render(queue)),
				services.length > 0 && section('Services', serviceTable(services, '')),
				captures.length > 0 && section('Captures', captureTable(captures)),
				section('Settings', settings(queue)),
			];
		},
	};
}
