// The parts that pages are made of.

import { plainAdvice } from './advice.js';
import { Failure, LOCK_NOT_AVAILABLE } from './api.js';
import { h } from './dom.js';
import { count, intervals, optionLabel, roughly, sentence } from './format.js';
import { serviceKey, shortAddress, store } from './store.js';
import { time } from './time.js';

/** @type {Record<string, string>} The CSS class that colours each state's badge. */
const TONES = Object.fromEntries(Object.entries({
	good: ['running', 'primary', 'up', 'ready', 'connected', 'enabled', 'done', 'active'],
	busy: ['leased', 'taken', 'standby', 'scheduled', 'delayed'],
	warning: ['retrying', 'held', 'waiting', 'warning', 'expired', 'spent', 'interrupted'],
	error: ['blocked', 'missing', 'unreachable', 'denied', 'error', 'failing', 'failed', 'dead'],
}).flatMap(([tone, states]) => states.map((state) => [state, tone])));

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
	return h('button', { type: 'button', class: style, onclick, 'data-key': label }, label);
}

/**
 * @param {string} text
 * @param {() => void} [onCopied]
 */
export function copyButton(text, onCopied) {
	return button('Copy', () => navigator.clipboard.writeText(text).then(() => {
		notify('Copied.');
		onCopied?.();
	}, () => notify('The browser did not allow copying. Select the text instead.')));
}

let noticeTimer = 0;

/**
 * Shows a notice for a few seconds, also above a dialog.
 * @param {string} text
 */
export function notify(text) {
	const notice = /** @type {HTMLElement} */ (document.getElementById('notice'));
	notice.textContent = text;
	notice.togglePopover(false);
	notice.togglePopover(true);
	clearTimeout(noticeTimer);
	noticeTimer = setTimeout(() => notice.togglePopover(false), 4000 + 50 * text.length);
}

/**
 * @param {Child} title
 * @param {Child} about
 * @param {Child[]} actions
 */
export function heading(title, about, ...actions) {
	return h('div', { class: 'heading', 'data-key': 'heading' },
		h('div', {}, h('h1', { tabindex: -1 }, title), h('p', {}, about)), h('div', { class: 'actions' }, actions));
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child[]} actions
 */
export function section(title, content, ...actions) {
	return h('section', { 'data-key': title },
		h('div', { class: 'heading', 'data-key': 'heading' }, h('h2', {}, title), h('div', { class: 'actions' }, actions)),
		content);
}

/** @param {Child[]} content */
export function empty(...content) {
	return h('div', { class: 'card empty' }, content);
}

/**
 * @param {([label: string, value: Child, tone?: string | false] | false)[]} figures
 * @param {boolean} isStale
 */
export function tiles(figures, isStale = false) {
	return h('dl', { class: `tiles ${isStale ? 'stale' : ''}`, 'data-key': 'tiles' }, figures.map((figure) => figure &&
		h('div', { class: 'card' }, h('dt', {}, figure[0]), h('dd', { class: figure[2] && `tone ${figure[2]}` }, figure[1]))));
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
 * Writes an option's value for a person, or returns null if it has none.
 * @param {string} kind
 * @param {string} name
 * @param {Value | undefined} value
 */
export function optionText(kind, name, value) {
	if (value === null || value === undefined) return null;
	if (typeof value === 'boolean') return value ? 'yes' : 'no';
	const type = store.optionTypes.get(`${kind} ${name}`) ?? (name === 'starts_at' ? 'timestamptz' : 'interval');
	const text = Array.isArray(value) ? value.join(', ') : String(value);
	if (name.endsWith('_ms')) return intervals(`PT${Number(value) / 1000}S`);
	if (type === 'timestamptz') return time(text);
	return type.startsWith('interval') || name === 'cron' ? intervals(text) : text;
}

/**
 * @param {string} kind
 * @param {Record<string, Value | undefined>} options
 * @returns {[string, Child][]}
 */
export function optionFacts(kind, options) {
	return Object.entries(options).map(([name, value]) =>
		[optionLabel(name.replace(/_ms$/, '')), value !== false && optionText(kind, name, value)]);
}

/**
 * @param {string} tone
 * @param {string} title
 * @param {Child[]} lines
 */
export function alert(tone, title, ...lines) {
	return h('div', { class: `alert ${tone}` }, h('strong', {}, title), lines.map((line) => line && h('p', {}, line)));
}

/**
 * Shows what the database has said, be it an error or a notice.
 * @param {string} tone
 * @param {{message: string, detail?: string | null, hint?: string | null}} said
 */
export function remark(tone, { message, detail, hint }) {
	return alert(tone, sentence(message.replace('the next dbqueue.implement()', 'the next Implement')),
		detail, hint && plainAdvice(hint));
}

/** @param {unknown} error */
export function failure(error) {
	if (error instanceof Failure && error.code === LOCK_NOT_AVAILABLE) {
		return alert('error', 'Another transaction has held a lock for too long.', 'Try again when it has ended.');
	}
	return remark('error', error instanceof Error ? error : { message: String(error) });
}

/**
 * Shows a count of the queue's messages, and marks it if it is an estimate.
 * @param {Pick<Queue, 'estimated'>} queue
 * @param {number | null | undefined} figure
 */
export function depth(queue, figure) {
	return queue.estimated && figure
		? h('span', { title: 'Estimated from a sample' }, `≈\u202f${count(roughly(figure))}`)
		: count(figure);
}

/**
 * @param {string} address
 * @param {string[]} rest the tab, and its argument
 */
export function queueHref(address, ...rest) {
	return `#/queue/${[address, ...rest].map(encodeURIComponent).join('/')}`;
}

/** @param {Service} service */
export function serviceHref(service) {
	return `#/service/${encodeURIComponent(serviceKey(service))}`;
}

/** @param {string} name with its data source, if that is another one */
export function captureHref(name) {
	return `#/capture/${encodeURIComponent(name)}`;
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
 * A row of boxes and a button. `onSearch` is given those that are filled in.
 * @param {[name: string, label: string, choices?: string[]][]} boxes
 * @param {(filter: Record<string, string>) => void} onSearch
 * @param {string} verb
 */
export function searchForm(boxes, onSearch, verb = 'Search') {
	const form = h('form', { class: 'search', role: 'search' });
	const controls = boxes.map(([name, label, choices]) => choices
		? h('select', { name, 'aria-label': label, onchange: () => form.requestSubmit() },
			h('option', { value: '' }, label), choices.map((choice) => h('option', {}, choice)))
		: h('input', { name, type: 'search', placeholder: label, 'aria-label': label }));
	form.append(...controls, h('button', {}, verb));
	form.onsubmit = (event) => {
		event.preventDefault();
		onSearch(Object.fromEntries(controls.filter(({ value }) => value.trim()).map(({ name, value }) => [name, value])));
	};
	return form;
}

/**
 * Has the browser save the text as a file.
 * @param {string} name
 * @param {string} text
 */
export function download(name, text) {
	const href = URL.createObjectURL(new Blob([text], { type: 'application/octet-stream' }));
	h('a', { href, download: name }).click();
	setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export function needsUpdate() {
	return empty('This needs a newer version of the extension than the database has. Run ',
		h('code', {}, 'ALTER EXTENSION dbqueue UPDATE'), '.');
}
