// The list of services, the page of one, and their listeners and workers.

import { h, keep } from '../common/dom.js';
import { age, count, rate, sentence, time, words } from '../common/format.js';
import { fullAddress, rateOf, routeOf, serviceCondition, serviceKey, store } from '../common/store.js';
import {
	alerts, badge, button, empty, facts, filterBox, heading, optionFacts, queueLink, section, serviceHref,
	table, tiles,
} from '../common/widgets.js';
import { formButton, makeAndOpenForm, showOutcome } from '../forms/dialog.js';
import { dropForm } from '../forms/forms.js';
import {
	addListener, addScheduler, changeService, control, CONTROLS, createService, dropScheduler, dropService,
	KINDS, rotateSecret,
} from '../forms/service-forms.js';

/** @param {'primary' | ''} style */
export function newServiceButton(style) {
	return button('New service', () => {
		const dialog = showOutcome('New service', h('div', { class: 'kinds' },
			Object.entries(KINDS).map(([kind, { about }]) => h('button', {
				onclick() {
					dialog.close();
					makeAndOpenForm(`New ${words(kind)}`, () => createService(kind));
				},
			}, h('strong', {}, sentence(words(kind))), h('small', {}, about)))));
	}, style);
}

/** @param {Service} service */
function routeView(service) {
	const { from, to, outside } = routeOf(service);
	return [from ? queueLink(from) : outside, ' → ', to ? queueLink(to) : outside];
}

/**
 * @param {string} name a key of CONTROLS
 * @param {Service} service
 */
function controlButton(name, service) {
	return formButton(CONTROLS[name].verb, () => control(name, service));
}

/** @param {Service} service */
function pauseButton(service) {
	const { state } = serviceCondition(service);
	return state !== 'defined' && controlButton(['paused', 'held'].includes(state) ? 'resume' : 'pause', service);
}

/**
 * @param {Service[]} services
 * @param {string} whenEmpty
 */
export function serviceTable(services, whenEmpty) {
	return table(services, serviceKey, [
		['Name', (service) => h('a', { href: serviceHref(service) }, service.name), 'name'],
		['Kind', (service) => words(service.kind), 'tight'],
		['Route', (service) => [routeView(service),
			service.last_error && h('small', { class: 'trouble' }, service.last_error)]],
		['State', (service) => badge(serviceCondition(service).state)],
		['Backlog', (service) => count(serviceCondition(service).backlog), 'number'],
		['Oldest', (service) => age(serviceCondition(service).age), 'number'],
		['Rate', (service) => rate(rateOf('sent', serviceKey(service))), 'number'],
		['Delivered', (service) => count(service.delivered), 'number'],
		['', pauseButton, 'controls'],
	], whenEmpty);
}

/** @param {State['listeners']} listeners */
function listenerTable(listeners) {
	return table(listeners, (row) => `${row.publisher} ${row.listener}`, [
		['Listener', (row) => row.listener, 'name'],
		['Publisher', (row) => row.publisher],
		['Confirmed up to', (row) => row.confirmed, 'number'],
		['Backlog', (row) => count(row.backlog), 'number'],
		['Oldest', (row) => age(row.age), 'number'],
		['', ({ publisher, listener }) => [
			formButton('New secret', () => rotateSecret(publisher, listener)),
			formButton('Drop', () => dropForm('drop_listener', { publisher, listener }, `listener ${listener}`,
				'Even if it has messages yet to confirm.'), 'danger'),
		], 'controls'],
	], 'There are no listeners, so no message is ever complete.');
}

/** @param {State['workers']} workers */
function workerTable(workers) {
	return table(workers, (row) => `${row.worker_group} ${row.worker}`, [
		['Worker', (row) => row.worker, 'name'],
		['Group', (row) => row.worker_group],
		['State', (row) => badge(row.connected ? 'connected' : 'gone')],
		['Holding', (row) => `${row.holding} of ${row.tasks}`, 'number'],
		['Weight', (row) => row.weight, 'number'],
		['Done', (row) => count(row.done), 'number'],
		['Failed', (row) => count(row.failed), 'number'],
	], 'No worker has connected.');
}

function captureTable() {
	return table(store.state.captures, (capture) => capture.name, [
		['Name', (capture) => capture.name, 'name'],
		['Route', (capture) => [capture.source_table, ' → ', queueLink(fullAddress(capture.queue))]],
		['Operations', (capture) => capture.operations.join(', ')],
		['State', (capture) => capture.enabled ? badge('enabled', 'good') : badge('disabled')],
		['', ({ name }) => [
			formButton('Change', () => changeService({ kind: 'capture', name })),
			formButton('Drop', () => dropForm('drop_capture', { name }, `capture ${name}`, ''), 'danger'),
		], 'controls'],
	], '');
}

/** @returns {Page} */
export function servicesPage() {
	let filter = '';
	const box = filterBox('Filter by name', (text) => { filter = text; });
	return {
		title: 'Services',
		render() {
			const { services, captures, listeners, workers } = store.state;
			return [
				heading('Services', 'What moves, publishes and handles messages.', keep(box), newServiceButton('primary')),
				serviceTable(services.filter(({ name }) => name.toLowerCase().includes(filter)),
					filter ? 'No service has such a name.' : 'There are no services yet.'),
				captures.length > 0 && section('Captures', captureTable()),
				listeners.length > 0 && section('Listeners', listenerTable(listeners)),
				workers.length > 0 && section('Workers', workerTable(workers)),
			];
		},
	};
}

/** @param {Service} service */
function serviceActions(service) {
	const isRunHere = service.state !== null;
	const hasCursor = ['transfer', 'publisher', 'subscription'].includes(service.kind);
	return [
		pauseButton(service),
		service.state === 'scheduled' && service.kind === 'transfer' && controlButton('run_now', service),
		service.state === 'blocked' && hasCursor && controlButton('skip', service),
		isRunHere && hasCursor && controlButton('rewind', service),
		formButton('Change', () => changeService(service)),
		formButton('Drop', () => dropService(service), 'danger'),
	];
}

/**
 * @param {string} key
 * @returns {Page}
 */
export function servicePage(key) {
	return {
		title: key.replace(/.*:/, ''),
		render() {
			const { services, listeners, workers } = store.state;
			const service = services.find((other) => serviceKey(other) === key);
			if (!service) return empty(`There is no service ${key}. `, h('a', { href: '#/services' }, 'See the services.'));

			const { name, kind, last_error } = service;
			const condition = serviceCondition(service);
			const lastError = last_error ? [{ entity: name, severity: 'warning', problem: last_error, remedy: null }] : [];
			return [
				heading([name, ' ', badge(condition.state)], [words(kind), ' · ', routeView(service)],
					serviceActions(service)),
				alerts(condition.problems.length > 0 ? condition.problems : lastError),
				tiles([
					['Backlog', count(condition.backlog)],
					['Oldest', age(condition.age)],
					['Rate', rate(rateOf('sent', key))],
					['Delivered', count(service.delivered)],
				]),
				service.options?.certified === true &&
					section('Listeners', listenerTable(listeners.filter((row) => row.publisher === name)),
						formButton('New listener', () => addListener(name))),
				kind === 'worker_group' &&
					section('Workers', workerTable(workers.filter((row) => row.worker_group === name)),
						formButton('New secret', () => rotateSecret(name)),
						formButton('Add a scheduler', () => addScheduler(name)),
						formButton('Drop a scheduler', () => dropScheduler(name))),
				section('Settings', h('div', { class: 'card padded' }, facts([
					['Data source', service.data_source],
					...optionFacts(service.options ?? {}),
					['Next run', service.next_run && time(service.next_run)],
				]))),
			];
		},
	};
}
