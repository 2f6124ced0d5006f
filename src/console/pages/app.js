// Chooses the page from the address, and keeps it up to date.

import { allProblems } from './common/conditions.js';
import { h, keep, update } from './common/dom.js';
import { count } from './common/format.js';
import { askSites } from './common/sites.js';
import { loadHealth, loadState, store } from './common/store.js';
import { forgetArrangements } from './common/table.js';
import { OWN_ZONE, showZone, time } from './common/time.js';
import { empty, failure } from './common/widgets.js';
import { dismissDialogs } from './forms/dialog.js';
import { capturePage } from './views/capture.js';
import { qtmsPage, typesPage } from './views/catalog.js';
import { domainPage } from './views/domain.js';
import { eventsPage } from './views/events.js';
import { exportPage } from './views/export.js';
import { healthPage } from './views/health.js';
import { overviewPage } from './views/overview.js';
import { queuePage } from './views/queue.js';
import { queuesPage } from './views/queues.js';
import { servicePage } from './views/service.js';
import { servicesPage } from './views/services.js';

const STATE_PAUSE_MS = 1500;
const SITES_PAUSE_MS = 4000;
const LONGEST_PAUSE_MS = 5000;

/** @type {Map<string, (argument: string, ...rest: string[]) => Page>} */
const PAGES = new Map(Object.entries({
	'': overviewPage, queues: queuesPage, queue: queuePage, services: servicesPage, service: servicePage,
	capture: capturePage, types: typesPage, qtms: qtmsPage, domain: domainPage, health: healthPage,
	events: eventsPage, export: exportPage,
}));
const TABS = [['', 'Overview'], ['queues', 'Queues'], ['services', 'Services'], ['types', 'Types'], ['qtms', 'QTMs'],
	['domain', 'Domain'], ['health', 'Health'], ['events', 'Events'], ['export', 'Export']];

const [header, outage, main] = ['#top', '#outage', 'main'].map((selector) =>
	/** @type {HTMLElement} */ (document.querySelector(selector)));

/** @type {Page | undefined} */
let page;
/** @type {string[]} The parts of the address that the page was opened by. */
let route = [];
let shownHash = '';
/** While the tab is hidden nothing is fetched, so what it shows on its return is old. */
let hasSlept = false;

const zones = h('select', { 'aria-label': 'Time zone', title: 'The zone in which times are shown' },
	[...new Set([OWN_ZONE, 'UTC'])].map((zone) => h('option', {}, zone)));
zones.onchange = () => {
	showZone(zones.value);
	store.redraw();
};

/** @param {string} name */
function tabBadge(name) {
	const problems = name === 'health' ? allProblems() : [];
	const pending = name === 'domain' ? store.state.pending.length : 0;
	return [
		problems.length > 0 && h('span', { class: `badge ${problems[0].severity}` }, count(problems.length)),
		pending > 0 && h('span', { class: 'badge warning', title: 'Waiting for Implement' }, count(pending)),
	];
}

function navigation() {
	const current = { queue: 'queues', service: 'services', capture: 'services' }[route[0]] ?? route[0];
	return [
		h('a', { class: 'brand', href: '#/' },
			h('img', { src: new URL('icon.svg', import.meta.url).href, alt: '' }), 'dbqueue'),
		h('nav', { 'aria-label': 'Pages' }, TABS.map(([name, label]) =>
			h('a', { href: `#/${name}`, 'aria-current': name === current && 'page' }, label, store.state && tabBadge(name)))),
		h('span', { class: 'login' }, store.state && `${store.state.user} @ ${store.state.database}`, keep(zones)),
	];
}

store.redraw = () => {
	update(header, navigation());
	update(outage, Boolean(store.outage) && [failure(store.outage), store.state &&
		h('p', {}, `What is below is as of ${time(store.state.time)}. The page goes on by itself when there is an answer.`)]);
	main.classList.toggle('stale', Boolean(store.outage) || hasSlept);
	if (store.state) update(main, page ? page.render() : empty('There is no such page.'));
};

/**
 * Fetches the state and redraws. `hasChanged` says that a form has just changed something.
 * @param {boolean} hasChanged
 */
async function refresh(hasChanged) {
	const wasCutOff = Boolean(store.outage);
	await loadState();
	hasSlept = false;
	store.redraw();
	if (!store.outage) await page?.refresh?.(hasChanged || wasCutOff);
}

store.refresh = async () => {
	await Promise.all([refresh(true), loadHealth()]);
	askSites();
};

/** @returns {string[]} empty if the address is malformed */
function routeInAddress() {
	try {
		return (location.hash || '#/').split('/').slice(1).map(decodeURIComponent);
	} catch {
		return [];
	}
}

/** Opens the page that the address names, as #/NAME or #/NAME/ARGUMENT/... */
function navigate() {
	const [name, argument = '', ...rest] = routeInAddress();
	const isSamePage = page?.steer && name === route[0] && argument === route[1];
	[route, shownHash] = [[name, argument], location.hash];
	if (isSamePage) {
		page?.steer?.(...rest);
		store.redraw();
		return;
	}
	page?.leave?.();
	forgetArrangements();
	page = PAGES.get(name)?.(argument, ...rest);
	document.title = page ? `${page.title} · dbqueue` : 'dbqueue';
	main.replaceChildren();
	scrollTo(0, 0);
	store.redraw();
	if (store.state && !page?.fetchesAtOnce) page?.refresh?.(true);
}

store.goTo = (hash) => {
	history.replaceState(null, '', hash);
	navigate();
};

/**
 * Repeats the work while the tab is visible. The pause starts when a round ends and grows with it, so
 * a slow database is asked less often.
 * @param {() => Promise<unknown>} work
 * @param {number} pause
 */
async function repeat(work, pause) {
	const start = performance.now();
	try {
		if (!document.hidden) await work();
	} finally {
		setTimeout(() => repeat(work, pause), Math.min(LONGEST_PAUSE_MS, pause + 2 * (performance.now() - start)));
	}
}

// A dialog belongs to its page. If it has to stay, so does the page.
addEventListener('hashchange', () => {
	if (!dismissDialogs()) {
		history.pushState(null, '', shownHash || '#/');
		return;
	}
	navigate();

	// The keyboard goes on from the new page's heading.
	if (!main.contains(document.activeElement)) main.querySelector('h1')?.focus({ preventScroll: true });
});
document.addEventListener('visibilitychange', () => {
	hasSlept ||= document.hidden;
	store.redraw();
	if (!document.hidden) store.refresh();
});
addEventListener('resize', store.redraw);
await loadState();
navigate();
setTimeout(() => repeat(() => refresh(false), STATE_PAUSE_MS), STATE_PAUSE_MS);
repeat(loadHealth, STATE_PAUSE_MS);
repeat(askSites, SITES_PAUSE_MS);
