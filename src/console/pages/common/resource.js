// A list that a page fetches beside the state, and how it shows that it is old.

import { h } from './dom.js';
import { store } from './store.js';
import { time } from './time.js';
import { badge, button, empty, failure } from './widgets.js';

const FRESH_MS = 6000;
// Before a list refreshes itself, it rests this many times as long as the last load took.
const REST_FACTOR = 5;

/** A row must not move while it is about to be pressed. */
function isInUse() {
	return document.querySelector('.list tbody:is(:hover, :has(:focus-visible, :checked))') !== null;
}

/**
 * @template T
 * @param {(show: (part: T) => void, isWanted: () => boolean) => Promise<T>} fetch may show what it has so far
 * @param {() => boolean} isLive whether it is cheap enough to be fetched again and again
 */
export function resource(fetch, isLive = () => true) {
	/** @type {unknown} */
	let error = null;
	/** Counts the loads, so that one which has been superseded can tell and stop. */
	let loads = 0;
	let loadedAt = 0;
	let restsUntil = 0;

	const list = {
		/** @type {T | undefined} */
		value: undefined,
		isLoading: false,

		async load() {
			const mine = ++loads;
			const start = Date.now();
			/** @param {T} value */
			const keep = (value) => {
				[list.value, error, loadedAt] = [value, null, Date.now()];
			};
			list.isLoading = true;
			try {
				const value = await fetch((part) => {
					if (mine === loads) keep(part);
					store.redraw();
				}, () => mine === loads);
				if (mine === loads) keep(value);
			} catch (caught) {
				if (mine === loads) error = caught;
			}
			if (mine !== loads) return;
			list.isLoading = false;
			restsUntil = error ? 0 : Date.now() + REST_FACTOR * (Date.now() - start);
			store.redraw();
		},

		/** Loads the answer to another question, so that the old answer must not be shown meanwhile. */
		restart() {
			[list.value, error] = [undefined, null];
			list.load();
			store.redraw();
		},

		stop() {
			loads += 1;
			list.isLoading = false;
		},

		/** @param {boolean} hasChanged whether a form has just changed something */
		refresh(hasChanged) {
			if (hasChanged || loads === 0 || (!list.isLoading && isLive() && !isInUse() && Date.now() > restsUntil)) list.load();
		},

		/**
		 * @param {(value: T) => Child} draw
		 * @param {Child} [note] for the line below
		 * @param {Child[]} actions
		 */
		render(draw, note, ...actions) {
			const isOld = list.value !== undefined && (Boolean(error) || Date.now() - loadedAt > FRESH_MS);
			return h('div', { class: 'list', 'data-key': 'list' },
				Boolean(error) && !store.outage && failure(error),
				h('div', { class: isOld && 'old', 'data-key': 'rows' },
					list.value === undefined ? !error && empty('Loading…') : draw(list.value)),
				h('div', { class: 'heading pager', 'data-key': 'pager' },
					h('p', {}, isOld ? [badge('not live', 'warning'), ` As of ${time(loadedAt / 1000)}. `] : '', note),
					h('div', { class: 'actions' }, (isOld || !isLive()) && button('Refresh', list.load), actions)));
		},
	};
	return list;
}
