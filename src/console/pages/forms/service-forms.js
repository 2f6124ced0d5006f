// Forms for services, captures and listeners.

import { h } from '../common/dom.js';
import { words } from '../common/format.js';
import { callForm, changeForm, created, dropForm, nameField } from './forms.js';
import { queueChoices, typesField } from './queue-forms.js';
import { isHere, store } from '../common/store.js';

/**
 * @param {string} name
 * @param {string} label
 * @param {(queue: Queue) => boolean} isWanted
 * @param {string} [help]
 * @returns {Field}
 */
function queueField(name, label, isWanted, help) {
	return { name, label, kind: 'choice', choices: queueChoices(isWanted), isRequired: true, help };
}

/** @returns {Field} */
function qtmField() {
	const choices = store.state.qtms.map((qtm) => qtm.name);
	return { name: 'qtm', label: 'QTM', kind: 'choice', choices, usual: 'default' };
}

/** @param {Field[]} fields */
function advanced(fields) {
	return fields.map((field) => ({ ...field, isAdvanced: true }));
}

/** @returns {Field[]} */
function readerFields() {
	return [
		{ name: 'subject', label: 'Only subjects like', example: 'orders.*.>' },
		{ name: 'retention', label: 'Retention', usual: '0', help: 'How long the source keeps what was sent.' },
		typesField('With none chosen, all are sent.'),
	];
}

/** @type {Field} */
const URL_FIELD = { name: 'url', label: 'Listen on', isRequired: true, example: 'tcp://127.0.0.1:7000' };
/** @type {Field} */
const TABLE_FIELD = { name: 'source_table', label: 'Table', isRequired: true, example: 'public.orders' };

/** @param {Options} values */
const marksRows = (values) => values.strategy !== 'delete';

/** @param {string} role */
function localQueueField(role) {
	return queueField('queue', 'Queue', (queue) => isHere(queue) && queue.role === role, `A ${role} queue.`);
}

/** @type {Record<string, {about: string, fields: () => Field[]}>} */
export const KINDS = {
	transfer: {
		about: 'Moves each message of a source queue to another queue, once and in order.',
		fields: () => [
			nameField('orders_to_factory'),
			qtmField(),
			queueField('source', 'From', (queue) => queue.role === 'source', 'A source queue.'),
			queueField('target', 'To', () => true),
			...advanced([
				{ name: 'foreign_target', label: 'Or to a queue of another domain', example: 'partner:east:inbox',
					isShown: () => store.state.data_sources.some((source) => source.is_foreign) },
				...readerFields(),
				{ name: 'starts_at', label: 'First window opens', example: '2030-01-01 02:00' },
				{ name: 'every', label: 'Every', example: '1 day' },
				{ name: 'duration', label: 'For', example: 'until the backlog is sent' },
				{ name: 'time_zone', label: 'Time zone', example: 'Europe/Paris' },
			]),
		],
	},
	publisher: {
		about: 'Sends the messages of a source queue to subscribers on an nng socket.',
		fields: () => [
			nameField('order_feed'), qtmField(), localQueueField('source'), URL_FIELD,
			{ name: 'certified', label: 'Certified', kind: 'flag',
				help: 'Each message waits until every listener has confirmed it.' },
			...advanced([...readerFields(), { name: 'time_limit', label: 'Time limit', example: 'none',
				isShown: (values) => values.certified === true }]),
		],
	},
	handler: {
		about: 'Runs a function for each message of a target queue.',
		fields: () => [
			nameField('ship'), qtmField(), localQueueField('target'),
			{ name: 'function', label: 'Function', isRequired: true, example: 'public.ship',
				help: 'It takes one dbqueue.message.' },
			{ name: 'timeout', label: 'Time limit for a message', usual: '10 min', isAdvanced: true },
		],
	},
	worker_group: {
		about: 'Hands each message of a target queue to one of many outside workers.',
		fields: () => [
			nameField('printers'), qtmField(), localQueueField('target'), URL_FIELD,
			{ name: 'complete_time', label: 'Time to complete', usual: '30 s' },
		],
	},
	poller: {
		about: 'Enqueues the unread rows of a table that an application writes.',
		fields: () => [
			nameField('outbox'), qtmField(), TABLE_FIELD, queueField('queue', 'Queue', isHere),
			{ name: 'strategy', label: 'Strategy', kind: 'choice', choices: ['logical_delete', 'delete'],
				usual: 'logical_delete', help: 'Mark each row as read, or delete it.' },
			{ name: 'status_column', label: 'Status column', isShown: marksRows },
			{ name: 'unread_value', label: 'Unread value', example: 'NULL', isShown: marksRows },
			{ name: 'read_value', label: 'Read value', isShown: marksRows },
			...advanced([
				{ name: 'order_by', label: 'Order by', kind: 'list', example: 'created, id' },
				{ name: 'polling_interval', label: 'Polling interval', usual: '1 s' },
				{ name: 'max_transaction_size', label: 'Rows in a transaction', kind: 'integer', usual: 100 },
				{ name: 'max_raise_size', label: 'Rows in a message', kind: 'integer', usual: 1 },
				{ name: 'rows_per_interval', label: 'Rows in an interval', kind: 'integer', example: 'no limit' },
				{ name: 'subject', label: 'Subject' },
				{ name: 'message_type', label: 'Message type', kind: 'choice', choices: typesField().choices },
			]),
		],
	},
	capture: {
		about: 'Enqueues each change to a table, in the transaction that makes it.',
		fields: () => [
			nameField('order_changes'), TABLE_FIELD, queueField('queue', 'Queue', isHere),
			{ name: 'columns', label: 'Columns', kind: 'list', example: 'all' },
			{ name: 'operations', label: 'Operations', kind: 'choices', choices: ['insert', 'update', 'delete'],
				usual: ['insert', 'update', 'delete'] },
		],
	},
};

/** @param {Row[]} rows */
function secret([row]) {
	return [
		h('p', {}, 'This is the secret. It is stored hashed, and cannot be shown again.'),
		h('pre', { class: 'json' }, Object.values(row)[0]),
	];
}

/**
 * @param {string} kind
 * @returns {Form}
 */
export function createService(kind) {
	const fields = KINDS[kind].fields();
	const hasForeign = store.state.data_sources.some((source) => source.is_foreign);
	const form = callForm(`create_${kind}`, {}, {
		title: `New ${words(kind)}`,
		about: KINDS[kind].about,
		fields: fields.map((field) => field.name === 'target' ? { ...field, isRequired: !hasForeign } : field),
		outcome: kind === 'worker_group' ? secret : created,
	});
	return {
		...form,
		calls: ({ foreign_target, ...values }) =>
			form.calls(foreign_target ? { ...values, target: foreign_target } : values),
	};
}

/** @param {Service} service */
export function changeService(service) {
	return changeForm(service.kind, service.name, KINDS[service.kind].fields(), service.options ?? {});
}

/** @param {Service} service */
export function dropService({ kind, name }) {
	return {
		...dropForm('drop_service', { service: name }, `${words(kind)} ${name}`, 'Even if its backlog is lost.'),
		outcome() {
			location.hash = '#/services';
			return `Dropped ${words(kind)} ${name}.`;
		},
	};
}

/** @type {Record<string, {verb: string, about: string, fields?: Field[], isDangerous?: boolean}>} */
export const CONTROLS = {
	pause: { verb: 'Pause', about: 'Its messages wait until it is resumed.' },
	resume: { verb: 'Resume', about: 'It goes on from where it stopped.' },
	run_now: { verb: 'Run now', about: 'Sends the backlog, whatever the schedule.' },
	skip: { verb: 'Skip', about: 'Moves the blocking message to the source\'s dead-letter queue.' },
	rewind: {
		verb: 'Rewind',
		about: 'Sends again what the source still retains. The other end gets those messages twice.',
		isDangerous: true,
		fields: [{ name: 'msg_no', label: 'From message number', kind: 'integer', isRequired: true }],
	},
};

/**
 * @param {string} name a key of CONTROLS
 * @param {Service} service
 */
export function control(name, service) {
	const form = CONTROLS[name];
	const about = service.state === null ? `${form.about} This takes effect at the next Implement.` : form.about;
	return callForm(name, { service: service.name }, { ...form, about, title: `${form.verb}: ${service.name}` });
}

/** @param {string} publisher */
export function addListener(publisher) {
	return callForm('add_listener', { publisher }, {
		title: `New listener of ${publisher}`,
		about: 'It starts at the oldest message in the queue.',
		fields: [{ ...nameField('billing'), name: 'listener' }],
		outcome: secret,
	});
}

/**
 * @param {string} service
 * @param {string} [listener]
 */
export function rotateSecret(service, listener) {
	return callForm('rotate_secret', { service, ...(listener && { listener }) }, {
		title: `New secret for ${listener ?? service}`,
		about: 'The old secret stops working.',
		verb: 'Replace',
		isDangerous: true,
		outcome: secret,
	});
}

/** @param {string} worker_group */
export function addScheduler(worker_group) {
	return callForm('add_scheduler', { worker_group }, {
		title: `New scheduler of ${worker_group}`,
		about: 'The live QTM of highest weight runs the group. Its own has weight 1.',
		fields: [
			{ ...qtmField(), usual: undefined, isRequired: true },
			{ name: 'weight', label: 'Weight', kind: 'integer', isRequired: true },
		],
	});
}

/** @param {string} worker_group */
export function dropScheduler(worker_group) {
	return callForm('drop_scheduler', { worker_group }, {
		title: `Drop a scheduler of ${worker_group}`,
		verb: 'Drop',
		isDangerous: true,
		fields: [{ ...qtmField(), usual: undefined, isRequired: true }],
	});
}
