// The controls of a form, and the values that they hold.

import { h, update } from '../common/dom.js';
import { sentence } from '../common/format.js';

const TYPING_PAUSE_MS = 400;

/**
 * A one-line input would drop the line breaks of a pasted text. So each text is in a box that grows.
 * @param {Field} field
 * @param {string} text
 */
function textBox({ name, kind, example: placeholder, isRequired: required }, text) {
	const box = h('textarea', { name, placeholder, required, spellcheck: 'false', autocomplete: 'off',
		class: kind !== 'lines' && 'line' }, text);
	const fit = () => {
		box.rows = Math.min(12, Math.max(kind === 'lines' ? 4 : 1, box.value.split('\n').length));
	};
	box.addEventListener('input', fit);
	box.onkeydown = (event) => {
		const submits = kind === 'lines' ? event.ctrlKey || event.metaKey : !event.shiftKey;
		if (event.key !== 'Enter' || event.isComposing || !submits) return;
		event.preventDefault();
		if (!event.repeat) box.form?.requestSubmit();
	};
	box.value = text;
	fit();
	return box;
}

/**
 * Makes a field's control, and a function that reads its value.
 * @param {Field} field
 * @returns {{element: HTMLElement, read: () => Value}} an empty control reads as null
 */
function controlFor(field) {
	const { name, kind, isRequired: required, choices = [] } = field;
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

	const input = kind === 'password'
		? h('input', { name, type: kind, placeholder: field.example, autocomplete: 'new-password' })
		: textBox(field, text);
	return {
		element: input,
		read() {
			const typed = input.value;
			if (typed === '') return null;
			if (kind === 'list') return typed.split(',').map((part) => part.trim());
			// A longer number is sent as text, so that it cannot be rounded.
			return kind === 'integer' && /^\s*-?\d{1,9}\s*$/.test(typed) ? Number(typed) : typed;
		},
	};
}

/** @param {Field} field */
function rowFor(field) {
	const { element, read } = controlFor(field);
	const label = h('span', {}, field.label, field.isRequired && h('i', { title: 'Required' }, ' *'));
	const echo = h('small', { class: 'echo', 'aria-live': 'polite' });
	const isWide = ['flag', 'choices', 'lines'].includes(field.kind ?? '');
	const row = h(field.kind === 'choices' ? 'div' : 'label',
		{ class: `field ${field.kind ?? ''} ${isWide ? 'wide' : ''}` },
		field.kind === 'flag' ? [element, label] : [label, element],
		[field.help, field.note].map((text) => text && h('small', {}, text)), field.explain && echo);
	return { field, element, read, row, echo, initial: JSON.stringify(read()) };
}

/** @param {Field[]} fields */
export function fieldSet(fields) {
	const rows = fields.map(rowFor);
	const [basic, advanced] = [false, true].map((wanted) =>
		rows.filter(({ field }) => Boolean(field.isAdvanced) === wanted).map(({ row }) => row));
	let explanations = 0;

	/** @param {(typeof rows)[number]} row */
	const isEdited = ({ read, initial }) => JSON.stringify(read()) !== initial;

	return {
		content: [
			basic.length > 0 && h('div', { class: 'fields' }, basic),
			advanced.length > 0 && h('details', {}, h('summary', {}, 'More options'), h('div', { class: 'fields' }, advanced)),
		],

		/** Whether closing the form would lose something that has been typed. */
		hasTyping: () => rows.some((row) => !row.field.choices && row.field.kind !== 'flag' && isEdited(row)),

		/** Hides the rows that do not apply, and returns the values of the others. */
		values() {
			/** @type {Options} */
			const all = Object.fromEntries(rows.map(({ field, read }) => [field.name, read()]));
			for (const each of rows) {
				const { field, row, element } = each;

				// What has been filled in stays in view and is sent, even if it no longer seems to matter.
				const isFilledIn = all[field.name] !== null && String(all[field.name]) !== String(field.usual ?? false);
				row.hidden = !(field.isShown?.(all) ?? true) || !(isFilledIn || isEdited(each) || (field.matters?.(all) ?? true));
				element.toggleAttribute('disabled', row.hidden);
			}
			return Object.fromEntries(rows.filter(({ row }) => !row.hidden).map(({ field }) => [field.name, all[field.name]]));
		},

		/**
		 * Says below some fields how the database reads them.
		 * @param {Options} values
		 */
		async explain(values) {
			const mine = ++explanations;

			// Half a value is an error, which the server would log.
			await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
			if (mine !== explanations) return;
			for (const { field, echo } of rows) {
				let text = '';
				try {
					if (field.explain && (values[field.name] ?? null) !== null) text = await field.explain(values);
				} catch (error) {
					text = sentence(`${error instanceof Error ? error.message : error}.`);
				}
				if (mine === explanations) update(echo, text);
			}
		},
	};
}
