// The whole topology as SQL.

import { startAct } from '../common/act.js';
import { h } from '../common/dom.js';
import { count } from '../common/format.js';
import { resource } from '../common/resource.js';
import { store } from '../common/store.js';
import { button, copyButton, download, empty, heading, needsUpdate } from '../common/widgets.js';
import { noticesView } from '../forms/form.js';

const MAX_SHOWN = 200000;

/** It is run as an act that is rolled back, since only an act brings back the warnings of what is left out. */
async function fetchDefinitions() {
	const { results: [rows], notices } = await startAct(
		{ calls: [{ function: 'definitions', arguments: {} }], expected: {}, is_rehearsal: true }).report;
	return { text: rows.map((row) => `${row.definitions}\n`).join(''), notices };
}

/** @returns {Page} */
export function exportPage() {
	const definitions = resource(fetchDefinitions, () => false);
	return {
		title: 'Export',
		leave: definitions.stop,
		async refresh(hasChanged) {
			if (store.state.is_updated) definitions.refresh(hasChanged);
		},
		render() {
			const text = definitions.value?.text ?? '';
			return [
				heading('Export', 'Every definition as SQL, with no message and no secret. It can be run again, and drops nothing.',
					text && [copyButton(text), button('Save', () => download(`${store.state.database}.sql`, text), 'primary')]),
				!store.state.is_updated ? needsUpdate() : definitions.render(({ notices }) => [
					noticesView(notices),
					text ? h('pre', { class: 'card whole', tabindex: 0 }, text.slice(0, MAX_SHOWN)) : empty('Nothing has been defined yet.'),
				], text.length > MAX_SHOWN && `These are the first ${count(MAX_SHOWN)} characters. Save and Copy give all.`),
			];
		},
	};
}
