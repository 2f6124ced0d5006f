// Forms for queues and their messages.

import { h } from '../common/dom.js';
import { jsonObject, plural } from '../common/format.js';
import { messageView } from '../common/message.js';
import { here, shortAddress, siteOf, store } from '../common/store.js';
import { button, download } from '../common/widgets.js';
import { argumentsOf, callForm, dropForm, nameField } from './forms.js';
import { changeForm, createForm } from './option-forms.js';

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const NUMBER_TYPE = /^(smallint|integer|bigint|numeric|real|double precision)/;
const JSON_TYPE = /^jsonb?$|\[\]$/;

/** @param {(queue: Queue) => boolean} isWanted */
export function queueChoices(isWanted) {
	return store.state.queues.filter(isWanted).map((queue) => shortAddress(queue.address));
}

export function typeChoices() {
	return store.state.types.map((type) => type.name);
}

/**
 * @param {Queue} [queue] the one that is being changed
 * @returns {Looks}
 */
function queueLooks(queue) {
	/** @param {Options} values */
	const isTarget = (values) => values.role === 'target';
	const deadLetters = queueChoices((other) => other.layout === 'packaged' && other.role === 'target' &&
		(!queue || (other.address !== queue.address && siteOf(other.address) === siteOf(queue.address))));
	return {
		message_types: {
			offers: typeChoices(), isBasic: true, value: [], note: 'With none chosen, it takes any JSON.',
			isShown: () => queue?.layout !== 'visible',
		},
		layout: { isBasic: true },
		role: { isBasic: true, isFirst: true },
		ordering: { isBasic: true, isShown: isTarget },
		capacity: { example: 'no limit' },
		max_attempts: { label: 'Attempts', example: 'no limit', isShown: isTarget },
		dead_letter: {
			label: 'Dead-letter queue', offers: queue ? deadLetters.map((name) => name.replace(/.*:/, '')) : deadLetters,
		},
		backoff: { example: '10 s, 1 min, 1 h', isShown: isTarget },
		implement: { label: 'Implement now' },
	};
}

export function createQueue() {
	const name = nameField('orders', store.state.is_catalog ? 'For another data source: boston:orders.' : undefined);
	return createForm('queue', name, queueLooks(), { title: 'New queue' });
}

/** @param {Queue} queue */
export function changeQueue(queue) {
	return changeForm('queue', shortAddress(queue.address), queueLooks(queue));
}

/** @param {Queue} queue */
export function dropQueue(queue) {
	const name = shortAddress(queue.address);
	return {
		...dropForm('drop_queue', { name }, `queue ${name}`, 'Its messages and its services go too.'),
		outcome() {
			location.hash = '#/queues';
			return `Dropped queue ${name}.`;
		},
	};
}

/** @param {Queue} queue */
export function purge(queue) {
	return callForm('purge', { queue: queue.name }, {
		title: `Purge ${queue.name}`,
		about: 'Removes every message in the queue. This cannot be undone.',
		verb: 'Purge',
		isDangerous: true,
		outcome: ([row]) => `Removed ${plural(Number(row.purge), 'message')}.`,
	});
}

/**
 * Checks that the text is JSON, and returns it unchanged, so that its numbers keep their digits.
 * @param {string} label
 * @param {string} text
 */
function checkedJson(label, text) {
	try {
		JSON.parse(text);
	} catch (error) {
		throw new Error(`${label} must be JSON: ${error instanceof Error ? error.message : ''}`, { cause: error });
	}
	return text;
}

/**
 * Returns what was typed for a column as JSON text. Anything that is not clearly a number or a
 * boolean goes as a string, for the database to convert or refuse.
 * @param {MessageType['fields'][number]} column
 * @param {string} text
 */
function columnJson({ name, type }, text) {
	if (JSON_TYPE.test(type)) return checkedJson(`Field "${name}"`, text);
	const isBare = type === 'boolean' || (NUMBER_TYPE.test(type) && NUMBER.test(text));
	return isBare ? text : JSON.stringify(text);
}

/**
 * The fields for a body of this type. Their names start with the type's, since a form has the
 * fields of all the queue's types.
 * @param {MessageType} type
 * @returns {Field[]}
 */
function bodyFields(type) {
	if (type.name === 'json') {
		return [{ name: 'body', label: 'Body', kind: 'lines', isRequired: true, example: 'Any JSON value' }];
	}
	return type.fields.map((column) => ({
		name: `${type.name}:${column.name}`,
		label: column.name,
		kind: column.type === 'boolean' ? 'choice' : undefined,
		choices: ['true', 'false'],
		example: JSON_TYPE.test(column.type) ? `${column.type}, written as JSON` : column.type,
		isRequired: column.is_required,
	}));
}

/**
 * @param {MessageType} type
 * @param {Options} values
 */
function bodyOf(type, values) {
	if (type.name === 'json') return values.body === null ? null : checkedJson('The body', String(values.body));
	return jsonObject(type.fields.flatMap((column) => {
		const text = values[`${type.name}:${column.name}`];
		return text === null ? [] : [[column.name, columnJson(column, String(text))]];
	}));
}

/**
 * @param {Queue} queue
 * @returns {Form}
 */
export function enqueue(queue) {
	const types = store.state.types.filter((type) => queue.message_types.includes(type.name));
	/** @param {Options} values */
	const typeOf = (values) => types.find((type) => type.name === values.message_type) ?? types[0];
	/** @type {Field[]} */
	const header = [
		{ name: 'subject', label: 'Subject', example: 'orders.eu' },
		{ name: 'id', label: 'Id', kind: 'integer', example: 'generated' },
		{ name: 'priority', label: 'Priority', kind: 'integer', example: '0' },
		{ name: 'headers', label: 'Headers', example: '{"trace": "4bf9"}' },
		{ name: 'delay', label: 'Delay', example: '5 min' },
		{ name: 'ttl', label: 'Time to live', example: '1 day' },
	];
	return {
		title: `Enqueue into ${queue.name}`,
		verb: 'Enqueue',
		fields: [
			{ name: 'message_type', label: 'Message type', kind: 'choice', usual: types[0].name,
				choices: types.map((type) => type.name), isShown: () => types.length > 1 },
			...types.flatMap((type) => bodyFields(type).map((field) =>
				/** @type {Field} */ ({ ...field, isShown: (values) => typeOf(values) === type }))),
			...header.map((field) => ({ ...field, isAdvanced: true })),
		],
		calls: (values) => [{
			function: 'enqueue',
			arguments: {
				queue: queue.name,
				body: bodyOf(typeOf(values), values),
				...(types.length > 1 && { message_type: typeOf(values).name }),
				...argumentsOf(header, values),
			},
		}],
		outcome: ([row]) => `Enqueued the message with id ${row.enqueue}.`,
	};
}

/** @type {Field[]} */
const SELECTORS = [
	{ name: 'subject', label: 'Only with subject', isAdvanced: true },
	{ name: 'id', label: 'Only with id', kind: 'integer', isAdvanced: true },
];

/**
 * Writes a dequeued row as a line of JSON. Its numbers and JSON columns are copied as they are.
 * @param {Row} row
 */
function jsonLine(row) {
	const bare = ['msg_no', 'msg_id', 'msg_priority', 'msg_attempts', 'msg_headers', 'body'];
	return `${jsonObject(Object.entries(row).map(([name, text]) =>
		[name, text !== null && bare.includes(name) ? text : JSON.stringify(text)]))}\n`;
}

/** @param {Queue} queue */
export function dequeue(queue) {
	return callForm('dequeue', { queue: queue.name }, {
		title: `Dequeue from ${queue.name}`,
		about: 'Takes the next messages for good, and shows them once.',
		verb: 'Dequeue',
		fields: [
			{ name: 'max_messages', label: 'Messages', kind: 'choice', choices: ['1', '10', '100'], usual: '1' },
			...SELECTORS,
			{ name: 'message_type', label: 'Only of type', kind: 'choice', choices: queue.message_types,
				isAdvanced: true },
		],
		outcome: (rows) => rows.length === 0 ? 'No message was ready.' : [
			h('div', { class: 'heading' },
				h('p', {}, `Took ${plural(rows.length, 'message')} out of the queue.`),
				button('Save as JSON Lines', () => download(`${queue.name}.jsonl`, rows.map(jsonLine).join('')))),
			rows.map((row) => messageView(/** @type {Message} */ (/** @type {unknown} */ (row)))),
		],
	});
}

/**
 * @param {Queue} queue
 * @param {string} number
 */
export function discard(queue, number) {
	return callForm('discard', { queue: queue.name, msg_no: number }, {
		title: `Discard message ${number}`,
		about: `Removes it from ${queue.name}, whatever its state. This cannot be undone.`,
		verb: 'Discard',
		isDangerous: true,
		outcome: ([row]) => row.discard === 't' ? 'Discarded the message.' : 'The message had already gone.',
	});
}

/**
 * @param {Queue} queue
 * @param {string} [id]
 */
export function redrive(queue, id) {
	return callForm('redrive', { queue: queue.name, ...(id && { id }) }, {
		title: `Redrive from ${queue.name}`,
		about: `Sends ${id ? `the dead letters with id ${id}` : 'dead letters'} back to where they came from.`,
		verb: 'Redrive',
		fields: [
			{ name: 'max_messages', label: 'At most', kind: 'integer', example: 'all' },
			{ name: 'to_queue', label: 'To another queue', kind: 'choice',
				choices: queueChoices((other) => siteOf(other.address) === here().name && other.name !== queue.name),
				help: 'Needed for those that a service skipped.' },
			...(id ? [] : SELECTORS),
		],
		outcome: ([row]) => `Sent back ${plural(Number(row.redrive), 'message')}.`,
	});
}
