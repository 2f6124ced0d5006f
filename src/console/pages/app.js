// Chooses the page from the address, and keeps it up to date.

import { h, update } from './common/dom.js';
import { allProblems, loadState, loadStatuses, store } from './common/store.js';
import { empty, failure } from './common/widgets.js';
import { qtmsPage, typesPage } from './views/catalog.js';
import { domainPage } from './views/domain.js';
import { healthPage, overviewPage } from './views/overview.js';
import { queuePage, queuesPage } from './views/queues.js';
import { servicePage, servicesPage } from './views/services.js';

const STATE_PAUSE_MS = 1500;
const STATUS_PAUSE_MS = 4000;

/** @type {Map<string, (argument: string) => Page>} */
const PAGES = new Map(Object.entries({
	'': overviewPage, queues: queuesPage, queue: queuePage, services: servicesPage, service: servicePage,
	types: typesPage, qtms: qtmsPage, domain: domainPage, health: healthPage,
}));
const TABS = [['', 'Overview'], ['queues', 'Queues'], ['services', 'Services'], ['types', 'Types'],
	['qtms', 'QTMs'], ['domain', 'Domain'], ['health', 'Health']];

const [header, outage, main] = ['header', '#outage', 'main'].map((selector) =>
	/** @type {HTMLElement} */ (document.querySelector(selector)));

/** @type {Page | undefined} */
let page;
let route = '';

function navigation() {
	const problems = store.state ? allProblems() : [];
	return [
		h('a', { class: 'brand', href: '#/' },
			h('img', { src: new URL('icon.svg', import.meta.url).href, alt: '' }), 'dbqueue'),
		h('nav', {}, TABS.map(([name, label]) =>
			h('a', { href: `#/${name}`, 'aria-current': [route, `${route}s`].includes(name) && 'page' }, label,
				name === 'health' && problems.length > 0 &&
					h('span', { class: `badge ${problems[0].severity}` }, problems.length)))),
		store.state && h('span', { class: 'login' }, `${store.state.user} @ ${store.state.database}`),
	];
}

store.redraw = () => {
	update(header, navigation());
	update(outage, Boolean(store.outage) && [failure(store.outage),
		h('p', {}, 'The figures below are old. The page goes on by itself when there is an answer.')]);
	main.classList.toggle('stale', Boolean(store.outage));
	if (store.state) update(main, page ? page.render() : empty('There is no such page.'));
};

/**
 * Fetches the state and redraws. `hasChanged` says that a form has just changed something.
 * @param {boolean} hasChanged
 */
async function refresh(hasChanged) {
	await loadState();
	store.redraw();
	if (!store.outage) await page?.refresh?.(hasChanged);
}

store.refresh = () => {
	loadStatuses().then(store.redraw);
	return refresh(true);
};

/** Opens the page that the address names, as #/NAME or #/NAME/ARGUMENT. */
function navigate() {
	const [, name = '', argument = ''] = location.hash.split('/');
	page?.leave?.();
	route = name;
	try {
		page = PAGES.get(name)?.(decodeURIComponent(argument));
	} catch (error) {
		if (!(error instanceof URIError)) throw error;
		page = undefined;
	}
	document.title = page ? `${page.title} · dbqueue` : 'dbqueue';
	main.replaceChildren();
	scrollTo(0, 0);
	store.redraw();
	page?.refresh?.(true);
}

/**
 * Repeats the work while the tab is visible. The pause starts when a round ends, so a slow database
 * is asked less often.
 * @param {() => Promise<unknown>} work
 * @param {number} pause
 */
async function repeat(work, pause) {
	try {
		if (!document.hidden) await work();
	} finally {
		setTimeout(() => repeat(work, pause), pause);
	}
}

addEventListener('hashchange', navigate);
addEventListener('resize', store.redraw);
await loadState();
navigate();
repeat(() => refresh(false), STATE_PAUSE_MS);
repeat(() => loadStatuses().then(store.redraw), STATUS_PAUSE_MS);
