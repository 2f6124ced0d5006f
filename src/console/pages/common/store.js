// The latest state of the database, and what follows from it.

import { get } from './api.js';
import { interval } from './format.js';

const RATE_SECONDS = 6;
const PATIENCE_MS = 5000;
const INTERVALS = ['complete_time', 'duration', 'every', 'polling_interval', 'retention', 'time_limit', 'timeout'];
const FAULTS = ['blocked', 'missing', 'unreachable'];
export const byName = new Intl.Collator('en', { numeric: true }).compare;

export const store = {
	/** @type {State} Set before any page is drawn. */
	state: /** @type {never} */ (undefined),
	/** @type {unknown} The error that keeps the state from being refreshed, or null. */
	outage: null,
	/** @type {Map<string, Status>} What the other data sources say of themselves. */
	statuses: new Map(),
	/** @type {Map<string, Queue>} The queues, by full address. */
	queues: new Map(),
	/** @type {Map<string, Problem[]>} This database's problems, by entity. */
	problems: new Map(),
	// app.js replaces these two, so that other modules can call them without importing it.
	redraw() {},
	async refresh() {},
};

/** @type {{time: number, counters: Map<string, number | null>}[]} Recent counters, for rates. */
let readings = [];

/**
 * Stores a new state, indexes it, and records its counters.
 * @param {State} state
 */
function accept(state) {
	store.state = state;
	state.queues.sort((a, b) => Number(isHere(b)) - Number(isHere(a)) || byName(a.address, b.address));
	state.services.sort((a, b) => byName(a.name, b.name));
	store.queues = new Map(state.queues.map((queue) => [queue.address, queue]));
	store.problems = new Map();
	for (const problem of state.health) {
		store.problems.set(problem.entity, [...(store.problems.get(problem.entity) ?? []), problem]);
	}

	for (const options of state.services.map((service) => service.options ?? {})) {
		for (const name of INTERVALS) {
			if (String(options[name]).startsWith('P')) options[name] = interval(String(options[name]));
		}
	}

	const counters = new Map();
	for (const queue of state.queues) {
		counters.set(`in ${queue.address}`, queue.enqueued).set(`out ${queue.address}`, queue.dequeued);
	}
	for (const service of state.services) {
		// A worker group keeps no total of its own.
		const done = service.kind !== 'worker_group' ? null : state.workers
			.reduce((total, worker) => total + (worker.worker_group === service.name ? worker.done : 0), 0);
		counters.set(`sent ${serviceKey(service)}`, service.delivered ?? done);
	}
	readings = readings.filter((r, i) => r.time > state.time - RATE_SECONDS || i === readings.length - 1);
	readings.push({ time: state.time, counters });
}

/** Fetches the state. A failure or a long wait sets `store.outage`, and keeps the old state. */
export async function loadState() {
	const timer = setTimeout(() => {
		store.outage ??= new Error('the database is slow to answer');
		store.redraw();
	}, PATIENCE_MS);
	try {
		/** @type {State} */
		const state = await get('state');
		if (!store.state || store.outage || state.time > store.state.time) accept(state);
		store.outage = null;
	} catch (error) {
		store.outage = error;
		readings = [];
	}
	clearTimeout(timer);
}

/** In a catalog, fetches what the other data sources say of their entities. */
export async function loadStatuses() {
	const hasSites = store.state?.is_catalog && store.state.data_sources.length > 1;
	/** @type {Status[]} */
	const rows = hasSites ? await get('domain').catch(() => []) : [];
	store.statuses = new Map(rows.map((row) => [`${row.data_source} ${row.kind} ${row.entity}`, row]));
}

/**
 * Returns messages a second over the last few seconds, or null if that is unknown. A counter that
 * has gone down means that the server has restarted.
 * @param {'in' | 'out' | 'sent'} what
 * @param {string} key
 */
export function rateOf(what, key) {
	const [first, last] = [readings[0], readings[readings.length - 1]];
	const [from, to] = [first, last].map((reading) => reading?.counters.get(`${what} ${key}`));
	if (typeof from !== 'number' || typeof to !== 'number' || to < from || first === last) return null;
	return (to - from) / (last.time - first.time);
}

/** Returns the data source that is this database. */
export function here() {
	return /** @type {DataSource} */ (store.state.data_sources.find((source) => source.is_local));
}

/**
 * Completes a queue's name to DOMAIN:DATA_SOURCE:NAME.
 * @param {string} name
 */
export function fullAddress(name) {
	const parts = name.split(':');
	return [...[here().domain, here().name].slice(0, 3 - parts.length), ...parts].join(':');
}

/**
 * Returns the name of an address's data source, with its domain if that is another one.
 * @param {string} address
 */
export function siteOf(address) {
	const [domain, site] = address.split(':');
	return domain === here().domain ? site : `${domain}:${site}`;
}

/**
 * Leaves out the parts of an address that are the same as for this database.
 * @param {string} address
 */
export function shortAddress(address) {
	const name = address.split(':')[2];
	return siteOf(address) === here().name ? name : `${siteOf(address)}:${name}`;
}

/**
 * Whether the queue's messages are in this database.
 * @param {Queue} queue
 */
export function isHere(queue) {
	return queue.implemented && siteOf(queue.address) === here().name;
}

/** @param {Service} service */
export function serviceKey(service) {
	return `${service.data_source}:${service.name}`;
}

/**
 * Returns the full addresses of the queues that a service reads and fills. `outside` is an end that
 * is not a queue, such as a table or a url.
 * @param {Service} service
 * @returns {{from?: string, to?: string, outside?: string | null}}
 */
export function routeOf(service) {
	const { kind, source, target } = service;
	if (kind === 'transfer') return { from: fullAddress(source), to: fullAddress(target ?? '') };
	if (kind === 'poller' || kind === 'cron') return { to: fullAddress(target ?? ''), outside: source };
	return { from: fullAddress(source), outside: kind === 'subscription' ? 'its consumers' : target };
}

/**
 * Returns an entity's state, figures and problems. For an entity of another data source they come
 * from that source's status, and otherwise from `local`.
 * @param {string} site
 * @param {string} kind
 * @param {string} name
 * @param {{state: string | null, backlog: number | null, age: number | null}} local
 */
function conditionOf(site, kind, name, local) {
	const isLocal = site === here().name;
	const status = isLocal ? undefined : store.statuses.get(`${site} ${kind} ${name}`);
	const state = status?.state ?? local.state ?? 'unknown';
	const isBad = FAULTS.includes(state);
	const problems = isLocal
		? (store.problems.get(kind === 'queue' ? name : `${kind} ${name}`) ?? [])
		: status?.problem ? [problemOf(status)] : [];
	let tone = '';
	if (isBad || problems.some((problem) => problem.severity === 'error')) tone = 'error';
	else if (problems.length > 0 || ['retrying', 'held'].includes(state)) tone = 'warning';
	return { state, backlog: (status ?? local).backlog, age: (status ?? local).age, problems, tone };
}

/**
 * @param {Status} status
 * @returns {Problem}
 */
function problemOf({ data_source, kind, entity, state, problem }) {
	return {
		entity: kind === 'data_source' ? `data_source ${entity}` : `${kind} ${data_source}:${entity}`,
		severity: FAULTS.includes(state) ? 'error' : 'warning',
		problem: problem ?? state,
		remedy: null,
	};
}

/** @param {Queue} queue */
export function queueCondition(queue) {
	const state = isHere(queue) ? 'implemented' : queue.implemented ? null : 'defined';
	return conditionOf(siteOf(queue.address), 'queue', queue.name,
		{ state, backlog: queue.ready, age: queue.age });
}

/** @param {Service} service */
export function serviceCondition(service) {
	return conditionOf(service.data_source, service.kind, service.name,
		{ ...service, state: service.implemented ? service.state : 'defined' });
}

/** @param {DataSource} source */
export function sourceCondition(source) {
	const state = source.is_local ? 'up' : source.is_foreign ? 'foreign' : null;
	return conditionOf(source.name, 'data_source', source.name, { state, backlog: null, age: null });
}

/** The problems of this database and of the other data sources, errors first. */
export function allProblems() {
	const remote = [...store.statuses.values()].filter((s) => s.problem && s.data_source !== here().name);
	return [...store.state.health, ...remote.map(problemOf)]
		.sort((a, b) => a.severity.localeCompare(b.severity));
}

/** @param {Queue} queue */
export function isDeadLetterQueue(queue) {
	return store.state.queues.some((other) =>
		other.options.dead_letter === queue.name && siteOf(other.address) === siteOf(queue.address));
}
