// Forms for services, captures and listeners.

import { h } from '../common/dom.js';
import { words } from '../common/format.js';
import { isHere, store } from '../common/store.js';
import { callForm, dropForm, nameField } from './forms.js';
import { changeForm, createForm } from './option-forms.js';
import { queueChoices, typeChoices } from './queue-forms.js';

/** @param {Options} values */
const marksRows = (values) => values.strategy !== 'delete';

function qtmChoices() {
	return store.state.qtms.map((qtm) => qtm.name);
}

/**
 * A picker of the queues in this database.
 * @param {string} [role] if given, only the queues that have it
 * @returns {Look}
 */
function localQueue(role) {
	return { offers: queueChoices((queue) => isHere(queue) && (!role || queue.role === role)) };
}

/**
 * The looks of the options that several kinds have.
 * @returns {Looks}
 */
function sharedLooks() {
	return {
		qtm: { offers: qtmChoices(), isBasic: true, isFirst: true },
		url: { label: 'Listen on', example: 'tcp://127.0.0.1:7000' },
		source_table: { label: 'Table', example: 'public.orders' },
		subject: { label: 'Only subjects like', example: 'orders.*.>' },
		message_types: { offers: typeChoices(), note: 'With none chosen, all are sent.' },
	};
}

/**
 * For each kind: what it is for, an example of a name, and how its own options look.
 * @type {Record<string, {about: string, example: string, looks: () => Looks}>}
 */
export const KINDS = {
	transfer: {
		about: 'Moves each message of a source queue to another queue, once and in order.',
		example: 'orders_to_factory',
		looks: () => ({
			source: { label: 'From', offers: queueChoices((queue) => queue.role === 'source') },
			target: { label: 'To', offers: queueChoices(() => true) },
			starts_at: { label: 'First window opens', example: '2030-01-01 02:00' },
			every: { example: '1 day' },
			duration: { label: 'For', example: 'until the backlog is sent' },
			time_zone: { example: 'Europe/Paris' },
		}),
	},
	publisher: {
		about: 'Sends the messages of a source queue to subscribers on an nng socket.',
		example: 'order_feed',
		looks: () => ({
			queue: localQueue('source'),
			certified: { isBasic: true },
			time_limit: { example: 'none', isShown: (values) => values.certified === true },
		}),
	},
	subscription: {
		about: 'Lets an application read every message of a source queue from SQL.',
		example: 'billing',
		looks: () => ({
			queue: localQueue('source'),
			start: { isBasic: true },
			retention: { isBasic: true },
		}),
	},
	handler: {
		about: 'Runs a function for each message of a target queue.',
		example: 'ship',
		looks: () => ({
			queue: localQueue('target'),
			function: { example: 'public.ship' },
			timeout: { label: 'Time limit for a message' },
		}),
	},
	worker_group: {
		about: 'Hands each message of a target queue to one of many outside workers.',
		example: 'printers',
		looks: () => ({
			queue: localQueue('target'),
			complete_time: { label: 'Time to complete', isBasic: true },
		}),
	},
	poller: {
		about: 'Enqueues the unread rows of a table that an application writes.',
		example: 'outbox',
		looks: () => ({
			queue: localQueue(),
			strategy: { isBasic: true },
			status_column: { isBasic: true, isShown: marksRows },
			unread_value: { isBasic: true, isShown: marksRows, example: 'NULL' },
			read_value: { isBasic: true, isShown: marksRows },
			order_by: { example: 'created, id' },
			max_transaction_size: { label: 'Rows in a transaction' },
			max_raise_size: { label: 'Rows in a message' },
			rows_per_interval: { label: 'Rows in an interval', example: 'no limit' },
			// A poller gives its messages a subject, so the shared look of a filter would mislead.
			subject: {},
			message_type: { offers: typeChoices() },
		}),
	},
	cron: {
		about: 'Enqueues a message at each tick of a timetable.',
		example: 'nightly_report',
		looks: () => ({
			queue: localQueue(),
			cron: { label: 'When', example: '30 2 * * *' },
			body: { isBasic: true, isLong: true },
			time_zone: { isBasic: true, example: 'Europe/Paris' },
			missed: { label: 'Missed ticks' },
			subject: {},
			message_type: { offers: typeChoices() },
		}),
	},
	capture: {
		about: 'Enqueues each change to a table, in the transaction that makes it.',
		example: 'order_changes',
		looks: () => ({
			queue: localQueue(),
			operations: { isBasic: true },
			columns: { isBasic: true, example: 'all' },
			key_columns: { example: 'id' },
		}),
	},
};

/** @param {string} kind */
function looksOf(kind) {
	return { ...sharedLooks(), ...KINDS[kind].looks() };
}

/**
 * The outcome of a call that returns a secret.
 * @param {Row[]} rows
 */
function secret([row]) {
	return [
		h('p', {}, 'This is the secret. It is stored hashed, and cannot be shown again.'),
		h('pre', { class: 'json' }, Object.values(row)[0]),
	];
}

/**
 * Lets a new transfer's target be typed. The picker cannot offer the queues of another domain.
 * @param {Form} form
 * @returns {Form}
 */
function withForeignTarget(form) {
	/** @type {Field} */
	const typed = {
		name: 'foreign_target', label: 'Or to a queue of another domain', example: 'partner:east:inbox', isAdvanced: true,
	};
	return {
		...form,
		fields: form.fields.flatMap((field) => field.name === 'target' ? [{ ...field, isRequired: false }, typed] : field),
		calls: (values) => form.calls({ ...values, target: values.foreign_target ?? values.target }),
	};
}

/**
 * Shows a new worker group's secret. define() returns none, so a call of it is followed by one that does.
 * @param {Form} form
 * @returns {Form}
 */
function withSecret(form) {
	return {
		...form,
		calls: (values) => form.calls(values).flatMap((call) => call.function === 'define'
			? [call, { function: 'rotate_secret', arguments: { service: values.name } }]
			: call),
		outcome: secret,
	};
}

/** @param {string} kind a key of KINDS */
export async function createService(kind) {
	const { about, example } = KINDS[kind];
	const form = await createForm(kind, nameField(example), looksOf(kind), { title: `New ${words(kind)}`, about });
	if (kind === 'worker_group') return withSecret(form);
	const hasForeign = store.state.data_sources.some((source) => source.is_foreign);
	return kind === 'transfer' && hasForeign ? withForeignTarget(form) : form;
}

/** @param {{kind: string, name: string}} service a service or a capture */
export function changeService({ kind, name }) {
	return changeForm(kind, name, looksOf(kind));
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

/** @returns {Field} */
function schedulerField() {
	return { name: 'qtm', label: 'QTM', kind: 'choice', choices: qtmChoices(), isRequired: true };
}

/** @param {string} worker_group */
export function addScheduler(worker_group) {
	return callForm('add_scheduler', { worker_group }, {
		title: `New scheduler of ${worker_group}`,
		about: 'The live QTM of highest weight runs the group. Its own has weight 1.',
		fields: [
			schedulerField(),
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
		fields: [schedulerField()],
	});
}
