// Forms for the messages that a queue holds.

import { h } from '../common/dom.js';
import { count, jsonObject, listed, plural } from '../common/format.js';
import { messageView } from '../common/message.js';
import { fullAddress, grouped, isHere, store } from '../common/store.js';
import { button, download } from '../common/widgets.js';
import { argumentsOf, callForm, timeField, valueIn } from './forms.js';
import { about, queueChoices } from './queue-forms.js';

const MAX_LISTED = 20;
const MAX_VIEWED = 100;

/** @type {Field[]} */
const SELECTORS = [
	{ name: 'subject', label: 'Only with subject', isAdvanced: true },
	{ name: 'id', label: 'Only with id', kind: 'integer', isAdvanced: true },
];

/** @param {string[]} numbers */
function numbered(numbers) {
	return numbers.length === 1 ? `message ${numbers[0]}` : plural(numbers.length, 'message');
}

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
		about: 'Takes the next messages for good, whatever a search shows. They are shown once, for you to save.',
		verb: 'Dequeue',
		...about(queue),
		fields: [
			{ name: 'max_messages', label: 'Messages', kind: 'choice', choices: ['1', '10', String(MAX_VIEWED)], usual: '1' },
			...SELECTORS,
			{ name: 'message_type', label: 'Only of type', kind: 'choice', choices: queue.message_types, isAdvanced: true },
		],
		outcome: ({ results: [rows] }) => rows.length === 0 ? 'No message was ready, so none has been taken.' : {
			content: [
				h('p', {}, `Took ${plural(rows.length, 'message')} out of the queue. This is the only copy.`),
				rows.map((row) => messageView(/** @type {Message} */ (/** @type {unknown} */ (row)))),
			],
			keeper: (onKept) => button('Save as JSON Lines', () => {
				download(`${queue.name}.jsonl`, rows.map(jsonLine).join(''));
				onKept();
			}),
		},
	});
}

/**
 * @param {Queue} queue
 * @param {Message[]} messages
 * @returns {Form}
 */
export function discard(queue, messages) {
	const numbers = messages.map(({ msg_no }) => msg_no);
	const keyOf = (/** @type {string} */ number) => `message ${queue.name} ${number}`;
	return {
		title: `Discard ${numbered(numbers)}`,
		about: `This cannot be undone.${queue.role === 'source' ? ' A service that has yet to pass a message never gets it.' : ''}`,
		verb: 'Discard',
		isDangerous: true,
		fields: [],
		...about(queue, store.state.is_updated ? Object.fromEntries(numbers.map((number) => [keyOf(number), ['options']])) : {}),
		summary: (shown) => [h('h3', {}, `What will go from ${queue.name}`), h('ul', { class: 'losses' }, messages.map(({ msg_no, body }) =>
			h('li', { class: 'cut' }, h('strong', {}, `Message ${msg_no}`),
				shown[keyOf(msg_no)]?.options.state === 'in flight' && ', which a consumer is working on', ' ',
				h('code', {}, body.slice(0, 200)))))],
		calls: () => numbers.map((msg_no) => ({ function: 'discard', arguments: { queue: queue.name, msg_no }, returns: 't' })),
		outcome: () => `Discarded ${numbered(numbers)}.`,
	};
}

/**
 * Whether a dead letter can go back by itself.
 * @param {string | null} home
 */
function hasHome(home) {
	return home !== null && store.queues.has(fullAddress(home));
}

/**
 * @param {Queue} queue
 * @returns {Field}
 */
function destinationField(queue) {
	return {
		name: 'to_queue', label: 'To another queue', kind: 'choice', help: 'Otherwise each goes back to where it came from.',
		choices: queueChoices((other) => isHere(other) && other.name !== queue.name),
	};
}

/**
 * A message that one service has skipped has still reached the other services of its source.
 * @param {Options} values
 */
function repeatWarning({ to_queue }) {
	const address = to_queue ? fullAddress(String(to_queue)) : '';
	const readers = store.queues.get(address)?.role === 'source' ? store.readers.get(address) ?? [] : [];
	return readers.length > 0 &&
		`Every service of ${to_queue} gets these as new messages, even if it has had them already: ${listed(readers.map(({ name }) => name))}.`;
}

/**
 * Sends back exactly these dead letters.
 * @param {Queue} queue
 * @param {[msg_no: string, home: string | null][]} letters
 * @param {string} which says how they were chosen
 * @returns {Form}
 */
export function redrive(queue, letters, which) {
	const homes = grouped(letters, ([, home]) => home ?? '');
	const sent = (/** @type {Options} */ values) =>
		letters.filter(([, home]) => values.to_queue !== null || hasHome(home)).map(([number]) => number);
	/**
	 * @param {string} home
	 * @param {Options} values
	 */
	const fate = (home, values) => {
		if (values.to_queue !== null) return `${home && ` from ${home}`} to ${values.to_queue}`;
		if (hasHome(home || null)) return ` back to ${home}`;
		return home ? ` will stay, since queue ${home} no longer exists`
			: ' will stay unless you choose a queue: skipped by a service, or of no verified origin';
	};
	return {
		title: `Redrive from ${queue.name}`,
		about: which,
		verb: 'Redrive',
		fields: [destinationField(queue)],
		caution: repeatWarning,
		...about(queue),
		summary: (_, values) => [h('h3', {}, 'What will be sent'), h('ul', { class: 'losses' }, [...homes].map(([home, group]) =>
			h('li', {}, h('strong', {}, plural(group.length, 'message')), fate(home, values),
				group.length <= MAX_LISTED && h('small', {}, ` (no. ${group.map(([number]) => number).join(', ')})`))))],
		calls(values) {
			const numbers = sent(values);
			if (numbers.length === 0) throw new Error('Choose a queue to send to');
			return [{
				function: 'redrive_messages',
				arguments: { queue: queue.name, msg_nos: `{${numbers.join(',')}}`, ...argumentsOf([destinationField(queue)], values) },
				returns: String(numbers.length),
			}];
		},
		outcome(report, values) {
			const left = letters.length - Number(valueIn(report));
			return `Sent ${plural(Number(valueIn(report)), 'message')} ${values.to_queue ? `to ${values.to_queue}` : 'back'}.${
				left > 0 ? ` ${count(left)} could not go back, and ${left === 1 ? 'has' : 'have'} stayed.` : ''}`;
		},
	};
}

/**
 * Version 0.1.0 of the extension cannot name dead letters by their numbers.
 * @param {Queue} queue
 */
export function redriveAll(queue) {
	return callForm('redrive', { queue: queue.name }, {
		title: `Redrive from ${queue.name}`,
		about: 'Sends back every dead letter in the queue, whatever a search shows. To choose among them, update the extension.',
		verb: 'Redrive',
		fields: [destinationField(queue)],
		caution: repeatWarning,
		...about(queue),
		outcome: (report) => `Sent ${plural(Number(valueIn(report)), 'message')}.`,
	});
}

/**
 * A job is every waiting message that has its id, so the form lists them all.
 * @param {'cancel' | 'reschedule'} name
 * @param {Queue} queue
 * @param {string} id
 * @param {Pick<Form, 'title' | 'about' | 'verb' | 'isDangerous' | 'fields' | 'outcome'>} form
 * @returns {Form}
 */
function jobForm(name, queue, id, form) {
	const key = `job ${queue.name} ${id}`;
	const waiting = (/** @type {Inventory} */ shown) => /** @type {string[]} */ (shown[key].options.waiting);
	return {
		...form,
		...about(queue, { [key]: ['options'] }),
		summary: (shown) => [h('h3', {}, name === 'cancel' ? 'What will go' : 'What will change'), h('ul', { class: 'losses' },
			h('li', {}, h('strong', {}, plural(waiting(shown).length, 'message')), ` with id ${id} in ${queue.name}`,
				waiting(shown).length > 0 && h('small', {}, ` (no. ${listed(waiting(shown).slice(0, MAX_LISTED))})`)))],
		calls(values, shown) {
			if (waiting(shown).length === 0) throw new Error('It is too late: this job is in flight, or has finished');
			return [{
				function: name,
				arguments: { queue: queue.name, id, ...argumentsOf(form.fields, values) },
				returns: String(waiting(shown).length),
			}];
		},
	};
}

/**
 * @param {Queue} queue
 * @param {string} id
 */
export function cancelJob(queue, id) {
	return jobForm('cancel', queue, id, {
		title: `Cancel job ${id}`,
		about: 'Removes each message with this id that is not in flight. This cannot be undone.',
		verb: 'Cancel the job',
		isDangerous: true,
		fields: [],
		outcome: (report) => `Cancelled ${plural(Number(valueIn(report)), 'message')}.`,
	});
}

/**
 * @param {Queue} queue
 * @param {string} id
 */
export function rescheduleJob(queue, id) {
	return jobForm('reschedule', queue, id, {
		title: `Reschedule job ${id}`,
		about: 'Gives each message with this id that is not in flight another due time. It keeps its attempts.',
		verb: 'Reschedule',
		fields: [{ ...timeField('run_at', 'Due at'), value: 'now', isRequired: true }],
		outcome: (report) => `Rescheduled ${plural(Number(valueIn(report)), 'message')}.`,
	});
}
