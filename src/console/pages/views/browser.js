// Looks through a queue's messages, a page at a time.

import { Failure, get } from '../common/api.js';
import { h, keep } from '../common/dom.js';
import { count, time } from '../common/format.js';
import { messageView } from '../common/message.js';
import { isDeadLetterQueue, store } from '../common/store.js';
import { badge, button, download, empty, failure, table } from '../common/widgets.js';
import { openForm, showOutcome } from '../forms/dialog.js';
import { discard, redrive } from '../forms/queue-forms.js';

const PAGE_SIZE = 25;
const LONGEST_STRETCH = 20000;
const REQUEST_MS = 500;
const TIMED_OUT = '57014';
// Before the list refreshes itself, it rests this many times as long as the last load took.
const REST_FACTOR = 5;

/**
 * Opens a dialog that shows one message in full.
 * @param {Queue} queue
 * @param {string} msg_no
 */
async function view(queue, msg_no) {
	const title = `Message ${msg_no} in ${queue.name}`;
	try {
		/** @type {Message[]} */
		const [message] = await get('message', { queue: queue.name, msg_no });
		if (!message) throw new Error('the message has left the queue');
		/** @param {Form} form */
		const goOn = (form) => {
			dialog.close();
			openForm(form);
		};
		const dialog = showOutcome(title, messageView(message),
			button('Discard', () => goOn(discard(queue, msg_no)), 'danger'),
			isDeadLetterQueue(queue) && button('Redrive', () => goOn(redrive(queue, message.msg_id))),
			button('Save body', () => download(`${queue.name}-${msg_no}.json`, message.body)));
	} catch (error) {
		showOutcome(title, failure(error));
	}
}

function isPointedAt() {
	return document.querySelector('.messages tbody:hover') !== null;
}

/** @param {string} name the queue */
export function messageBrowser(name) {
	/** @type {Record<string, string>} */
	let filter = {};
	/** For each page up to the current one, the message number after which it starts. */
	let starts = [''];
	/** @type {{messages: Message[], after: string | null} | undefined} */
	let page;
	/** @type {unknown} */
	let trouble;
	let searched = 0;
	/** Counts the loads, so that one which has been superseded can tell and stop. */
	let loads = 0;
	let isLoading = false;
	let restsUntil = 0;
	/** How many messages the next request reads. */
	let stretch = 2;

	/**
	 * Makes one request, and sizes the next so that it takes about REQUEST_MS. A fixed size would
	 * not do, since a message may have a few bytes or many megabytes.
	 * @param {string} after
	 * @returns {Promise<{messages: Message[], after: string | null, searched: number}>}
	 */
	async function readStretch(after) {
		try {
			const part = await get('messages', { queue: name, after, stretch: String(stretch), ...filter });
			const growth = Math.min(16, REQUEST_MS / Math.max(1, part.ms));
			if (part.searched > 0) stretch = Math.min(LONGEST_STRETCH, Math.ceil(part.searched * growth));
			return part;
		} catch (error) {
			if (!(error instanceof Failure) || error.code !== TIMED_OUT || stretch === 1) throw error;
			stretch = 1;
			return { messages: [], after, searched: 0 };
		}
	}

	/**
	 * Fills the current page by as many requests as that takes. Between them, a search can show its
	 * progress or give way to a newer one.
	 * @param {boolean} showsProgress
	 */
	async function load(showsProgress) {
		const mine = ++loads;
		const start = performance.now();
		/** @type {Message[]} */
		let messages = [];
		/** @type {string | null} */
		let after = starts[starts.length - 1];
		isLoading = true;
		searched = 0;
		try {
			while (after !== null && messages.length < PAGE_SIZE) {
				const part = await readStretch(after);
				if (mine !== loads) return;
				messages = [...messages, ...part.messages];
				after = messages.length > PAGE_SIZE ? messages[PAGE_SIZE - 1].msg_no : part.after;
				searched += part.searched;
				if (showsProgress && (filter.text || performance.now() - start > REQUEST_MS)) {
					page = { messages: messages.slice(0, PAGE_SIZE), after };
					trouble = null;
					store.redraw();
				}
			}
			page = { messages: messages.slice(0, PAGE_SIZE), after };
			trouble = null;
		} catch (error) {
			if (mine !== loads) return;
			trouble = error;
		}
		isLoading = false;
		restsUntil = trouble ? 0 : performance.now() + REST_FACTOR * (performance.now() - start);
		store.redraw();
	}

	const inputs = [['text', 'Text in body, subject or headers'], ['subject', 'Subject'], ['id', 'Id'],
		['type', 'Type'], ['after', 'After number']]
		.map(([key, label]) => h('input', { name: key, type: 'search', placeholder: label, 'aria-label': label }));
	const search = h('form', { class: 'search' }, inputs, h('button', {}, 'Search'));
	search.onsubmit = (event) => {
		event.preventDefault();
		const { after = '', ...rest } = Object.fromEntries(
			inputs.filter((input) => input.value).map((input) => [input.name, input.value]));
		filter = rest;
		turnTo([after]);
	};

	/** @param {string[]} pages */
	function turnTo(pages) {
		starts = pages;
		load(true);
	}

	/** @param {Queue} queue */
	function results(queue) {
		const isFiltered = Object.keys(filter).length > 0 || starts[starts.length - 1] !== '';
		if (trouble && !store.outage) return failure(trouble);
		if (!page) return empty('Loading…');
		return table(page.messages, (message) => message.msg_no, [
			['No.', (message) => message.msg_no, 'number'],
			['Id', (message) => message.msg_id, 'number'],
			['Enqueued', (message) => time(message.msg_time), 'tight'],
			isDeadLetterQueue(queue)
				? ['Reason', ({ reason }) => h('span', { title: reason }, reason), 'subject']
				: ['State', (message) => message.state && badge(message.state)],
			['Type', (message) => message.msg_type, 'tight'],
			['Subject', (message) => message.msg_subject, 'subject'],
			['Body', (message) => h('code', {}, message.body), 'body'],
			['', (message) => button('View', () => view(queue, message.msg_no)), 'controls'],
		], isLoading && filter.text ? 'Nothing yet.' : isFiltered ? 'No message matches.' : 'The queue is empty.');
	}

	return {
		/**
		 * Reloads the page after a form has changed something. An unfiltered list also reloads by
		 * itself, unless the pointer is on it. A search does not, since it may take long.
		 * @param {boolean} hasChanged
		 */
		refresh(hasChanged) {
			const isIdle = !isLoading && !isPointedAt() && performance.now() > restsUntil;
			if (hasChanged || (isIdle && Object.keys(filter).length === 0)) load(hasChanged);
		},
		stop() {
			loads += 1;
		},
		/** @param {Queue} queue */
		render(queue) {
			const after = page?.after;
			const isSearching = isLoading && filter.text;
			return [keep(search), h('div', { class: 'messages' }, results(queue)), h('div', { class: 'heading pager' },
				h('p', {}, isSearching ? `Searching: ${count(searched)} messages so far…`
					: isPointedAt() && 'The list stands still while the pointer is on it.'),
				h('div', { class: 'actions' },
					starts.length > 1 && button('Previous', () => turnTo(starts.slice(0, -1))),
					!isSearching && after && button('Next', () => turnTo([...starts, after]))))];
		},
	};
}
