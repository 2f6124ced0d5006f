// The form that enqueues a message, with a field for each column of its type.

import { jsonObject } from '../common/format.js';
import { store } from '../common/store.js';
import { argumentsOf, timeField } from './forms.js';
import { about } from './queue-forms.js';

const NUMBER = /^([+-]?)0*(\d*?)(?:\.(\d*))?([eE][+-]?\d+)?$/;
const NUMBER_TYPE = /^(smallint|integer|bigint|numeric|real|double precision)/;
const JSON_TYPE = /^jsonb?$|\[\]$/;
const ZONED_TYPE = /with time zone$/;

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
 * Spells a number such as .5 or 007 as JSON does, with all its digits. Left as it is, it would be stored as a string.
 * @param {string} label
 * @param {string} text
 */
function numberJson(label, text) {
	if (/^(NaN|-?Infinity)$/.test(text)) return JSON.stringify(text);
	const [, sign, whole, fraction, exponent = ''] = text.match(NUMBER) ?? [];
	if (whole === undefined || !/^[+-]?\.?\d/.test(text)) throw new Error(`${label} must be a number, such as 12 or 0.5`);
	return `${sign === '-' ? sign : ''}${whole || '0'}${fraction ? `.${fraction}` : ''}${exponent}`;
}

/**
 * Returns what was typed for a column as JSON text.
 * @param {MessageType['fields'][number]} column
 * @param {string} text
 */
function columnJson({ name, type }, text) {
	if (JSON_TYPE.test(type)) return checkedJson(`Field "${name}"`, text);
	if (NUMBER_TYPE.test(type)) return numberJson(`Field "${name}"`, text.trim());
	return type === 'boolean' ? text : JSON.stringify(text);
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
		...(column.type === 'boolean' && { kind: 'choice', choices: ['true', 'false'] }),
		example: JSON_TYPE.test(column.type) ? `${column.type}, written as JSON` : column.type,
		help: ZONED_TYPE.test(column.type) ? `Give its offset, as in +01:00. The database's zone is ${store.state.time_zone}.` : undefined,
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

/** @returns {Field[]} */
function headerFields() {
	const hasKey = (/** @type {Options} */ values) => values.unique_key !== null;
	/** @type {Field[]} */
	const sinceUpdate = [
		timeField('run_at', 'Or not before'),
		{ name: 'unique_key', label: 'Unique key', help: 'Enqueues it only if no message with this key is waiting.' },
		{ name: 'on_conflict', label: 'If one is waiting', kind: 'choice', choices: ['skip', 'replace'], usual: 'skip', isShown: hasKey },
		{ name: 'within', label: 'Or was enqueued within', example: '1 day', matters: hasKey },
	];
	return [
		{ name: 'subject', label: 'Subject', example: 'orders.eu' },
		{ name: 'id', label: 'Id', kind: 'integer', example: 'generated' },
		{ name: 'priority', label: 'Priority', kind: 'integer', example: '0' },
		{ name: 'headers', label: 'Headers', example: '{"trace": "4bf9"}' },
		{ name: 'ttl', label: 'Time to live', example: '1 day' },
		{ name: 'delay', label: 'Delay', example: '5 min' },
		...(store.state.is_updated ? sinceUpdate : []),
	];
}

/** @param {Options} given */
function functionFor(given) {
	if (given.run_at && given.delay) throw new Error('Give a delay or a time, not both');
	if (given.within && !given.unique_key) throw new Error('"Or was enqueued within" needs a unique key');
	return given.unique_key ? 'enqueue_unique' : given.run_at ? 'enqueue_at' : 'enqueue';
}

/** @param {ActReport} report */
function enqueued({ results: [[row]] }) {
	if (row.outcome === 'skipped') return `Nothing has been enqueued, since the message with id ${row.msg_id} has that key.`;
	if (row.outcome === 'replaced') return `Replaced the waiting message with id ${row.msg_id}.`;
	return `Enqueued the message with id ${Object.values(row)[0]}.`;
}

/**
 * @param {Queue} queue
 * @returns {Form}
 */
export function enqueue(queue) {
	const types = store.state.types.filter((type) => queue.message_types.includes(type.name));
	const typeOf = (/** @type {Options} */ values) => types.find((type) => type.name === values.message_type) ?? types[0];
	const header = headerFields();
	return {
		title: `Enqueue into ${queue.name}`,
		verb: 'Enqueue',
		...about(queue),
		fields: [
			{ name: 'message_type', label: 'Message type', kind: 'choice', usual: types[0].name,
				choices: types.map((type) => type.name), isShown: () => types.length > 1 },
			...types.flatMap((type) => bodyFields(type).map((field) =>
				/** @type {Field} */ ({ ...field, isShown: (values) => typeOf(values) === type }))),
			...header.map((field) => ({ ...field, isAdvanced: true })),
		],
		calls(values) {
			const given = argumentsOf(header, values);
			return [{
				function: functionFor(given),
				arguments: { queue: queue.name, body: bodyOf(typeOf(values), values), message_type: typeOf(values).name, ...given },
			}];
		},
		outcome: enqueued,
	};
}
