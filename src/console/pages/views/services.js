// The list of services and captures, and the tables that other pages share with it.

import { captureCondition, serviceCondition } from '../common/conditions.js';
import { h, keep } from '../common/dom.js';
import { age, count, intervals, rate, sentence, words } from '../common/format.js';
import { fullAddress, nameAt, routeOf, serviceKey, store } from '../common/store.js';
import { table } from '../common/table.js';
import { secondsOf, time } from '../common/time.js';
import { badge, button, captureHref, filterBox, heading, queueLink, section, serviceHref } from '../common/widgets.js';
import { dropListener, pauseOrResume, rewindListener, rotateSecret } from '../forms/control-forms.js';
import { showDialog } from '../forms/dialog.js';
import { formButton, makeAndOpenForm } from '../forms/form.js';
import { changeService, createService, dropCapture, KINDS, nameOf } from '../forms/service-forms.js';
import { pendingSection } from './domain.js';

/** @param {'primary' | ''} style */
export function newServiceButton(style) {
	return button('New service', () => {
		const dialog = showDialog('New service', h('div', { class: 'kinds' },
			Object.entries(KINDS).map(([kind, { about }]) => h('button', {
				onclick() {
					dialog.close();
					makeAndOpenForm(`New ${words(kind)}`, () => createService(kind));
				},
			}, h('strong', {}, sentence(words(kind))), h('small', {}, about)))));
		dialog.querySelector('button')?.focus();
	}, style);
}

/** @param {Service} service */
export function routeView(service) {
	const { from, to, outside } = routeOf(service);
	const end = service.kind === 'cron' ? h('code', {}, intervals(outside ?? '')) : outside;
	return [from ? queueLink(from) : end, ' → ', to ? queueLink(to) : end];
}

/** @param {Service} service */
export function pauseButton(service) {
	const { state } = serviceCondition(service);
	const plan = store.state.pending.find((other) => other.kind === service.kind && serviceKey(other) === serviceKey(service));
	const action = (plan?.is_paused ?? ['paused', 'held'].includes(state)) ? 'resume' : 'pause';

	// One key for both, so that the button keeps the focus.
	return state !== 'defined' && h('button', { type: 'button', 'data-key': 'pause',
		onclick: () => makeAndOpenForm(sentence(action), () => pauseOrResume(action, nameOf(service))) }, sentence(action));
}

/**
 * @param {Service[]} services
 * @param {string} whenEmpty
 */
export function serviceTable(services, whenEmpty) {
	return table(services.map((service) => ({ service, ...serviceCondition(service) })), ({ service }) => serviceKey(service), [
		['Name', ({ service }) => h('a', { href: serviceHref(service) }, nameOf(service)), 'name', ({ service }) => service.name],
		['Kind', ({ service }) => words(service.kind), 'tight', ({ service }) => service.kind],
		['Route', ({ service, lastError, problems }) => [routeView(service),
			h('small', { class: 'trouble' }, problems.length > 0 ? sentence(problems[0].problem) : lastError)], 'prose'],
		['State', ({ state, tone, nextRun }) => [badge(state, tone || undefined),
			nextRun && ['running', 'scheduled'].includes(state) &&
				h('small', { class: 'line tight', title: time(nextRun) }, `next in ${age(Math.max(0, secondsOf(nextRun) - store.state.time))}`)],
		'', (line) => line.state],
		['Backlog', (line) => count(line.backlog), 'number', (line) => line.backlog],
		['Lag', (line) => age(line.age), 'number', (line) => line.age],
		['Rate', (line) => rate(line.rate), 'number', (line) => line.rate],
		['Delivered', (line) => count(line.delivered), 'number', (line) => line.delivered],
		['', ({ service }) => pauseButton(service), 'controls'],
	], whenEmpty, { styleOf: (line) => line.isStale && 'stale' });
}

/** @param {Listener[]} listeners */
export function listenerTable(listeners) {
	const publisherOf = (/** @type {Listener} */ row) => store.state.services.find(({ name }) => name === row.publisher);
	return table(listeners, (row) => `${row.publisher} ${row.listener}`, [
		['Listener', (row) => row.listener, 'name'],
		['Publisher', (row) => row.publisher, 'wraps'],
		store.state.is_updated && ['State', (row) => badge(row.connected ? 'connected' : 'not connected')],
		['Confirmed up to', (row) => row.confirmed, 'number'],
		['Backlog', (row) => count(row.backlog), 'number', (row) => row.backlog],
		['Lag', (row) => age(row.age), 'number', (row) => row.age],
		['Missed', (row) => h('span', { class: row.failed > 0 && 'tone error' }, count(row.failed)), 'number', (row) => row.failed],
		['', (row) => {
			const publisher = publisherOf(row);
			return [
				store.state.is_updated && publisher && formButton('Rewind', () => rewindListener(publisher, row.listener)),
				formButton('New secret', () => rotateSecret(row.publisher, row.listener)),
				formButton('Drop', () => dropListener(row.publisher, row.listener), 'danger'),
			];
		}, 'controls'],
	], 'There are no listeners, so no message is ever complete.');
}

/** @param {State['workers']} workers */
export function workerTable(workers) {
	return table(workers, (row) => `${row.worker_group} ${row.worker}`, [
		['Worker', (row) => row.worker, 'name'],
		['Group', (row) => row.worker_group, 'wraps'],
		['State', (row) => badge(row.connected ? 'connected' : 'gone')],
		['Holding', (row) => `${row.holding} of ${row.tasks ?? '?'}`, 'number'],
		['Weight', (row) => row.weight, 'number'],
		['Done', (row) => count(row.done), 'number', (row) => row.done],
		['Failed', (row) => count(row.failed), 'number', (row) => row.failed],
	], 'No worker has connected.');
}

/** @param {Capture} capture */
export function captureRoute({ source_table, data_source, queue }) {
	return [source_table, ' → ', queueLink(fullAddress(nameAt(data_source, queue)))];
}

/** @param {Capture} capture */
export function captureButtons(capture) {
	return [formButton('Change', () => changeService('capture', capture)), formButton('Drop', () => dropCapture(capture), 'danger')];
}

/** @param {Capture[]} captures */
export function captureTable(captures) {
	return table(captures, nameOf, [
		['Name', (capture) => h('a', { href: captureHref(nameOf(capture)) }, nameOf(capture)), 'name'],
		['Route', (capture) => [captureRoute(capture),
			captureCondition(capture).problems.map(({ problem }) => h('small', { class: 'trouble' }, sentence(problem)))], 'wraps'],
		['Operations', (capture) => capture.operations.join(', ')],
		['State', (capture) => badge(captureCondition(capture).state, captureCondition(capture).tone || undefined)],
		['', captureButtons, 'controls'],
	], '');
}

/** @returns {Page} */
export function servicesPage() {
	let filter = '';
	const box = filterBox('Filter by name or kind', (text) => { filter = text; });
	const matches = (/** @type {string[]} */ ...texts) => texts.some((text) => text.toLowerCase().includes(filter));
	return {
		title: 'Services',
		render() {
			const services = store.state.services.filter((service) => matches(nameOf(service), words(service.kind)));
			const captures = store.state.captures.filter((capture) => matches(nameOf(capture), 'capture'));
			const listeners = store.state.listeners.filter((row) => matches(row.listener, row.publisher, 'listener'));
			const workers = store.state.workers.filter((row) => matches(row.worker, row.worker_group, 'worker'));
			return [
				heading('Services', 'What moves, publishes and handles messages.', keep(box), newServiceButton('primary')),
				serviceTable(services, filter ? 'No service has such a name.' : 'There are no services yet.'),
				captures.length > 0 && section('Captures', captureTable(captures)),
				listeners.length > 0 && section('Listeners', listenerTable(listeners)),
				workers.length > 0 && section('Workers', workerTable(workers)),
				pendingSection(),
			];
		},
	};
}
