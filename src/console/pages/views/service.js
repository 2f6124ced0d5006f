// The page of one service.

import { get } from '../common/api.js';
import { serviceCondition } from '../common/conditions.js';
import { h, keep } from '../common/dom.js';
import { age, count, rate, words } from '../common/format.js';
import { resource } from '../common/resource.js';
import { serviceKey, store } from '../common/store.js';
import { table } from '../common/table.js';
import { secondsOf, time } from '../common/time.js';
import { alert, badge, empty, facts, heading, optionFacts, section, tiles } from '../common/widgets.js';
import { addListener, canRunNow, dropScheduler, rewind, rotateSecret, runNow, setScheduler } from '../forms/control-forms.js';
import { formButton } from '../forms/form.js';
import { READERS } from '../forms/inventory.js';
import { changeService, dropService, nameOf } from '../forms/service-forms.js';
import { charts } from './charts.js';
import { pendingAlert } from './domain.js';
import { eventList } from './events.js';
import { problemAlerts, skipButton } from './health.js';
import { listenerTable, pauseButton, routeView, workerTable } from './services.js';

/** @param {Service} service */
function actions(service) {
	const { state, problems } = serviceCondition(service);
	const hasCursor = READERS.includes(service.kind);
	const isReachable = service.state !== null || (store.state.is_updated && !['defined', 'missing', 'unknown'].includes(state));
	return [
		pauseButton(service),
		canRunNow(service) && formButton('Run now', () => runNow(nameOf(service))),
		problems.map(skipButton),
		isReachable && hasCursor && formButton(service.kind === 'subscription' ? 'Replay' : 'Rewind', () => rewind(service)),
		formButton('Change', () => changeService(service.kind, service)),
		formButton('Drop', () => dropService(service), 'danger'),
	];
}

/** @param {Service} group */
function schedulerTable(group) {
	return table(store.state.schedulers.filter((row) => row.worker_group === group.name), (row) => row.qtm, [
		['QTM', (row) => row.qtm, 'name'],
		['State', (row) => badge(row.active ? 'active' : 'not active')],
		['Weight', (row) => row.weight, 'number'],
		['', (row) => row.qtm === group.options?.qtm ? h('small', {}, 'The group\'s own') : [
			formButton('Change', () => setScheduler(group.name, row)),
			formButton('Drop', () => dropScheduler(row), 'danger'),
		], 'controls'],
	], '');
}

/**
 * @param {Service} cron
 * @param {{at: string, clock: string}[]} ticks
 */
function tickTable(cron, ticks) {
	return table(ticks, (tick) => tick.at, [
		[`In ${cron.options?.time_zone}`, (tick) => tick.clock, 'tight'],
		['That is', (tick) => time(tick.at), 'tight'],
		['From now', (tick) => age(Math.max(0, secondsOf(tick.at) - store.state.time)), 'number'],
	], 'It will never tick.');
}

/** @param {Service} service */
function members(service) {
	const { name, kind } = service;
	return [
		service.options?.certified === true && section('Listeners',
			listenerTable(store.state.listeners.filter((row) => row.publisher === name)), formButton('New listener', () => addListener(name))),
		kind === 'worker_group' && [
			section('Workers', workerTable(store.state.workers.filter((row) => row.worker_group === name)),
				formButton('New secret', () => rotateSecret(name))),
			section('Schedulers', schedulerTable(service), formButton('New scheduler', () => setScheduler(name))),
		],
	];
}

/**
 * @param {string} key
 * @returns {Page}
 */
export function servicePage(key) {
	const find = () => store.state.services.find((other) => serviceKey(other) === key);
	/** @type {Charts | undefined} */
	let graphs;
	/** @type {ReturnType<typeof eventList> | undefined} */
	let events;
	const ticks = resource(() => /** @type {Promise<{at: string, clock: string}[]>} */ (
		get('ticks', { cron: String(find()?.options?.cron), time_zone: String(find()?.options?.time_zone ?? '') })));
	return {
		title: key.replace(/.*:/, ''),
		leave: () => graphs?.destroy(),
		async refresh(hasChanged) {
			const service = find();
			if (!service) return;
			if (service.state !== null && !['cron', 'poller'].includes(service.kind)) graphs ??= charts('reader', { service: service.name });
			if (store.state.is_updated) events ??= eventList(service.kind, nameOf(service));
			if (service.kind === 'cron') ticks.refresh(hasChanged);
			events?.refresh(hasChanged);
			await graphs?.refresh();
			store.redraw();
		},
		render() {
			const service = find();
			if (!service) return empty(`There is no service ${key}. `, h('a', { href: '#/services' }, 'See the services.'));

			const { kind } = service;
			const { state, tone, problems, lastError, nextRun, isStale, ...figures } = serviceCondition(service);
			const reads = !['cron', 'poller'].includes(kind);
			const isHalted = ['paused', 'held'].includes(state);
			return [
				heading([nameOf(service), ' ', badge(state, tone || undefined)], [words(kind), ' · ', routeView(service)], actions(service)),
				problemAlerts(problems, { hasSkip: false }),
				problems.length === 0 && lastError && alert('warning', 'Its last error', lastError),
				!service.implemented && problems.length === 0 && pendingAlert(),
				tiles([
					reads && ['Backlog', count(figures.backlog)],
					reads && ['Lag', figures.backlog === 0 ? 'none' : age(figures.age)],
					['Rate', rate(figures.rate)],
					['Delivered', count(figures.delivered)],
					Boolean(nextRun) && !isHalted && ['Next run in', age(Math.max(0, secondsOf(String(nextRun)) - store.state.time))],
				], isStale),
				graphs && keep(graphs.element),
				kind === 'cron' && section(isHalted ? 'Next times, if it is resumed' : 'Next times', ticks.render((rows) => tickTable(service, rows))),
				members(service),
				section('Settings', h('div', { class: 'card padded' }, facts([
					['Data source', service.data_source],
					...optionFacts(kind, service.options ?? {}),
					['Next run', nextRun && !isHalted && time(nextRun)],
				]))),
				events && section('Events', events.render()),
			];
		},
	};
}
