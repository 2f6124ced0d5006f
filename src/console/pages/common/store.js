// The latest state of the database, and the names and rates that follow from it.

import { get } from './api.js';
import { sum } from './format.js';

const RATE_SECONDS = 6;
const PATIENCE_MS = 5000;
export const byName = new Intl.Collator('en', { numeric: true }).compare;

export const store = {
	/** @type {State} Set before any page is drawn. */
	state: /** @type {never} */ (undefined),
	/** Ends when the latest request for the state has. */
	loaded: Promise.resolve(),
	/** @type {unknown} The error that keeps the state from being refreshed, or null. */
	outage: null,
	/** @type {Map<string, Queue>} The queues, by full address. */
	queues: new Map(),
	/** @type {Map<string, Service[]>} The services that read each queue, by its full address. */
	readers: new Map(),
	/** @type {Map<string, Problem[]> | undefined} This database's problems by entity, once they are known. */
	problems: undefined,
	/** @type {Set<string>} The full addresses of the queues that take another's dead letters. */
	deadLetterQueues: new Set(),
	/** @type {Map<string, string>} The SQL type of each option, by kind and name. Empty before the update from 0.1.0. */
	optionTypes: new Map(),
	// app.js replaces these three, so that other modules can call them without importing it.
	redraw() {},
	async refresh() {},
	/** @type {(hash: string) => void} Opens a page, and leaves any dialog open above it. */
	goTo() {},
};

/** @type {{time: number, counters: Map<string, number | null | undefined>}[]} Recent counters, for rates. */
let readings = [];

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
export function grouped(items, keyOf) {
	/** @type {Map<string, T[]>} */
	const groups = new Map();
	for (const item of items) {
		const group = groups.get(keyOf(item));
		if (group) group.push(item);
		else groups.set(keyOf(item), [item]);
	}
	return groups;
}

/** @param {State} state */
function recordCounters(state) {
	const counters = new Map();
	for (const { id, enqueued, dequeued, failed } of state.queues) {
		counters.set(`in ${id}`, enqueued).set(`out ${id}`, dequeued).set(`failed ${id}`, failed);
	}
	for (const service of state.services) {
		// A worker group of version 0.1.0 keeps no total of its own.
		const done = service.kind !== 'worker_group' ? null
			: sum(state.workers.filter((worker) => worker.worker_group === service.name).map((worker) => worker.done));
		counters.set(`sent ${serviceKey(service)}`, service.delivered ?? done);
	}
	readings = readings.filter((r, i) => r.time > state.time - RATE_SECONDS || i === readings.length - 1);
	readings.push({ time: state.time, counters });
}

/**
 * Stores a new state, and indexes it.
 * @param {State} state
 */
function accept(state) {
	store.state = state;
	state.queues.sort((a, b) => Number(isHere(b)) - Number(isHere(a)) || byName(a.address, b.address));
	state.services.sort((a, b) => byName(a.name, b.name));
	store.queues = new Map(state.queues.map((queue) => [queue.address, queue]));
	store.readers = grouped(state.services, (service) => routeOf(service).from ?? '');
	store.deadLetterQueues = new Set(state.queues.flatMap((queue) => deadLetterAddress(queue) ?? []));
	recordCounters(state);
}

async function loadOptionTypes() {
	/** @type {{options: OptionDescription[]}} */
	const { options } = await get('options');
	store.optionTypes = new Map(options.map(({ kind, name, type }) => [`${kind} ${name}`, type]));
}

async function fetchState() {
	const timer = setTimeout(() => {
		store.outage ??= new Error('the database is slow to answer');
		store.redraw();
	}, PATIENCE_MS);
	try {
		/** @type {State} */
		const state = await get('state', { without_health: 'true' });
		if (state.is_updated && store.optionTypes.size === 0) await loadOptionTypes();
		if (!store.state || store.outage || state.time > store.state.time) accept(state);
		store.outage = null;
	} catch (error) {
		store.outage = error;
		readings = [];
	}
	clearTimeout(timer);
}

/** Fetches the state. A failure or a long wait sets `store.outage`, and keeps the old state. */
export function loadState() {
	store.loaded = fetchState();
	return store.loaded;
}

let healthRequests = 0;
let latestHealth = 0;

/** Fetches this database's problems. If they cannot be checked, that is one. */
export async function loadHealth() {
	const mine = ++healthRequests;
	/** @type {Problem[]} */
	const problems = await get('health').catch((/** @type {Error} */ error) =>
		[{ entity: 'dbqueue', severity: 'error', problem: `its health could not be checked: ${error.message}`, remedy: null }]);
	if (mine < latestHealth) return;
	latestHealth = mine;
	store.problems = grouped(problems, (problem) => problem.entity);
	store.redraw();
}

/**
 * Returns messages a second over the last few seconds, or null if that is unknown. A counter that
 * has gone down means that the server has restarted.
 * @param {'in' | 'out' | 'failed' | 'sent'} what
 * @param {string} key a queue's id, or a service's key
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
 * Returns what an entity of that data source is called from here.
 * @param {string} site
 * @param {string} name
 */
export function nameAt(site, name) {
	return site === here().name || name.includes(':') ? name : `${site}:${name}`;
}

/**
 * Leaves out the parts of an address that are the same as for this database.
 * @param {string} address
 */
export function shortAddress(address) {
	return nameAt(siteOf(address), address.split(':')[2]);
}

/**
 * Whether the queue's messages are in this database.
 * @param {Queue} queue
 */
export function isHere(queue) {
	return queue.implemented && siteOf(queue.address) === here().name;
}

/** @param {{data_source: string, name: string}} service */
export function serviceKey(service) {
	return `${service.data_source}:${service.name}`;
}

/**
 * Returns the full addresses of the queues that a service reads and fills. `outside` is an end that
 * is not a queue, such as a table or a url.
 * @param {Service} service
 * @returns {{from?: string, to?: string, outside?: string | null}}
 */
export function routeOf({ kind, data_source, source, target }) {
	const address = (/** @type {string | null} */ name) => fullAddress(nameAt(data_source, name ?? ''));
	if (kind === 'transfer') return { from: address(source), to: address(target) };
	if (kind === 'poller' || kind === 'cron') return { to: address(target), outside: source };
	return { from: address(source), outside: kind === 'subscription' ? 'its consumers' : target };
}

/** @param {Queue} queue */
export function deadLetterAddress({ address, options }) {
	return options.dead_letter ? address.replace(/[^:]*$/, () => String(options.dead_letter)) : undefined;
}

/** @param {Queue} queue */
export function isDeadLetterQueue(queue) {
	return store.deadLetterQueues.has(queue.address);
}
