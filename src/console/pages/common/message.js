// One message in full, and what lists of messages have in common.

import { h } from './dom.js';
import { count, indented } from './format.js';
import { time } from './time.js';
import { badge, facts } from './widgets.js';

const MAX_SHOWN = 100000;

/** @param {string} json */
export function jsonView(json) {
	return [
		h('pre', { class: 'json', tabindex: 0 }, indented(json.slice(0, MAX_SHOWN))),
		json.length > MAX_SHOWN &&
			h('small', {}, `These are the first ${count(MAX_SHOWN)} of ${count(json.length)} characters.`),
	];
}

/**
 * The server calls a message delayed whether it has yet to start or has failed.
 * @param {string | null | undefined} state
 * @param {number} attempts
 */
export function stateBadge(state, attempts) {
	return state && badge(state === 'delayed' && attempts > 0 ? 'retrying' : state);
}

/** @param {Message} message */
export function messageView(message) {
	const isLeased = message.state === 'leased';
	return h('article', {},
		facts([
			['Number', message.msg_no],
			['Id', message.msg_id],
			['Type', message.msg_type],
			['State', stateBadge(message.state, message.msg_attempts)],
			['Subject', message.msg_subject],
			['Priority', Number(message.msg_priority) || null],
			['Enqueued', time(message.msg_time)],
			['Sender', message.msg_sender],
			['Origin', message.msg_origin],
			[isLeased ? 'Leased until' : 'Due', message.msg_due && time(message.msg_due)],
			['Expires', message.msg_expires && time(message.msg_expires)],
			['Finished', message.finished_at && time(message.finished_at)],
			['Attempts', Number(message.msg_attempts) || null],
			['Holder', isLeased && message.msg_holder],
			['Dead letter from', message.dead_from],
			['Skipped by', message.dead_service],
			['Failed', message.dead_at && time(message.dead_at)],
			['Reason', message.reason],
			['Last error', message.msg_error ?? (message.dead_error !== message.reason && message.dead_error)],
		]),
		h('h3', {}, 'Body'), jsonView(message.body),
		message.result && [h('h3', {}, 'Result'), jsonView(message.result)],
		message.msg_headers && [h('h3', {}, 'Headers'), jsonView(message.msg_headers)]);
}
