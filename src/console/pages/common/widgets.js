// The parts that pages are made of.

import { Failure } from './api.js';
import { h } from './dom.js';
import { count, optionLabel, sentence } from './format.js';
import { serviceKey, shortAddress, store } from './store.js';

/** @type {Record<string, string>} The CSS class that colours each state's badge. */
const TONES = {
	running: 'good', primary: 'good', up: 'good', ready: 'good', connected: 'good',
	leased: 'busy', taken: 'busy', standby: 'busy', scheduled: 'busy', delayed: 'busy',
	retrying: 'warning', held: 'warning', waiting: 'warning', warning: 'warning', expired: 'warning', spent: 'warning',
	blocked: 'error', missing: 'error', unreachable: 'error', error: 'error',
};

/**
 * @param {string} state
 * @param {string} [tone]
 */
export function badge(state, tone = TONES[state] ?? '') {
	return h('span', { class: `badge ${tone}` }, state === 'defined' ? 'not implemented' : state);
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {'primary' | 'danger' | ''} style
 */
export function button(label, onclick, style = '') {
	return h('button', { type: 'button', class: style, onclick }, label);
}

/**
 * @param {Child} title
 * @param {Child} about
 * @param {Child[]} actions
 */
export function heading(title, about, ...actions) {
	return h('div', { class: 'heading' },
		h('div', {}, h('h1', {}, title), h('p', {}, about)), h('div', { class: 'actions' }, actions));
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child[]} actions
 */
export function section(title, content, ...actions) {
	return h('section', { 'data-key': title },
		h('div', { class: 'heading' }, h('h2', {}, title), h('div', { class: 'actions' }, actions)),
		content);
}

/** @param {Child[]} content */
export function empty(...content) {
	return h('div', { class: 'card empty' }, content);
}

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => string} key
 * @param {[title: string, cell: (row: T) => Child, style?: string][]} columns
 * @param {string} whenEmpty
 */
export function table(rows, key, columns, whenEmpty) {
	if (rows.length === 0) return empty(whenEmpty);
	return h('div', { class: 'card scrolls' }, h('table', {},
		h('thead', {}, h('tr', {}, columns.map(([title, , style]) => h('th', { class: style }, title)))),
		h('tbody', {}, rows.map((row) => h('tr', { 'data-key': key(row) },
			columns.map(([, cell, style]) => h('td', { class: style }, cell(row))))))));
}

/** @param {[label: string, value: Child][]} figures */
export function tiles(figures) {
	return h('dl', { class: 'tiles' }, figures.map(([label, value]) =>
		h('div', { class: 'card' }, h('dt', {}, label), h('dd', {}, value))));
}

/**
 * A list of labelled values. It leaves out those that are empty.
 * @param {[label: string, value: Child][]} pairs
 */
export function facts(pairs) {
	return h('dl', { class: 'facts' }, pairs.filter(([, value]) => value || value === 0)
		.map(([label, value]) => h('div', {}, h('dt', {}, label), h('dd', {}, value))));
}

/**
 * @param {Options} options
 * @returns {[string, Child][]}
 */
export function optionFacts(options) {
	return Object.entries(options).map(([name, value]) => [
		optionLabel(name),
		Array.isArray(value) ? value.join(', ') : value === true ? 'yes' : value,
	]);
}

/** @param {unknown} error */
export function failure(error) {
	const more = error instanceof Failure ? [error.detail, error.hint] : [];
	return h('div', { class: 'alert error', role: 'alert' },
		h('strong', {}, sentence(error instanceof Error ? error.message : String(error))),
		more.map((text) => text && h('p', {}, text)));
}

/** @param {Problem[]} problems */
export function alerts(problems) {
	return h('div', {}, problems.map(({ severity, problem, remedy }) =>
		h('div', { class: `alert ${severity}` },
			h('strong', {}, sentence(problem)), remedy && h('p', {}, remedy))));
}

/**
 * Shows a count of the queue's messages, and marks it if it is an estimate.
 * @param {Queue} queue
 * @param {number | null} figure
 */
export function depth(queue, figure) {
	return queue.estimated && figure
		? h('span', { title: 'Estimated from a sample' }, `≈\u202f${count(figure)}`)
		: count(figure);
}

/** @param {string} address */
export function queueHref(address) {
	return `#/queue/${encodeURIComponent(address)}`;
}

/** @param {Service} service */
export function serviceHref(service) {
	return `#/service/${encodeURIComponent(serviceKey(service))}`;
}

/** @param {string} address */
export function queueLink(address) {
	const name = shortAddress(address);
	return store.queues.has(address) ? h('a', { href: queueHref(address) }, name) : name;
}

/**
 * @param {string} label
 * @param {(text: string) => void} onChange is given the text in lower case
 */
export function filterBox(label, onChange) {
	const box = h('input', { type: 'search', class: 'filter', placeholder: label, 'aria-label': label });
	box.oninput = () => {
		onChange(box.value.trim().toLowerCase());
		store.redraw();
	};
	return box;
}

/**
 * Has the browser save the text as a file.
 * @param {string} name
 * @param {string} text
 */
export function download(name, text) {
	const href = URL.createObjectURL(new Blob([text], { type: 'application/json' }));
	h('a', { href, download: name }).click();
	setTimeout(() => URL.revokeObjectURL(href), 60000);
}
