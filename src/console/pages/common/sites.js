// What the other data sources of a domain say of themselves.

import { get } from './api.js';
import { intervals } from './format.js';
import { grouped, here, store } from './store.js';

const PATIENCE_MS = 8000;

/** @type {Map<string, Site> | undefined} Undefined until they have first been asked. */
let sites;
/** @type {Map<string, Problem[]>} By data source and entity. */
let problems = new Map();
/** @type {unknown} */
let error = null;
/** @type {number | undefined} Since when a request is out. */
let askedAt;

function hasSites() {
	return Boolean(store.state?.is_catalog) && store.state.data_sources.some((source) => !source.is_local && !source.is_foreign);
}

/**
 * Version 0.1.0 has only domain_status(), with no remedies and fewer figures.
 * @returns {Promise<SiteReport[]>}
 */
async function reportsFromStatuses() {
	/** @type {Status[]} */
	const statuses = await get('domain');
	return [...grouped(statuses, (status) => status.data_source)].filter(([site]) => site !== here().name).map(([data_source, rows]) => {
		const present = rows.filter(({ state }) => !['missing', 'defined', 'unknown'].includes(state));
		return {
			data_source,
			state: rows.find(({ kind }) => kind === 'data_source')?.state ?? 'unknown',
			problems: rows.flatMap(({ kind, entity, state, problem }) => problem ? {
				entity: kind === 'queue' ? entity : `${kind.replace('data_source', 'data source')} ${entity}`,
				severity: ['blocked', 'missing', 'unreachable'].includes(state) ? 'error' : 'warning', problem, remedy: null,
			} : []),
			queues: present.filter(({ kind }) => kind === 'queue').map(({ entity, backlog, age }) => ({ name: entity, ready: backlog, age })),
			services: present.filter(({ kind }) => !['queue', 'qtm', 'data_source'].includes(kind))
				.map(({ entity, state, backlog, age }) => ({ name: entity, state, backlog, age })),
			qtms: [],
		};
	});
}

/** @param {SiteReport[]} reports */
function accept(reports) {
	const time = performance.now() / 1000;
	sites = new Map(reports.map(({ data_source, state, queues, services, qtms }) => [data_source, {
		state,
		time,
		queues: new Map(queues.map((queue) => [queue.name, queue])),
		services: new Map(services.map((service) => [service.name, service])),
		qtms: grouped(qtms, (instance) => instance.name),
		earlier: sites?.has(data_source) ? { .../** @type {Site} */ (sites.get(data_source)), earlier: undefined } : undefined,
	}]));
	problems = grouped(reports.flatMap(({ data_source, problems: rows }) =>
		rows.map((row) => ({ ...row, data_source, problem: intervals(row.problem) }))), (row) => `${row.data_source} ${row.entity}`);
}

export async function askSites() {
	if (!hasSites()) {
		[sites, problems, error] = [undefined, new Map(), null];
		return;
	}
	if (askedAt !== undefined) return;
	askedAt = performance.now();
	try {
		accept(store.state.is_updated ? await get('sites') : await reportsFromStatuses());
		error = null;
	} catch (caught) {
		error = caught;
	}
	askedAt = undefined;
	store.redraw();
}

/** Whether they have yet to say if they have problems. */
export function isAwaitingSites() {
	return hasSites() && !sites && !error;
}

/** Whether their figures are old. */
export function areSitesStale() {
	return Boolean(error) || (askedAt !== undefined && performance.now() - askedAt > PATIENCE_MS);
}

/** @param {string} name */
export function siteNamed(name) {
	return sites?.get(name);
}

/**
 * @param {string} site
 * @param {string} entity as health names it
 */
export function problemsAt(site, entity) {
	return problems.get(`${site} ${entity}`) ?? [];
}

/**
 * What could not be checked is a problem too.
 * @returns {Problem[]}
 */
export function siteProblems() {
	return [...problems.values(), error instanceof Error && !store.outage ? [{
		entity: `domain ${here().domain}`, severity: 'error', remedy: null,
		problem: `the other data sources could not be asked, so what is shown of them is old: ${error.message}`,
	}] : []].flat();
}

/**
 * Returns how fast a counter has grown between a site's last two reports.
 * @param {string} name
 * @param {(site: Site) => number | null | undefined} counterOf
 */
export function rateAt(name, counterOf) {
	const site = siteNamed(name);
	if (!site?.earlier) return null;
	const [from, to] = [counterOf(site.earlier), counterOf(site)];
	return typeof from === 'number' && typeof to === 'number' && to >= from ? (to - from) / (site.time - site.earlier.time) : null;
}
