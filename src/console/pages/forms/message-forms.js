// Forms for the messages that a queue holds.

import { h } from '../common/dom.js';
import { count, jsonObject, listed, plural } from '../common/format.js';
import { messageView } from '../common/message.js';
import { siteNamed } from '../common/sites.js';
import { fullAddress, grouped, isHere, nameAt, shortAddress, siteOf, store } from '../common/store.js';
import { button, download } from '../common/widgets.js';
import { argumentsOf, callForm, valueIn } from './forms.js';
import { about, returning } from './queue-forms.js';

const MAX_LISTED = 25;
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
		yieldsOnlyCopy: true,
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
 * @param {string} msg_no
 */
function keyOf(queue, msg_no) {
	return `message ${shortAddress(queue.address)} ${msg_no}`;
}

/**
 * Ties a form to messages as the page has shown them. A replacement keeps the number, but not the time.
 * @param {Queue} queue
 * @param {[msg_no: string, msg_time: string][]} messages
 * @param {('id' | 'options')[]} members
 * @returns {Pick<Form, 'subjects' | 'known' | 'reachesSites'>}
 */
function aboutMessages(queue, messages, members) {
	const times = store.state.is_updated ? messages.map(([msg_no, msg_time]) => [keyOf(queue, msg_no), msg_time]) : [];
	const { subjects, known } = about(queue, Object.fromEntries(times.map(([key]) => [key, members])));
	return { subjects, known: { ...known, ...Object.fromEntries(times) }, reachesSites: !isHere(queue) };
}

/** @param {Entry | undefined} message */
function flightNote(message) {
	if (message?.options.state === 'in flight') return ', which a consumer is working on';
	return Number(message?.options.attempts) > 0 && ', which a consumer may be working on';
}

/**
 * @param {Queue} queue
 * @param {Message[]} messages
 * @returns {Form}
 */
export function discard(queue, messages) {
	const [name, numbers] = [shortAddress(queue.address), messages.map(({ msg_no }) => msg_no)];
	return {
		title: `Discard ${numbered(numbers)}`,
		about: `This cannot be undone.${queue.role === 'source' ? ' A service that has yet to pass a message never gets it.' : ''}`,
		verb: 'Discard',
		isDangerous: true,
		fields: [],
		...aboutMessages(queue, messages.map(({ msg_no, msg_time }) => [msg_no, msg_time]), ['id', 'options']),
		summary: (shown) => [h('h3', {}, `What will go from ${name}`), h('ul', { class: 'losses' }, messages.map(({ msg_no, body }) =>
			h('li', { class: 'cut' }, h('strong', {}, `Message ${msg_no}`),
				flightNote(shown[keyOf(queue, msg_no)]), ' ',
				h('code', {}, body.slice(0, 200)))))],
		calls: () => numbers.map((msg_no) => ({ function: 'discard', arguments: { queue: name, msg_no }, returns: returning(queue, 't') })),
		outcome({ results }) {
			const discarded = numbers.filter((_, place) => results[place][0].discard === 't');
			return `Discarded ${numbered(discarded)}.${
				discarded.length < numbers.length ? ` ${count(numbers.length - discarded.length)} had left the queue already.` : ''}`;
		},
	};
}

/**
 * The names of the queues to which a queue's dead letters can go back, which are those of its own data source.
 * @param {Queue} queue
 */
function homesFor(queue) {
	const site = siteOf(queue.address);
	if (isHere(queue)) return new Set(store.state.queues.filter(isHere).map(({ name }) => name));
	if (siteNamed(site)?.state !== 'up') throw new Error(`data source ${site} has not answered`);
	return new Set(siteNamed(site)?.queues.keys());
}

/**
 * @param {Queue} queue
 * @returns {Field}
 */
function destinationField(queue) {
	const neighbours = store.state.queues.filter((other) => other.implemented && siteOf(other.address) === siteOf(queue.address));
	return {
		name: 'to_queue', label: 'To another queue', kind: 'choice', help: 'Otherwise each goes back to where it came from.',
		choices: neighbours.map(({ name }) => name).filter((name) => name !== queue.name),
	};
}

/**
 * A message that one service has skipped has still reached the other services of its source.
 * @param {Queue} queue
 * @param {Options} values
 */
function repeatWarning(queue, { to_queue }) {
	const address = to_queue ? fullAddress(nameAt(siteOf(queue.address), String(to_queue))) : '';
	const readers = store.queues.get(address)?.role === 'source' ? store.readers.get(address) ?? [] : [];
	return readers.length > 0 &&
		`Every service of ${to_queue} gets these as new messages, even if it has had them already: ${listed(readers.map(({ name }) => name))}.`;
}

/**
 * Sends back exactly these dead letters.
 * @param {Queue} queue
 * @param {Letter[]} letters
 * @param {string} which says how they were chosen
 * @returns {Form}
 */
export function redrive(queue, letters, which) {
	const [name, homes] = [shortAddress(queue.address), grouped(letters, ([, home]) => home ?? '')];
	const existing = homesFor(queue);
	const sent = (/** @type {Options} */ values) =>
		letters.filter(([, home]) => values.to_queue !== null || existing.has(home ?? '')).map(([number]) => number);
	/**
	 * @param {string} home
	 * @param {Options} values
	 */
	const fate = (home, values) => {
		if (values.to_queue !== null) return `${home && ` from ${home}`} to ${values.to_queue}`;
		if (existing.has(home)) return ` back to ${home}`;
		return home ? ` will stay, since queue ${home} no longer exists`
			: ' will stay unless you choose a queue: skipped by a service, or of no verified origin';
	};

	// At another data source each costs a request, and one is enough to tell its queue from a later one of that name.
	const checked = letters.slice(0, isHere(queue) ? MAX_LISTED : 1);
	return {
		title: `Redrive from ${name}`,
		about: which,
		verb: 'Redrive',
		fields: [destinationField(queue)],
		caution: (values) => repeatWarning(queue, values),
		...aboutMessages(queue, checked.map(([msg_no, , msg_time]) => [msg_no, msg_time]), ['id']),
		summary: (_, values) => [h('h3', {}, 'What will be sent'), h('ul', { class: 'losses' }, [...homes].map(([home, group]) =>
			h('li', {}, h('strong', {}, plural(group.length, 'message')), fate(home, values),
				group.length <= MAX_LISTED && h('small', {}, ` (no. ${group.map(([number]) => number).join(', ')})`))))],
		calls(values) {
			const numbers = sent(values);
			if (numbers.length === 0) throw new Error('Choose a queue to send to');
			return [{
				function: 'redrive_messages',
				arguments: { queue: name, msg_nos: `{${numbers.join(',')}}`, ...argumentsOf([destinationField(queue)], values) },
				returns: returning(queue, String(numbers.length)),
			}];
		},
		outcome(report, values) {
			const [done, asked] = [Number(valueIn(report)), sent(values).length];
			const left = letters.length - asked;
			return `Sent ${plural(done, 'message')} ${values.to_queue ? `to ${values.to_queue}` : 'back'}.${
				done < asked ? ` ${count(asked - done)} had left the queue, or ${asked - done === 1 ? 'was' : 'were'} in flight.` : ''}${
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
		caution: (values) => repeatWarning(queue, values),
		...about(queue),
		outcome: (report) => `Sent ${plural(Number(valueIn(report)), 'message')}.`,
	});
}
