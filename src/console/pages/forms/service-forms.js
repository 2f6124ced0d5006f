// Forms that create, change and drop services and captures.

import { get } from '../common/api.js';
import { words } from '../common/format.js';
import { fullAddress, here, isHere, nameAt, siteOf, store } from '../common/store.js';
import { time } from '../common/time.js';
import { dropForm, nameField, SHOWS_SECRET } from './forms.js';
import { READERS } from './inventory.js';
import { changeForm, createForm, zoneIn } from './option-forms.js';
import { queueChoices, typeChoices } from './queue-forms.js';

const TICKS_IN_FORM = 3;

export function qtmChoices() {
	return store.state.qtms.map((qtm) => qtm.name);
}

/**
 * A picker of the queues in this database.
 * @param {string} role
 * @returns {Look}
 */
function localQueue(role) {
	return { offers: queueChoices((queue) => isHere(queue) && queue.role === role) };
}

/**
 * A picker of the queues of the whole domain.
 * @param {string} [role] if given, only the queues that have it
 * @returns {Look}
 */
function anyQueue(role) {
	return { offers: queueChoices((queue) => (isHere(queue) || !isAtHome(queue)) && (!role || queue.role === role)) };
}

/** @param {Queue} queue */
function isAtHome(queue) {
	return siteOf(queue.address) === here().name;
}

/** @param {Options} values */
async function nextTicks(values) {
	/** @type {{at: string}[]} */
	const ticks = await get('ticks', { cron: String(values.cron), time_zone: values.time_zone ? zoneIn(values) : null });
	return `Next: ${ticks.slice(0, TICKS_IN_FORM).map(({ at }) => time(at, zoneIn(values))).join(', ') || 'never'}.`;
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
			starts_at: { label: 'First window opens' },
			every: { example: '1 day' },
			duration: { label: 'For', example: 'until the backlog is sent' },
			time_zone: { example: store.state.time_zone },
		}),
	},
	publisher: {
		about: 'Sends the messages of a source queue to subscribers on an nng socket.',
		example: 'order_feed',
		looks: () => ({
			queue: localQueue('source'),
			certified: { isBasic: true },
			time_limit: { example: 'none', matters: (values) => values.certified === true },
		}),
	},
	subscription: {
		about: 'Lets an application read every message of a source queue from SQL.',
		example: 'billing',
		looks: () => ({
			queue: anyQueue('source'),
			start: { isBasic: true },
			retention: { isBasic: true },
		}),
	},
	handler: {
		about: 'Runs a function for each message of a target queue.',
		example: 'ship',
		looks: () => ({
			queue: anyQueue('target'),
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
			queue: anyQueue(),
			strategy: { isBasic: true },
			status_column: { isBasic: true },
			unread_value: { isBasic: true, example: 'NULL' },
			read_value: { isBasic: true, matters: (values) => values.strategy !== 'delete' },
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
			queue: anyQueue(),
			cron: { label: 'When', example: '30 2 * * *', explain: nextTicks },
			body: { isBasic: true },
			time_zone: { isBasic: true, example: store.state.time_zone },
			missed: { label: 'Missed ticks' },
			subject: {},
			message_type: { offers: typeChoices() },
		}),
	},
	capture: {
		about: 'Enqueues each change to a table, in the transaction that makes it.',
		example: 'order_changes',
		looks: () => ({
			queue: anyQueue(),
			operations: { isBasic: true },
			columns: { isBasic: true, example: 'all' },
			key_columns: { example: 'id' },
			condition: { example: "status <> 'draft'" },
		}),
	},
};

/**
 * @param {string} kind
 * @param {string} [site] the data source of an entity that exists, which cannot use another's QTMs and queues
 * @returns {Looks}
 */
function looksOf(kind, site) {
	const looks = { ...sharedLooks(), ...KINDS[kind].looks() };
	if (!site) return looks;
	const isThere = (/** @type {string} */ name) => siteOf(fullAddress(name)) === site;
	const qtms = qtmChoices().filter(isThere).map((name) => name.replace(/.*:/, ''));
	return {
		...looks,
		qtm: { ...looks.qtm, offers: [...new Set(['default', ...qtms])] },
		queue: { ...looks.queue, offers: looks.queue?.offers?.filter(isThere) },
	};
}

/**
 * A poller that deletes has no need of a status column, but without one it takes every row.
 * @param {Options} values
 */
function pollerCaution({ strategy, status_column, source_table }) {
	return strategy === 'delete' && !status_column &&
		`With no status column, every row of ${source_table ?? 'the table'} will be enqueued and then deleted.`;
}

/**
 * Lets a new transfer's target be typed. The picker cannot offer the queues of another domain.
 * @param {Form} form
 * @returns {Form}
 */
function withForeignTarget(form) {
	/** @type {Field} */
	const typed = { name: 'foreign_target', label: 'Or to a queue of another domain', example: 'partner:east:inbox' };
	return {
		...form,
		fields: form.fields.flatMap((field) => field.name === 'target' ? [{ ...field, isRequired: false }, typed] : field),
		calls(values, shown) {
			if (values.foreign_target && values.target) throw new Error('Choose a target or type one, but not both');
			return form.calls({ ...values, target: values.foreign_target ?? values.target }, shown);
		},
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
		calls: (values, shown) => form.calls(values, shown).flatMap((call) => call.function === 'define'
			? [call, { function: 'rotate_secret', arguments: { service: values.name } }]
			: call),
		...SHOWS_SECRET,
	};
}

/** @param {string} kind a key of KINDS */
export async function createService(kind) {
	const { about, example } = KINDS[kind];
	const form = await createForm(kind, nameField(example), looksOf(kind),
		{ title: `New ${words(kind)}`, about, caution: pollerCaution });
	if (kind === 'worker_group') return withSecret(form);
	const hasForeign = store.state.data_sources.some((source) => source.is_foreign);
	return kind === 'transfer' && hasForeign ? withForeignTarget(form) : form;
}

/**
 * What a service or a capture is called from this database.
 * @param {{data_source: string, name: string}} service
 */
export function nameOf({ data_source, name }) {
	return nameAt(data_source, name);
}

/**
 * @param {string} kind
 * @param {Service | Capture} service
 */
export function changeService(kind, service) {
	const name = nameOf(service);
	return changeForm(kind, name, looksOf(kind, service.data_source), {
		key: `${kind === 'capture' ? kind : 'service'} ${name}`,
		caution: pollerCaution,
	});
}

/** @param {Service} service */
export function dropService(service) {
	const name = nameOf(service);
	const hasCursor = READERS.includes(service.kind);
	return dropForm('drop_service', { service: name }, `service ${name}`, {
		title: `${words(service.kind)} ${name}`,
		about: hasCursor ? undefined : 'The messages in its queue stay.',
		force: hasCursor ? 'Even if the messages that it has yet to pass are lost to it.' : undefined,
		then: '#/services',
	});
}

/** @param {Capture} capture */
export function dropCapture(capture) {
	const name = nameOf(capture);
	return dropForm('drop_capture', { name }, `capture ${name}`, {
		about: `Changes to ${capture.source_table} will no longer be enqueued. The messages in its queue stay.`,
		then: '#/services',
	});
}
