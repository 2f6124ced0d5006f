// How each entity is doing, be it in this database or at another data source.

import { areSitesStale, problemsAt, rateAt, siteNamed, siteProblems } from './sites.js';
import { here, isHere, rateOf, serviceKey, siteOf, store } from './store.js';

const FAULTS = ['blocked', 'missing', 'unreachable', 'denied'];

/** The problems of this database and of the other data sources, errors first. */
export function allProblems() {
	return [...store.problems?.values() ?? [], siteProblems()].flat().sort((a, b) => a.severity.localeCompare(b.severity));
}

/**
 * @param {string} site
 * @param {string} entity as health names it
 * @param {string} state
 */
function conditionOf(site, entity, state) {
	const isLocal = site === here().name;
	const problems = isLocal ? store.problems?.get(entity) ?? [] : problemsAt(site, entity);
	let tone = '';
	if (FAULTS.includes(state) || problems.some((problem) => problem.severity === 'error')) tone = 'error';
	else if (problems.length > 0 || ['retrying', 'held'].includes(state)) tone = 'warning';
	return { state, problems, tone, isStale: !isLocal && areSitesStale() };
}

/**
 * The state of a planned entity that its data source does not report.
 * @param {string} site
 * @param {boolean} isImplemented
 */
function absence(site, isImplemented) {
	return !isImplemented ? 'defined' : siteNamed(site)?.state === 'up' ? 'missing' : 'unknown';
}

/** @param {Service} service */
export function serviceCondition(service) {
	const { data_source: site, kind, name } = service;
	const isLocal = service.state !== null;
	/** @type {Partial<Service> | undefined} */
	const figures = isLocal ? service : siteNamed(site)?.services.get(name);
	return {
		...conditionOf(site, `${kind} ${name}`, figures?.state ?? absence(site, service.implemented)),
		backlog: figures?.backlog ?? null,
		age: figures?.age ?? null,
		delivered: figures?.delivered,
		lastError: figures?.recovered_at ? null : figures?.last_error ?? service.last_error,
		nextRun: figures?.next_run,
		rate: isLocal ? rateOf('sent', serviceKey(service)) : rateAt(site, ({ services }) => services.get(name)?.delivered),
	};
}

/**
 * A source queue also keeps what it has sent. So its backlog is that of its slowest service, and
 * `stored` is all that it keeps.
 * @param {Queue} queue
 */
export function queueCondition(queue) {
	const [site, isLocal] = [siteOf(queue.address), isHere(queue)];
	/** @type {Partial<Queue> | undefined} */
	const figures = isLocal ? queue : siteNamed(site)?.queues.get(queue.name);
	const readers = queue.role === 'source' ? store.readers.get(queue.address) ?? [] : [];
	const [slowest] = readers.map(serviceCondition).filter(({ backlog }) => backlog !== null)
		.sort((a, b) => Number(b.backlog) - Number(a.backlog));
	return {
		...conditionOf(site, queue.name, figures ? 'implemented' : absence(site, queue.implemented)),
		backlog: slowest ? slowest.backlog : figures?.ready ?? null,
		age: slowest ? slowest.age : figures?.age ?? null,
		stored: figures?.ready,
		delayed: figures?.delayed,
		leased: figures?.leased,
		size: figures?.size,
		rateIn: isLocal ? rateOf('in', queue.id) : rateAt(site, ({ queues }) => queues.get(queue.name)?.enqueued),
		rateOut: isLocal ? rateOf('out', queue.id) : rateAt(site, ({ queues }) => queues.get(queue.name)?.dequeued),
	};
}

/** @param {Capture} capture */
export function captureCondition({ data_source, name, enabled, is_plan, implemented }) {
	const planned = !implemented ? 'defined' : siteNamed(data_source)?.state === 'up' ? 'implemented' : 'unknown';
	const condition = conditionOf(data_source, `capture ${name}`, is_plan ? planned : enabled ? 'enabled' : 'disabled');
	return condition.tone === 'error' ? { ...condition, state: 'failing' } : condition;
}

/** @param {DataSource} source */
export function sourceCondition({ name, is_local, is_foreign }) {
	return conditionOf(name, `data source ${name}`, is_local ? 'up' : is_foreign ? 'foreign' : siteNamed(name)?.state ?? 'unknown');
}
