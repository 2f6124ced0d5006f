// Tables. A long one shows its first rows, and can be sorted by those columns that say how.

import { h } from './dom.js';
import { count } from './format.js';
import { byName, store } from './store.js';
import { button, empty } from './widgets.js';

const ROWS_AT_A_TIME = 100;

/** @type {Map<string, {limit: number, column?: number, direction: number}>} By the titles of each table's columns. */
const arrangements = new Map();

export function forgetArrangements() {
	arrangements.clear();
}

/**
 * @param {string | number | null | undefined} a
 * @param {string | number | null | undefined} b
 */
function compare(a, b) {
	return typeof a === 'string' && typeof b === 'string' ? byName(a, b) : Number(a ?? -1) - Number(b ?? -1);
}

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => string} key
 * @param {(Column<T> | false)[]} wanted
 * @param {Child} whenEmpty
 * @param {{styleOf?: (row: T) => string | false, isWhole?: boolean}} options a whole table shows every row at once
 */
export function table(rows, key, wanted, whenEmpty, { styleOf, isWhole } = {}) {
	if (rows.length === 0) return empty(whenEmpty);
	const columns = wanted.filter((column) => column !== false);
	const name = columns.map(([title]) => typeof title === 'string' && title).join();
	const { limit, column, direction } = arrangements.get(name) ?? { limit: ROWS_AT_A_TIME, direction: 1 };
	const valueOf = column === undefined ? undefined : columns[column][3];
	const sorted = valueOf ? rows.map((row) => ({ row, value: valueOf(row) }))
		.sort((a, b) => direction * compare(a.value, b.value)).map(({ row }) => row) : rows;

	/** @param {{limit?: number, column?: number, direction?: number}} change */
	const arrange = (change) => {
		arrangements.set(name, { limit, column, direction, ...change });
		store.redraw();
	};
	const titles = columns.map(([title, , style, sortsBy], place) => {
		// Of figures, the largest are of most interest.
		const next = place === column ? -direction : style === 'number' ? -1 : 1;
		return h('th', { class: style, 'aria-sort': place === column && (direction > 0 ? 'ascending' : 'descending') },
			sortsBy ? h('button', { type: 'button', onclick: () => arrange({ column: place, direction: next }) }, title) : title);
	});
	return h('div', { class: 'card scrolls', 'data-key': name },
		h('table', {}, h('thead', {}, h('tr', {}, titles)), h('tbody', {}, (isWhole ? sorted : sorted.slice(0, limit)).map((row) =>
			h('tr', { 'data-key': key(row), class: styleOf?.(row) },
				columns.map(([title, cell, style]) => h('td', { class: style, 'data-title': typeof title === 'string' && title }, cell(row))))))),
		!isWhole && rows.length > limit && h('div', { class: 'more' }, `The first ${count(limit)} of ${count(rows.length)}`,
			button('Show more', () => arrange({ limit: limit + 2 * ROWS_AT_A_TIME }))));
}
