// Dialogs. One that holds something which would be lost closes only by its own buttons.

import { h } from '../common/dom.js';
import { button, notify } from '../common/widgets.js';

/**
 * For each open dialog, what is called when Esc or Back would close it. It returns false to stay open.
 * @type {Map<HTMLDialogElement, () => boolean>}
 */
const mayClose = new Map();

/** @type {WeakMap<HTMLDialogElement, () => boolean>} Whether leaving the console would lose something. */
const isAtStake = new WeakMap();

/**
 * @param {string} title
 * @param {Child} content
 * @param {{onDismiss?: () => boolean, holdsSomething?: () => boolean}} guard
 */
export function openDialog(title, content, { onDismiss = () => true, holdsSomething = () => false } = {}) {
	const dialog = h('dialog', { 'aria-label': title, closedby: 'none' }, h('h2', {}, title), content);
	mayClose.set(dialog, onDismiss);
	isAtStake.set(dialog, holdsSomething);
	dialog.oncancel = (event) => event.preventDefault();
	dialog.onclose = () => {
		mayClose.delete(dialog);
		dialog.remove();

		// The button that opened it may have gone with its row.
		if (document.activeElement === document.body) document.querySelector('h1')?.focus({ preventScroll: true });
	};

	// The outcome of the last form must not be taken for that of this one.
	document.getElementById('notice')?.togglePopover(false);
	document.body.append(dialog);
	dialog.showModal();
	return dialog;
}

export function hasDialog() {
	return [...mayClose.keys()].some((dialog) => dialog.open);
}

/** Closes the dialogs that allow it, and returns whether that was all of them. */
export function dismissDialogs() {
	for (const [dialog, onDismiss] of mayClose) {
		if (dialog.open && onDismiss()) dialog.close();
	}
	return !hasDialog();
}

// A browser lets a second Esc close a dialog whatever its "cancel" handler says, so the key itself is taken.
addEventListener('keydown', (event) => {
	if (event.key !== 'Escape' || !hasDialog()) return;
	event.preventDefault();
	if (!event.repeat) dismissDialogs();
});

addEventListener('beforeunload', (event) => {
	if ([...mayClose.keys()].some((dialog) => isAtStake.get(dialog)?.())) event.preventDefault();
});

/**
 * Opens a dialog that stays until it is closed.
 * @param {string} title
 * @param {Child} content
 * @param {Child[]} actions
 */
export function showDialog(title, content, ...actions) {
	const close = button('Close', () => dialog.close(), 'primary');
	const dialog = openDialog(title, [content, h('footer', {}, actions, close)]);
	close.focus({ preventScroll: true });
	dialog.scrollTop = 0;
	return dialog;
}

/**
 * Shows the only copy of something. It can be closed once that has been kept, or given up.
 * @param {string} title
 * @param {Child} content
 * @param {(onKept: () => void) => HTMLElement} makeKeeper makes the button that saves or copies it
 */
export function showOnlyCopy(title, content, makeKeeper) {
	const box = h('input', { type: 'checkbox', name: 'is_kept', onchange: () => { close.disabled = !box.checked; } });
	const close = button('Close', () => dialog.close());
	const keeper = makeKeeper(() => {
		box.checked = true;
		close.disabled = false;
	});
	close.disabled = true;
	keeper.classList.add('primary');
	const dialog = openDialog(title, [content,
		h('footer', {}, h('label', { class: 'aside' }, box, ' I have kept this, or do not need it'), keeper, close)], {
		onDismiss() {
			if (!box.checked) notify('This is the only copy. Keep it, or tick the box, before you close it.');
			return box.checked;
		},
		holdsSomething: () => !box.checked,
	});
	keeper.focus({ preventScroll: true });
	dialog.scrollTop = 0;
}
