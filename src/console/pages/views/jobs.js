// A queue's tabs for its keys, its history and one job.

import { get } from '../common/api.js';
import { queueCondition } from '../common/conditions.js';
import { h, keep } from '../common/dom.js';
import { age, count } from '../common/format.js';
import { messageView, stateBadge } from '../common/message.js';
import { resource } from '../common/resource.js';
import { isHere, shortAddress, store } from '../common/store.js';
import { table } from '../common/table.js';
import { secondsOf, time } from '../common/time.js';
import { button, download, empty, facts, failure, optionText, queueHref, searchForm } from '../common/widgets.js';
import { hasDialog, showDialog } from '../forms/dialog.js';
import { formButton } from '../forms/form.js';
import { cancelJob, rescheduleJob } from '../forms/job-forms.js';
import { viewMessage } from './browser.js';

const PAGE_SIZE = 25;
const MAX_KEYS = 50;
// dbqueue.keys() stops counting here.
const WAITING_CAP = 1000;

/**
 * Where the stored options have nothing, a key has one place; 0 stands for any number.
 * @param {Options} options
 */
export function keyConcurrency({ key, key_concurrency = 1 }) {
	return key ? String(key_concurrency || 'no limit') : null;
}

/**
 * @param {Queue} queue
 * @param {KeyRow} row
 */
function headView(queue, { blocked_by, state, last_error }) {
	return blocked_by && [
		h('button', { type: 'button', class: 'link', onclick: () => viewMessage(queue, blocked_by) }, `message ${blocked_by}`), ' ',
		stateBadge(state, last_error ? 1 : 0), last_error && h('small', { class: 'trouble' }, last_error),
	];
}

/**
 * @param {Queue} opened
 * @returns {Tab}
 */
export function keysTab(opened) {
	let key = '';
	const list = resource(() => /** @type {Promise<KeyRow[]>} */ (get('keys', { queue: shortAddress(opened.address), key })),
		() => isHere(opened));
	const search = searchForm([['key', 'One key, exactly']], (filter) => {
		key = filter.key ?? '';
		list.restart();
	});
	return {
		refresh: list.refresh,
		stop: list.stop,
		render(queue) {
			const { options } = queue;
			const inFlight = (queueCondition(queue).leased ?? 0) + (queue.taken ?? 0);
			const limits = h('div', { class: 'card padded spaced', 'data-key': 'limits' }, facts([
				['Key', options.key ? h('code', {}, String(options.key)) : 'none'],
				['In flight for one key', keyConcurrency(options)],
				['Rate for one key', Boolean(options.key) && String(options.key_rate ?? 'no limit')],
				['In flight in all', options.concurrency ? `${count(inFlight)} of ${count(Number(options.concurrency))}` : `${count(inFlight)}, with no limit`],
				['Rate in all', String(options.rate ?? 'no limit')],
			]));
			if (!options.key) return [limits, empty('With a key, the messages of each customer or device go in order. Change sets one.')];
			return [limits, keep(search), list.render((rows) => table(rows, (row) => String(row.key), [
				['Key', (row) => row.key === null ? h('small', {}, 'no key') : h('code', {}, row.key), 'wraps', (row) => row.key],
				['Waiting', ({ waiting }) => `${count(waiting)}${waiting >= WAITING_CAP ? '+' : ''}`, 'number', (row) => row.waiting],
				['In flight', (row) => count(row.in_flight), 'number', (row) => row.in_flight],
				['Oldest', (row) => age(row.age), 'number', (row) => row.age],
				['Blocked by', (row) => headView(queue, row)],
			], key ? 'No message has that key.' : 'No key has a message.'),
			Number(list.value?.length) >= MAX_KEYS && `These ${MAX_KEYS} keys have waited longest. Search for any other.`)];
		},
	};
}

/**
 * @param {Queue} queue
 * @param {string} at when the message finished, which no other in this history did
 */
async function viewFinished(queue, at) {
	const title = `From the history of ${shortAddress(queue.address)}`;
	try {
		/** @type {Message[]} */
		const [message] = await get('finished', { queue: shortAddress(queue.address), at });
		if (!message) throw new Error('the message has left the history');
		if (!hasDialog()) {
			showDialog(title, messageView(message), button('Save body', () => download(`${queue.name}-${message.msg_no}.json`, message.body)));
		}
	} catch (error) {
		if (!hasDialog()) showDialog(title, failure(error));
	}
}

/** @param {{result?: string | null, error?: string | null}} ending */
function endingView({ result, error }) {
	return [result && h('code', {}, result), error && h('small', { class: 'trouble' }, error)];
}

/**
 * @param {Queue} opened
 * @returns {Tab}
 */
export function historyTab(opened) {
	/** @type {Record<string, string>} */
	let filter = {};
	/** For each page up to the current one, the time before which it starts. */
	let starts = [''];
	const list = resource(async () => {
		const before = starts[starts.length - 1];
		return { before, rows: /** @type {Message[]} */ (await get('finished', { queue: shortAddress(opened.address), before, ...filter })) };
	}, () => isHere(opened) && !filter.subject && !filter.outcome);
	const search = searchForm([['subject', 'Subject'], ['id', 'Id'], ['outcome', 'Any outcome', ['done', 'dead', 'expired', 'cancelled']]],
		(given) => {
			[filter, starts] = [given, ['']];
			list.restart();
		});
	const hasHistory = () => Boolean(store.queues.get(opened.address)?.options.history);
	return {
		refresh: (hasChanged) => hasHistory() && list.refresh(hasChanged),
		stop: list.stop,
		render(queue) {
			if (!hasHistory()) return empty('This queue keeps no history. With one, each message stays here with its outcome and result. Change sets it.');
			const { before, rows = [] } = list.value ?? {};
			const turn = (/** @type {string[]} */ pages) => () => {
				if (before !== starts.at(-1)) return;
				starts = pages;
				list.load();
			};
			return [keep(search), list.render(() => table(rows.slice(0, PAGE_SIZE), (row) => String(row.finished_at), [
				['Id', ({ msg_id }) => h('a', { href: queueHref(queue.address, 'job', msg_id) }, msg_id), 'number'],
				['Finished', (row) => time(row.finished_at), 'tight'],
				['Outcome', (row) => stateBadge(row.state, 0)],
				['After', (row) => age(secondsOf(String(row.finished_at)) - secondsOf(row.msg_time)), 'number'],
				['Attempts', (row) => row.msg_attempts, 'number'],
				rows.some((row) => row.msg_subject) && ['Subject', (row) => row.msg_subject, 'subject'],
				rows.some((row) => row.result ?? row.msg_error) &&
					['Result or last error', (row) => endingView({ result: row.result, error: row.msg_error }), 'reason'],
				['Body', (row) => h('code', {}, row.body), 'body'],
				['', (row) => button('View', () => viewFinished(queue, String(row.finished_at))), 'controls'],
			], Object.keys(filter).length > 0 ? 'No message matches.' : 'No message has finished yet.'),
			`Kept for ${optionText('queue', 'history', queue.options.history)}, the newest first.`,
			starts.length > 1 && button('Newer', turn(starts.slice(0, -1))),
			rows.length > PAGE_SIZE && button('Older', turn([...starts, String(rows[PAGE_SIZE - 1].finished_at)])))];
		},
	};
}

/**
 * @param {Queue} opened
 * @param {string} id
 * @returns {Tab}
 */
export function jobTab(opened, id) {
	const list = resource(() => /** @type {Promise<JobRow[]>} */ (get('job', { queue: shortAddress(opened.address), id })),
		() => isHere(opened));
	const search = searchForm([['id', 'The id that enqueue returned']], (filter) => {
		location.hash = queueHref(opened.address, 'job', (filter.id ?? '').trim());
	}, 'Look up');
	/** @type {HTMLInputElement} */ (search.querySelector('input')).value = id;
	return {
		refresh: (hasChanged) => id && list.refresh(hasChanged),
		stop: list.stop,
		render(queue) {
			if (!id) return [keep(search), empty('Give an id to see what has become of that job, and to cancel or reschedule it.')];
			const isWaiting = list.value?.some(({ state }) => ['ready', 'delayed', 'in the queue'].includes(state));
			return [keep(search), list.render((rows) => table(rows, (row) => `${row.msg_no} ${row.finished_at}`, [
				['No.', (row) => row.msg_no, 'number'],
				['State', (row) => stateBadge(row.state, row.attempts)],
				['Attempts', (row) => row.attempts, 'number'],
				['Due', (row) => row.finished_at ? '–' : time(row.due), 'tight'],
				['Finished', (row) => time(row.finished_at), 'tight'],
				['Result or last error', (row) => endingView({ result: row.result, error: row.last_error }), 'reason'],
				['', ({ msg_no, finished_at }) =>
					button('View', () => finished_at ? viewFinished(queue, finished_at) : viewMessage(queue, msg_no)), 'controls'],
			], `The queue has no message with id ${id}${queue.options.history ? ', and nor has its history' : '. It keeps no history of those that have left'}.`),
			null, isWaiting && [
				formButton('Reschedule', () => rescheduleJob(queue, id)),
				formButton('Cancel job', () => cancelJob(queue, id), 'danger'),
			])];
		},
	};
}
