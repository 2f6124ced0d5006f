// One message in full.

import { h } from './dom.js';
import { count, indented, time } from './format.js';
import { badge, facts } from './widgets.js';

const MAX_SHOWN = 100000;

/** @param {string} json */
function jsonView(json) {
	return [
		h('pre', { class: 'json' }, indented(json.slice(0, MAX_SHOWN))),
		json.length > MAX_SHOWN &&
			h('small', {}, `These are the first ${count(MAX_SHOWN)} of ${count(json.length)} characters.`),
	];
}

/** @param {Message} message */
export function messageView(message) {
	return h('article', {},
		facts([
			['Number', message.msg_no],
			['Id', message.msg_id],
			['Type', message.msg_type],
			['State', message.state && badge(message.state)],
			['Subject', message.msg_subject],
			['Priority', Number(message.msg_priority) || null],
			['Enqueued', time(message.msg_time)],
			['Sender', message.msg_sender],
			['Origin', message.msg_origin],
			['Due', message.msg_due && time(message.msg_due)],
			['Expires', message.msg_expires && time(message.msg_expires)],
			['Attempts', Number(message.msg_attempts) || null],
			['Holder', message.state === 'leased' && message.msg_holder],
			['Last error', message.msg_error],
		]),
		h('h3', {}, 'Body'), jsonView(message.body),
		message.msg_headers && [h('h3', {}, 'Headers'), jsonView(message.msg_headers)]);
}
