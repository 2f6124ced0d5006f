// Looks through a queue's messages, a page at a time.

import { get } from '../common/api.js';
import { h, keep } from '../common/dom.js';
import { count, plural } from '../common/format.js';
import { messageView, stateBadge } from '../common/message.js';
import { resource } from '../common/resource.js';
import { isDeadLetterQueue, isHere, shortAddress, store } from '../common/store.js';
import { table } from '../common/table.js';
import { time } from '../common/time.js';
import { button, download, failure, notify, queueHref, searchForm } from '../common/widgets.js';
import { hasDialog, showDialog } from '../forms/dialog.js';
import { formButton, makeAndOpenForm } from '../forms/form.js';
import { cancelJob, rescheduleJob } from '../forms/job-forms.js';
import { discard, redrive, redriveAll } from '../forms/message-forms.js';
import { requireSameQueue, stretchReader } from './stretches.js';

const PAGE_SIZE = 25;
const MAX_REDRIVEN = 100000;
const SLOW_MS = 500;

/** @typedef {{start: string, messages: Message[], after: string | null}} MessagePage */

/** @param {Queue} queue */
export function hasJobs(queue) {
	return store.state.is_updated && queue.implemented && queue.role === 'target';
}

/**
 * @param {Queue} queue
 * @param {string} msg_no
 * @returns {Promise<Message>}
 */
async function fetchMessage(queue, msg_no) {
	const [message] = await get('message', { queue: shortAddress(queue.address), msg_no });
	if (!message) throw new Error('the message has left the queue');
	requireSameQueue(queue, message);
	return message;
}

/**
 * @param {Queue} queue
 * @param {Message[]} messages
 */
function redriveChosen(queue, messages) {
	return redrive(queue, messages.map(({ msg_no, home, msg_time }) => [msg_no, home ?? null, msg_time]), 'Sends back only what you have chosen.');
}

/**
 * Opens a dialog that shows one message in full.
 * @param {Queue} queue
 * @param {string} msg_no
 */
export async function viewMessage(queue, msg_no) {
	const [title, page] = [`Message ${msg_no} in ${shortAddress(queue.address)}`, location.hash];
	const isWanted = () => location.hash === page && !hasDialog();
	try {
		const message = await fetchMessage(queue, msg_no);
		/** @type {(label: string, make: () => Form, style?: 'danger') => Node} */
		const goOn = (label, make, style) => button(label, () => {
			dialog.close();
			makeAndOpenForm(label, make);
		}, style);
		const isWaiting = hasJobs(queue) && ['ready', 'delayed'].includes(message.state ?? 'ready');
		if (!isWanted()) return;
		const dialog = showDialog(title, messageView(message),
			goOn('Discard', () => discard(queue, [message]), 'danger'),
			isWaiting && !message.dead_from && [
				goOn('Cancel job', () => cancelJob(queue, message.msg_id), 'danger'),
				goOn('Reschedule', () => rescheduleJob(queue, message.msg_id)),
			],
			hasJobs(queue) && (message.dead_from || isDeadLetterQueue(queue)) && goOn('Redrive', () => redriveChosen(queue, [message])),
			button('Save body', () => download(`${queue.name}-${msg_no}.json`, message.body)));
	} catch (error) {
		if (isWanted()) showDialog(title, failure(error));
	}
}

/**
 * @param {Queue} queue
 * @param {Message[]} messages
 * @returns {(Column<Message> | false)[]}
 */
function columnsFor(queue, messages) {
	const hasLetters = messages.some(({ dead_from }) => dead_from);
	const has = (/** @type {keyof Message} */ member) => messages.some((message) => message[member]);
	return [
		['No.', ({ msg_no }) => msg_no, 'number'],
		['Id', ({ msg_id }) => hasJobs(queue) ? h('a', { href: queueHref(queue.address, 'job', msg_id) }, msg_id) : msg_id, 'number'],
		hasLetters ? ['Failed', ({ dead_at }) => time(dead_at), 'tight'] : ['Enqueued', ({ msg_time }) => time(msg_time), 'tight'],
		hasLetters && ['From', ({ dead_from, dead_service }) => [dead_from, dead_service && h('small', {}, ` skipped by ${dead_service}`)]],
		hasLetters && ['Reason', ({ reason, dead_error }) =>
			[reason, dead_error && dead_error !== reason && h('small', { class: 'line' }, dead_error)], 'reason'],
		!hasLetters && queue.role === 'target' && has('state') && ['State', ({ state, msg_attempts, msg_due }) => [
			stateBadge(state, msg_attempts),
			['delayed', 'leased'].includes(state ?? '') && h('small', { class: 'line tight' }, `until ${time(msg_due)}`),
		]],
		!hasLetters && has('msg_attempts') && ['Attempts', ({ msg_attempts }) => msg_attempts, 'number'],
		!hasLetters && has('msg_error') && ['Last error', ({ msg_error }) => h('small', { class: 'trouble' }, msg_error), 'reason'],
		(queue.options.ordering === 'priority' || has('msg_priority')) && ['Priority', ({ msg_priority }) => msg_priority, 'number'],
		queue.message_types.length > 1 && ['Type', ({ msg_type }) => msg_type, 'tight'],
		has('msg_subject') && ['Subject', ({ msg_subject }) => msg_subject, 'subject'],
		['Body', ({ body }) => h('code', {}, body), 'body'],
		['', ({ msg_no }) => button('View', () => viewMessage(queue, msg_no)), 'controls'],
	];
}

/**
 * @param {Queue} opened the queue as it was when its page was opened
 * @returns {Tab & {redriveButton: (queue: Queue) => Child}}
 */
export function messageBrowser(opened) {
	const read = stretchReader(opened);
	/** @type {Record<string, string>} */
	let filter = {};
	/** For each page up to the current one, the message number after which it starts. */
	let starts = [''];
	/** @type {Set<string>} */
	const chosen = new Set();
	let searched = 0;

	/**
	 * Fills the current page by as many requests as that takes.
	 * @param {(part: MessagePage) => void} show
	 * @param {() => boolean} isWanted
	 * @returns {Promise<MessagePage>}
	 */
	async function fillPage(show, isWanted) {
		const [began, query, start] = [performance.now(), filter, starts[starts.length - 1]];
		const isNew = list.value?.start !== start;
		/** @type {Message[]} */
		let messages = [];
		/** @type {string | null} */
		let after = start;
		searched = 0;
		while (after !== null && messages.length < PAGE_SIZE && isWanted()) {
			const part = await read(query, after);
			messages = [...messages, ...part.messages];
			after = messages.length > PAGE_SIZE ? messages[PAGE_SIZE - 1].msg_no : part.after;
			messages = messages.slice(0, PAGE_SIZE);
			searched += part.searched;
			if (isNew && performance.now() - began > SLOW_MS) show({ start, messages, after });
		}

		// The last messages of the queue have gone from under this page.
		if (messages.length === 0 && starts.length > 1 && isWanted()) {
			starts = starts.slice(0, -1);
			return fillPage(show, isWanted);
		}
		return { start, messages, after };
	}

	// A search may take long, and so does a request to another data source.
	const list = resource(fillPage, () => Object.keys(filter).length === 0 && isHere(opened));

	/** @param {string[]} pages */
	function turnTo(pages) {
		starts = pages;
		chosen.clear();
		list.load();
		store.redraw();
	}

	/** @type {Parameters<typeof searchForm>[0]} */
	const boxes = [['text', 'Text in body, subject or headers'], ['subject', 'Subject'], ['id', 'Id']];
	if (opened.message_types.length > 1) boxes.push(['type', 'Any type', opened.message_types]);
	if (isDeadLetterQueue(opened)) boxes.push(['origin', 'From queue']);
	else if (hasJobs(opened) && isHere(opened)) boxes.push(['state', 'Any state', ['ready', 'delayed', 'retrying', 'leased']]);
	const search = searchForm([...boxes, ['after', 'After number']], ({ after = '', ...rest }) => {
		[filter, starts] = [rest, [after.trim()]];
		chosen.clear();
		list.restart();
	});

	/**
	 * Finds every message that the search matches, so that the form can name each by its number.
	 * @param {Queue} queue
	 */
	async function redriveMatching(queue) {
		const [query, page] = [filter, location.hash];
		/** @type {Letter[]} */
		let letters = [];
		/** @type {string | null} */
		let after = starts[0];
		for (let requests = 0; after !== null && letters.length < MAX_REDRIVEN && location.hash === page; requests += 1) {
			if (requests > 4) notify(`Found ${plural(letters.length, 'message')} so far…`);
			const part = await read({ ...query, numbers: 'true' }, after);
			[letters, after] = [letters.concat(part.numbers), part.after];
		}
		const isFiltered = Object.keys(query).length > 0 || starts[0] !== '';
		if (letters.length === 0) throw new Error(isFiltered ? 'no message matches the search' : 'the queue is empty');
		const which = isFiltered ? 'the messages that match the search' : 'the messages that the queue holds now';
		return redrive(queue, letters,
			after === null ? `Sends back ${which}.` : `Sends back the first ${count(letters.length)} of ${which}. Do it again for the rest.`);
	}

	/**
	 * @param {string} label
	 * @param {Message[]} messages
	 */
	function checkbox(label, messages) {
		const isChecked = messages.every(({ msg_no }) => chosen.has(msg_no));
		return h('input', { type: 'checkbox', 'aria-label': label, checked: isChecked, onchange() {
			for (const { msg_no } of messages) chosen[isChecked ? 'delete' : 'add'](msg_no);
			store.redraw();
		} });
	}

	/**
	 * @param {Queue} queue
	 * @param {Message[]} messages
	 */
	function results(queue, messages) {
		const isFiltered = Object.keys(filter).length > 0 || starts[0] !== '';
		return h('div', { class: 'messages' }, table(messages, (message) => message.msg_no, [
			[checkbox('Choose all', messages), (message) => checkbox(`Choose message ${message.msg_no}`, [message]), 'tight'],
			...columnsFor(queue, messages),
		], list.value?.after ? 'Nothing so far.' : isFiltered ? 'No message matches.' : 'The queue is empty.'));
	}

	const hasLetters = (/** @type {Queue} */ queue) =>
		isDeadLetterQueue(queue) || Boolean(list.value?.messages.some(({ dead_from }) => dead_from));

	const ticked = () => list.value?.messages.filter(({ msg_no }) => chosen.has(msg_no)) ?? [];

	/** @param {Queue} queue */
	function redriveForm(queue) {
		if (!store.state.is_updated) return redriveAll(queue);
		return ticked().length > 0 ? redriveChosen(queue, ticked()) : redriveMatching(queue);
	}

	return {
		refresh: list.refresh,
		stop: list.stop,
		redriveButton: (queue) => (isHere(queue) || hasJobs(queue)) && queue.role === 'target' && hasLetters(queue) &&
			formButton('Redrive', () => redriveForm(queue)),
		render(queue) {
			const { start, after } = list.value ?? {};
			const picked = ticked();
			const isSearching = list.isLoading && Object.keys(filter).length > 0;

			// A click counts only while its page is the one that is shown, so a double click skips none.
			const turn = (/** @type {() => string[]} */ pages) => () => start === starts.at(-1) && turnTo(pages());
			return [keep(search), list.render((page) => results(queue, page.messages),
				isSearching ? `Searching: ${plural(searched, 'message')} so far…` : starts.length > 1 && `Page ${starts.length}`,
				isSearching && button('Stop searching', () => {
					list.stop();
					store.redraw();
				}),
				picked.length > 0 && [
					hasJobs(queue) && hasLetters(queue) && formButton('Redrive chosen', () => redriveChosen(queue, picked)),
					formButton('Discard chosen', () => discard(queue, picked), 'danger'),
				],
				starts.length > 1 && button('Previous', turn(() => starts.slice(0, -1))),
				!isSearching && after && button('Next', turn(() => [...starts, after])))];
		},
	};
}
