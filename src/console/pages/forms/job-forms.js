// Forms that cancel and reschedule a job.

import { h } from '../common/dom.js';
import { count, plural } from '../common/format.js';
import { isHere, shortAddress } from '../common/store.js';
import { time } from '../common/time.js';
import { argumentsOf, timeField, valueIn } from './forms.js';
import { about, returning } from './queue-forms.js';

/** @type {Field} A job that is debounced may never stay as it was shown for long enough. */
const TAKES_CHANGES = {
	name: 'takes_changes', label: 'Even if the job is replaced meanwhile', kind: 'flag',
	help: 'It then reaches whatever waits with this id when you confirm.',
};

/** @param {Entry} job */
function waitingIn(job) {
	return /** @type {string[]} */ (job.options.waiting).length;
}

/** @param {Entry} job */
function messagesView(job) {
	const { first = [] } = job;
	return [
		first.map(({ msg_no, due, body }) => h('li', { class: 'cut' }, `Message ${msg_no}`, due && `, due ${time(due)}`, ' ', h('code', {}, body))),
		waitingIn(job) > first.length && h('li', {}, `and ${count(waitingIn(job) - first.length)} more`),
	];
}

/**
 * A job is every waiting message that has its id, so the form lists them all.
 * @param {'cancel' | 'reschedule'} action
 * @param {string} done what the outcome calls it
 * @param {Queue} queue
 * @param {string} id
 * @param {Pick<Form, 'title' | 'about' | 'verb' | 'isDangerous' | 'fields'>} form
 * @returns {Form}
 */
function jobForm(action, done, queue, id, form) {
	const name = shortAddress(queue.address);
	const key = `job ${name} ${id}`;
	return {
		...form,
		fields: [...form.fields, TAKES_CHANGES],
		...about(queue, { [key]: ['options'] }),
		waives: (values) => values.takes_changes ? [key] : [],
		reachesSites: !isHere(queue),
		summary: (shown) => [h('h3', {}, action === 'cancel' ? 'What will go' : 'What will change'), h('ul', { class: 'losses' },
			h('li', {}, h('strong', {}, plural(waitingIn(shown[key]), 'message')), ` with id ${id} in ${name}`), messagesView(shown[key]))],
		calls(values, shown) {
			if (waitingIn(shown[key]) === 0) throw new Error('It is too late: this job is in flight, or has finished');
			return [{
				function: action,
				arguments: { queue: name, id, ...argumentsOf(form.fields, values) },
				returns: values.takes_changes ? undefined : returning(queue, String(waitingIn(shown[key]))),
			}];
		},
		outcome(report) {
			const reached = Number(valueIn(report));
			const missed = Number(/** @type {string[] | undefined} */ (report.changes[key]?.before?.options.waiting)?.length) - reached;
			return `${done} ${plural(reached, 'message')}.${
				missed > 0 ? ` ${count(missed)} ${missed === 1 ? 'was' : 'were'} in flight, or had finished.` : ''}`;
		},
	};
}

/**
 * @param {Queue} queue
 * @param {string} id
 */
export function cancelJob(queue, id) {
	return jobForm('cancel', 'Cancelled', queue, id, {
		title: `Cancel job ${id}`,
		about: 'Removes each message with this id that is not in flight. This cannot be undone.',
		verb: 'Cancel the job',
		isDangerous: true,
		fields: [],
	});
}

/**
 * @param {Queue} queue
 * @param {string} id
 */
export function rescheduleJob(queue, id) {
	return jobForm('reschedule', 'Rescheduled', queue, id, {
		title: `Reschedule job ${id}`,
		about: 'Gives each message with this id that is not in flight another due time. It keeps its attempts.',
		verb: 'Reschedule',
		fields: [{ ...timeField('run_at', 'Due at'), isRequired: true }],
	});
}
