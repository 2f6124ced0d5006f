// Dialogs, and forms that show their SQL before they run it.

import { post } from '../common/api.js';
import { h, update } from '../common/dom.js';
import { store } from '../common/store.js';
import { button, failure } from '../common/widgets.js';

const MAX_SHOWN_SQL = 5000;
let noticeTimer = 0;

/**
 * Shows a notice for a few seconds.
 * @param {string} text
 */
function notify(text) {
	const notice = /** @type {HTMLElement} */ (document.getElementById('notice'));
	notice.textContent = text;
	clearTimeout(noticeTimer);
	noticeTimer = setTimeout(() => notice.replaceChildren(), 4000);
}

/**
 * @param {string} title
 * @param {Child} content
 */
export function openDialog(title, content) {
	const dialog = h('dialog', { 'aria-label': title }, h('h2', {}, title), content);
	dialog.onclose = () => dialog.remove();
	document.body.append(dialog);
	dialog.showModal();
	return dialog;
}

/**
 * Makes a field's control, and a function that reads its value.
 * @param {Field} field
 * @returns {{element: HTMLElement, read: () => Value}} an empty control reads as null
 */
function controlFor(field) {
	const { name, kind, example: placeholder, isRequired: required, choices = [] } = field;
	const value = field.value ?? field.usual ?? null;
	const text = Array.isArray(value) ? value.join(', ') : String(value ?? '');

	if (kind === 'flag') {
		const box = h('input', { name, type: 'checkbox', checked: value === true });
		return { element: box, read: () => box.checked };
	}
	if (kind === 'choices') {
		const chosen = Array.isArray(value) ? value : [];
		const boxes = [...new Set([...choices, ...chosen])].map((choice) =>
			h('input', { name, type: 'checkbox', value: choice, checked: chosen.includes(choice) }));
		return {
			element: h('div', { class: 'choices', role: 'group', 'aria-label': field.label },
				boxes.map((box) => h('label', {}, box, box.value))),
			read() {
				const checked = boxes.filter((box) => box.checked).map((box) => box.value);
				return checked.length > 0 ? checked : null;
			},
		};
	}
	if (kind === 'choice') {
		const offered = new Set([...(field.usual && !field.isNullable ? [] : ['']), ...choices, text]);
		const select = h('select', { name, required }, [...offered].map((choice) =>
			h('option', { value: choice, selected: choice === text }, choice)));
		return { element: select, read: () => select.value || null };
	}

	const common = { name, placeholder, required, spellcheck: 'false', autocomplete: 'off' };
	const input = kind === 'lines'
		? h('textarea', { ...common, rows: 4 }, text)
		: h('input', { ...common, value: text, type: kind === 'password' ? kind : 'text' });
	return {
		element: input,
		read() {
			const typed = input.value;
			if (typed === '') return null;
			if (kind === 'list') return typed.split(',').map((part) => part.trim());
			// A longer number is sent as text, so that it cannot be rounded.
			return kind === 'integer' && /^-?\d{1,9}$/.test(typed) ? Number(typed) : typed;
		},
	};
}

/** @param {Field} field */
function rowFor(field) {
	const { element, read } = controlFor(field);
	const label = h('span', {}, field.label, field.isRequired && h('i', { title: 'Required' }, ' *'));
	const isWide = ['flag', 'choices', 'lines'].includes(field.kind ?? '');
	const row = h(field.kind === 'choices' ? 'div' : 'label',
		{ class: `field ${field.kind ?? ''} ${isWide ? 'wide' : ''}` },
		field.kind === 'flag' ? [element, label] : [label, element],
		[field.help, field.note].map((text) => text && h('small', {}, text)));
	return { field, element, read, row };
}

/**
 * Hides the rows that do not apply, and returns the values of the others.
 * @param {ReturnType<typeof rowFor>[]} rows
 */
function valuesOf(rows) {
	/** @type {Options} */
	const values = Object.fromEntries(rows.map(({ field, read }) => [field.name, read()]));
	for (const { field, row, element } of rows) {
		row.hidden = !(field.isShown?.(values) ?? true);
		element.toggleAttribute('disabled', row.hidden);
		if (row.hidden) delete values[field.name];
	}
	return values;
}

/**
 * Opens the form in a dialog, which previews its SQL after every change and runs it on submit.
 * @param {Form} form
 */
export function openForm(form) {
	const rows = form.fields.map(rowFor);
	const [basic, advanced] = [false, true].map((wanted) =>
		rows.filter(({ field }) => Boolean(field.isAdvanced) === wanted).map(({ row }) => row));
	const sql = h('pre', { class: 'sql', 'aria-label': 'SQL' });
	const trouble = h('div');
	const cancel = button('Cancel', () => dialog.close());
	const submit = h('button', { class: form.isDangerous ? 'primary danger' : 'primary' },
		form.verb ?? 'Create');
	const body = h('form', { oninput: preview, onsubmit: run },
		form.about && h('p', {}, form.about),
		h('div', { class: 'fields' }, basic),
		advanced.length > 0 && h('details', {},
			h('summary', {}, 'More options'), h('div', { class: 'fields' }, advanced)),
		h('h3', {}, 'SQL that will run'), sql, trouble, h('footer', {}, cancel, submit));
	const dialog = openDialog(form.title, body);
	let previews = 0;

	async function preview() {
		const mine = ++previews;
		let text;
		try {
			text = (await post('preview', form.calls(valuesOf(rows)))).join('\n') || '-- Nothing has changed.';
		} catch (error) {
			text = `-- ${error instanceof Error ? error.message : error}`;
		}
		if (mine !== previews) return;
		sql.textContent = text.length > MAX_SHOWN_SQL ? `${text.slice(0, MAX_SHOWN_SQL)}…` : text;
	}

	/** @param {Event} event */
	async function run(event) {
		event.preventDefault();
		submit.disabled = cancel.disabled = true;
		trouble.replaceChildren();
		try {
			const values = valuesOf(rows);
			const answer = await post('run', form.calls(values));
			const outcome = form.outcome?.(answer, values) ?? 'Done.';
			// The change is committed, so its outcome must be shown whatever else fails.
			await store.refresh().catch(reportError);
			dialog.close();
			if (typeof outcome === 'string') notify(outcome);
			else showOutcome(form.title, outcome);
		} catch (error) {
			if (!dialog.open) showOutcome(form.title, failure(error));
			update(trouble, failure(error));
			dialog.scrollTop = dialog.scrollHeight;
		}
		submit.disabled = cancel.disabled = false;
	}

	preview();
}

/**
 * Opens a dialog that stays until it is closed.
 * @param {string} title
 * @param {Child} content
 * @param {Child[]} actions
 */
export function showOutcome(title, content, ...actions) {
	const close = button('Close', () => dialog.close(), 'primary');
	const dialog = openDialog(title, [content, h('footer', {}, actions, close)]);
	close.focus({ preventScroll: true });
	return dialog;
}

/**
 * Opens a form that may first have to ask the server for its fields, or shows why that has failed.
 * @param {string} title for the failure
 * @param {() => Form | Promise<Form>} make
 */
export async function makeAndOpenForm(title, make) {
	// A second click during the wait must not open a second dialog.
	const isFree = () => !document.querySelector('dialog[open]');
	try {
		const form = await make();
		if (isFree()) openForm(form);
	} catch (error) {
		if (isFree()) showOutcome(title, failure(error));
	}
}

/**
 * A button that opens a form, which is made when the button is pressed.
 * @param {string} label
 * @param {() => Form | Promise<Form>} make
 * @param {'primary' | 'danger' | ''} style
 */
export function formButton(label, make, style = '') {
	return button(label, () => makeAndOpenForm(label, make), style);
}
