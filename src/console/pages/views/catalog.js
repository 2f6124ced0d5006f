// The pages and forms of message types, QTMs and token groups.

import { h } from '../common/dom.js';
import { count, plural } from '../common/format.js';
import { areSitesStale, siteNamed } from '../common/sites.js';
import { nameAt, store } from '../common/store.js';
import { table } from '../common/table.js';
import { time } from '../common/time.js';
import { badge, heading, queueLink, section } from '../common/widgets.js';
import { stopOrStartQtm } from '../forms/control-forms.js';
import { formButton } from '../forms/form.js';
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
	const key = `message_type ${message_type}`;
	return callForm('add_message_column', { message_type }, {
		title: `Add a column to ${message_type}`,
		about: 'Messages that are waiting stay readable, with NULL in the new column.',
		verb: 'Add',
		fields: [{ name: 'definition', label: 'Column', isRequired: true, example: 'note text' }],
		subjects: { [key]: ['id', 'options'] },
		outcome: ({ changes }) => `Type ${message_type} now has the columns ${changes[key].after?.options.columns}.`,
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
		queues.length > MAX_LISTED_QUEUES && ` and ${count(queues.length - MAX_LISTED_QUEUES)} more`,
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
				['Queues', queuesView, 'wraps'],
				['', ({ name }) => name !== 'json' && [
					formButton('Add column', () => addColumn(name)),
					formButton('Drop', () => dropForm('drop_message_type', { name }, `message_type ${name}`,
						{ force: 'Even if queues take this type. Tick this to see what would go.', reachesQueues: true }), 'danger'),
				], 'controls'],
			], ''),
		],
	};
}

/** @type {Looks} */
const QTM_LOOKS = {
	instances: { isBasic: true },
	tokens: { isBasic: true, note: 'Transfers, publishers and subscriptions need exactly 1.' },
};

function createQtm() {
	const name = nameField('night', store.state.is_catalog ? 'For another data source: boston:night.' : undefined);
	return createForm('qtm', name, QTM_LOOKS, { title: 'New QTM' });
}

/**
 * The instances of a QTM, as this database or its own data source reports them.
 * @param {Qtm} qtm
 */
function processesOf({ name, processes }) {
	const [site, bare] = name.split(':');
	return bare ? siteNamed(site)?.qtms.get(bare) ?? [] : processes;
}

/** @param {Qtm} qtm */
function serviceCount({ name }) {
	return store.state.services.filter(({ qtm, data_source }) => qtm && nameAt(data_source, qtm) === name).length;
}

/** @param {Qtm} qtm */
function qtmActions(qtm) {
	const { name, is_stopped } = qtm;

	// At another data source, it may also have been stopped without the catalog.
	const processes = processesOf(qtm);
	const seemsStopped = name.includes(':') && qtm.implemented && serviceCount(qtm) > 0 &&
		processes.length > 0 && processes.every(({ state }) => state === 'stopped');
	return [
		is_stopped || seemsStopped ? formButton('Start', () => stopOrStartQtm('start', name)) : formButton('Stop', () => stopOrStartQtm('stop', name)),
		!qtm.is_implied && formButton('Change', () => changeForm('qtm', name, QTM_LOOKS)),
		!/(^|:)default$/.test(name) && formButton('Drop', () => dropForm('drop_qtm', { name }, `qtm ${name}`,
			{ force: 'Even if it has services. Tick this to see what would go.' }), 'danger'),
	];
}

/** @param {Qtm} qtm */
function processesView(qtm) {
	const processes = processesOf(qtm);
	const pending = !qtm.implemented && h('div', { class: 'process' }, badge('defined'));
	if (processes.length === 0) return pending || badge(qtm.is_stopped ? 'stopped' : 'unknown');
	if (!qtm.is_stopped && serviceCount(qtm) === 0 && processes.every(({ state }) => state === 'stopped')) {
		return [badge('idle'), ' ', h('small', {}, 'It has no services.'), pending];
	}
	return [processes.map(({ instance, state, pid }) => h('div', { class: 'process' },
		badge(state), ' ', h('small', {}, `instance ${instance}`, pid && `, pid ${pid}`))), pending];
}

/**
 * Each data source has a QTM "default", but the catalog knows it only once it has been changed.
 * @returns {Qtm[]}
 */
function allQtms() {
	const implied = store.state.data_sources.filter(({ name }) => siteNamed(name)).map(({ name }) => `${name}:default`)
		.filter((name) => !store.state.qtms.some((qtm) => qtm.name === name));
	return [...store.state.qtms, ...implied.map((name) =>
		({ name, instances: 1, tokens: 1, is_stopped: false, implemented: true, processes: [], is_implied: true }))];
}

function createTokenGroup() {
	return createForm('token_group', nameField('leader'), { tokens: { isBasic: true } }, {
		title: 'New token group',
		about: 'Lets only so many instances of an application be active at once.',
	});
}

function tokenSections() {
	const { token_groups, tokens } = store.state;
	return [
		section('Token groups', table(token_groups, (group) => group.name, [
			['Name', (group) => group.name, 'name'],
			['Held', (group) => `${group.held} of ${group.tokens}`, 'number'],
			['', ({ name }) => [
				formButton('Change', () => changeForm('token_group', name)),
				formButton('Drop', () => dropForm('drop_token_group', { name }, `token_group ${name}`,
					{ force: 'Even while a token is held.' }), 'danger'),
			], 'controls'],
		], 'There are none. A token group elects the active instances of an application.'), formButton('New token group', createTokenGroup)),
		tokens.length > 0 && section('Tokens held by applications', table(tokens, (token) => `${token.token_group} ${token.exact_fence}`, [
			['Group', (token) => token.token_group, 'name'],
			['Instance', (token) => token.instance, 'wraps'],
			['Since', (token) => time(token.since), 'tight'],
			['Pid', (token) => token.pid, 'number'],
			['Fencing number', (token) => token.exact_fence, 'number'],
		], '')),
	];
}

/** @returns {Page} */
export function qtmsPage() {
	return {
		title: 'QTMs',
		render: () => [
			heading('QTMs', 'Queue transfer managers are the server processes that run services.',
				formButton('New QTM', createQtm, 'primary')),
			table(allQtms(), (qtm) => qtm.name, [
				['Name', (qtm) => qtm.name, 'name'],
				['Instances', processesView],
				['Runs', (qtm) => plural(serviceCount(qtm), 'service'), 'tight'],
				['Tokens', (qtm) => qtm.tokens, 'number'],
				['', qtmActions, 'controls'],
			], '', { styleOf: (qtm) => qtm.name.includes(':') && areSitesStale() && 'stale' }),
			tokenSections(),
		],
	};
}
