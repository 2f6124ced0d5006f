// Who has done what, and when a service has got into or out of trouble.

import { get } from '../common/api.js';
import { h, keep } from '../common/dom.js';
import { count, intervals, words } from '../common/format.js';
import { resource } from '../common/resource.js';
import { patternFor } from '../common/search.js';
import { store } from '../common/store.js';
import { table } from '../common/table.js';
import { time } from '../common/time.js';
import { badge, button, heading, needsUpdate, searchForm } from '../common/widgets.js';
import { entityLink } from './health.js';

// The query gives no more.
const MAX_EVENTS = 10000;

/** @param {string} action */
function toneOf(action) {
	if (/drop|purge|skip|discard|blocked|fail/.test(action)) return 'error';
	if (/pause|stop|rewind|retry|trouble/.test(action)) return 'warning';
	return /create|resume|start|recover/.test(action) ? 'good' : '';
}

/**
 * @param {string | undefined} entity as the view names it; without one, the events of all
 * @param {number} step how many are shown at first
 */
function events(entity, step) {
	let [text, wanted] = ['', step];
	const list = resource(() => /** @type {Promise<EventRow[]>} */ (
		get('events', { entity, text: patternFor(text), count: String(wanted + 1) })), () => wanted <= step);
	const more = () => {
		wanted = Math.min(MAX_EVENTS, 4 * wanted);
		list.load();
	};
	return {
		refresh: list.refresh,
		stop: list.stop,

		/** @param {string} typed */
		search(typed) {
			[text, wanted] = [typed, step];
			list.restart();
		},
		render: () => list.render((rows) => table(rows.slice(0, wanted), (row) => `${row.at} ${row.entity} ${row.action}`, [
			['When', (row) => time(row.at), 'tight'],
			['Who', (row) => [row.login ?? h('small', {}, 'dbqueue'), row.role && h('small', {}, ` as ${row.role}`)], 'tight'],
			['Action', (row) => badge(words(row.action), toneOf(row.action))],
			!entity && ['On', (row) => entityLink({ entity: row.entity }), 'where'],
			['Detail', (row) => row.detail && intervals(row.detail), 'prose'],
		], text ? 'No event matches.' : 'There are no events.', { isWhole: true }),
		list.value?.length === MAX_EVENTS && `These are the latest ${count(MAX_EVENTS)}. Search for earlier ones.`,
		Number(list.value?.length) > wanted && button('Show more', more)),
	};
}

/**
 * The events of one entity.
 * @param {string} kind
 * @param {string} name
 */
export function eventList(kind, name) {
	return events(`${kind} ${name}`, 10);
}

/** @returns {Page} */
export function eventsPage() {
	const list = events(undefined, 50);
	const search = searchForm([['text', 'Text in the role, action, entity or detail']], ({ text = '' }) => list.search(text));
	return {
		title: 'Events',
		leave: list.stop,
		async refresh(hasChanged) {
			if (store.state.is_updated) list.refresh(hasChanged);
		},
		render: () => [
			heading('Events', 'Who has done what in this database, and when a service has got into or out of trouble.'),
			store.state.is_updated ? [keep(search), list.render()] : needsUpdate(),
		],
	};
}
