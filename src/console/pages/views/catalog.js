// The pages and forms of message types and QTMs.

import { h } from '../common/dom.js';
import { plural, time } from '../common/format.js';
import { here, store } from '../common/store.js';
import { badge, heading, queueLink, section, table } from '../common/widgets.js';
import { formButton } from '../forms/dialog.js';
import { callForm, dropForm, nameField } from '../forms/forms.js';
import { changeForm, createForm } from '../forms/option-forms.js';

const MAX_LISTED_QUEUES = 8;

export function createType() {
	const columns = { isLong: true, example: 'product text not null,\nprice numeric(8,2)' };
	return createForm('message_type', nameField('takeorder'), { columns }, {
		title: 'New message type',
		about: 'Each message of this type is checked against its columns when it is enqueued.',
	});
}

/** @param {string} message_type */
function addColumn(message_type) {
	return callForm('add_message_column', { message_type }, {
		title: `Add a column to ${message_type}`,
		about: 'Messages that are waiting stay readable, with NULL in the new column.',
		verb: 'Add',
		fields: [{ name: 'definition', label: 'Column', isRequired: true, example: 'note text' }],
	});
}

/** @param {MessageType} type */
function fieldsView(type) {
	if (type.name === 'json') return 'Built in: any JSON value';
	return type.fields.map((field) => h('div', {},
		h('code', {}, field.name), ' ', h('small', {}, field.type, field.is_required && ' not null')));
}

/** @param {MessageType} type */
function queuesView(type) {
	const queues = store.state.queues.filter((queue) => queue.message_types.includes(type.name));
	return [
		queues.slice(0, MAX_LISTED_QUEUES).map(({ address }, place) => [place > 0 && ', ', queueLink(address)]),
		queues.length > MAX_LISTED_QUEUES && ` and ${queues.length - MAX_LISTED_QUEUES} more`,
	];
}

/** @returns {Page} */
export function typesPage() {
	return {
		title: 'Message types',
		render: () => [
			heading('Message types', 'The fields that a message must have.',
				formButton('New type', createType, 'primary')),
			table(store.state.types, (type) => type.name, [
				['Name', (type) => type.name, 'name'],
				['Columns', fieldsView, 'tight'],
				['Queues', queuesView],
				['', ({ name }) => name !== 'json' && [
					formButton('Add column', () => addColumn(name)),
					formButton('Drop', () => dropForm('drop_message_type', { name }, `type ${name}`,
						'Even if queues take this type.'), 'danger'),
				], 'controls'],
			], ''),
		],
	};
}

/** @type {Looks} */
const QTM_LOOKS = {
	instances: { isBasic: true },
	tokens: { isBasic: true, note: 'Transfers and publishers need exactly 1.' },
};

function createQtm() {
	const name = nameField('night', store.state.is_catalog ? 'For another data source: boston:night.' : undefined);
	return createForm('qtm', name, QTM_LOOKS, { title: 'New QTM' });
}

/** @param {Qtm} qtm */
function qtmActions({ name, is_stopped }) {
	const verb = is_stopped ? 'Start' : 'Stop';
	const about = is_stopped ? 'Its services go on from where they stopped.' : 'Its services wait until it is started.';
	return [
		formButton(verb, () => callForm(`${verb.toLowerCase()}_qtm`, { name }, { title: `${verb} ${name}`, verb, about })),
		formButton('Change', () => changeForm('qtm', name, QTM_LOOKS)),
		name !== 'default' && formButton('Drop', () => dropForm('drop_qtm', { name }, `QTM ${name}`,
			'Even if it has services.'), 'danger'),
	];
}

/** @param {Qtm} qtm */
function serviceCount({ name }) {
	return store.state.services.filter(({ qtm, data_source }) =>
		(data_source === here().name ? qtm : `${data_source}:${qtm}`) === name).length;
}

/** @param {Qtm} qtm */
function processesView(qtm) {
	if (!qtm.implemented) return badge('defined');
	if (qtm.processes.length === 0) return h('small', {}, 'In another database');
	if (!qtm.is_stopped && serviceCount(qtm) === 0) return [badge('idle'), ' ', h('small', {}, 'It has no services.')];
	return qtm.processes.map(({ instance, state, pid }) => h('div', { class: 'process' },
		badge(state), ' ', h('small', {}, `instance ${instance}`, pid && `, pid ${pid}`)));
}

/** @returns {Page} */
export function qtmsPage() {
	return {
		title: 'QTMs',
		render: () => [
			heading('QTMs', 'Queue transfer managers are the server processes that run services.',
				formButton('New QTM', createQtm, 'primary')),
			table(store.state.qtms, (qtm) => qtm.name, [
				['Name', (qtm) => qtm.name, 'name'],
				['Instances', processesView],
				['Runs', (qtm) => plural(serviceCount(qtm), 'service')],
				['Tokens', (qtm) => qtm.tokens, 'number'],
				['', qtmActions, 'controls'],
			], ''),
			store.state.tokens.length > 0 && section('Tokens held by applications',
				table(store.state.tokens, (token) => `${token.token_group} ${token.fence}`, [
					['Group', (token) => token.token_group, 'name'],
					['Instance', (token) => token.instance],
					['Since', (token) => time(token.since)],
					['Pid', (token) => token.pid, 'number'],
					['Fencing number', (token) => token.fence, 'number'],
				], '')),
		],
	};
}
