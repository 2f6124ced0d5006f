// Forms that steer a service, a QTM or a capture, and those for listeners and schedulers.

import { get } from '../common/api.js';
import { queueCondition, serviceCondition } from '../common/conditions.js';
import { h } from '../common/dom.js';
import { plural, sentence } from '../common/format.js';
import { messageView } from '../common/message.js';
import { problemsAt } from '../common/sites.js';
import { fullAddress, routeOf, shortAddress, store } from '../common/store.js';
import { time } from '../common/time.js';
import { alert } from '../common/widgets.js';
import { argumentsOf, callForm, dropForm, nameField, SHOWS_SECRET, timeField, valueIn, withPlanNote } from './forms.js';
import { nameOf, qtmChoices } from './service-forms.js';

/**
 * Ties a form to a service and its definition. Of one that is another data source's own, the catalog has none.
 * @param {string} name
 * @returns {Form['subjects']}
 */
function serviceNamed(name) {
	const isKnown = !name.includes(':') || store.state.services.some((service) => nameOf(service) === name);
	return isKnown ? { [`service ${name}`]: ['id', 'options'] } : undefined;
}

/**
 * Says whether something is now paused, as the database has it.
 * @param {Changes[string] | undefined} change
 * @param {string} title
 * @param {[paused: string, running: string]} states
 * @param {boolean} pauses
 */
function pauseOutcome(change, title, states, pauses) {
	const asked = states[pauses ? 0 : 1];
	if (!change) return `${title} is now ${asked}, as its own data source has answered.`;
	const { before, after } = change;
	const state = states[after?.is_paused ? 0 : 1];
	if (after?.is_plan) return withPlanNote(`${title} is to be ${state}.`, after);
	return before?.is_paused === after?.is_paused ? `${title} was ${states[0] === state ? `${state} already` : `not ${states[0]}`}.`
		: `${title} is ${state}.`;
}

/**
 * @param {'pause' | 'resume'} action
 * @param {string} name
 */
export function pauseOrResume(action, name) {
	return callForm(action, { service: name }, {
		title: `${sentence(action)} ${name}`,
		about: action === 'pause' ? 'Its messages wait until it is resumed.'
			: 'It goes on from where it stopped. This also clears any note of messages that it has lost.',
		verb: sentence(action),
		subjects: serviceNamed(name),
		reachesSites: !serviceNamed(name),
		caution: () => store.state.services.some((service) => service.name === name && service.state === 'held') &&
			'It is held because this database is a copy. Resumed, it acts on the real world, so stop the original first.',
		outcome: ({ changes }) => pauseOutcome(changes[`service ${name}`], `Service ${name}`, ['paused', 'resumed'], action === 'pause'),
	});
}

/**
 * @param {'stop' | 'start'} action
 * @param {string} name
 */
export function stopOrStartQtm(action, name) {
	const key = `qtm ${name}`;

	// Another data source's QTM "default" is in the catalog only once it has been changed.
	const isKnown = store.state.qtms.some((qtm) => qtm.name === name);
	return callForm(`${action}_qtm`, { name }, {
		title: `${sentence(action)} QTM ${name}`,
		about: action === 'stop' ? 'Its services wait until it is started.' : 'Its services go on from where they stopped.',
		verb: sentence(action),
		...(isKnown ? { subjects: { [key]: ['id'] } } : { scope: 'entities' }),
		outcome: ({ changes }) => pauseOutcome(changes[key], `QTM ${name}`, ['stopped', 'started'], action === 'stop'),
		reachesSites: name.includes(':') && !isKnown,
	});
}

/** @param {string} name */
export function runNow(name) {
	return callForm('run_now', { service: name }, {
		title: `Run ${name} now`,
		about: 'It sends its backlog whatever its schedule says, and if it is waiting to try again, it does so at once.',
		verb: 'Run now',
		subjects: serviceNamed(name),
		reachesSites: name.includes(':'),
		outcome: ({ changes }) => changes[`service ${name}`]?.after?.backlog === '0' ? `Service ${name} has nothing to send.`
			: `Service ${name} has been asked to run.`,
	});
}

/**
 * @param {string} queue
 * @param {Record<string, string>} query
 * @returns {Promise<Message | undefined>} undefined also if the role may not read the queue
 */
async function peekAt(queue, query) {
	const answer = await get(query.msg_no ? 'message' : 'messages', { queue: shortAddress(queue), ...query }).catch(() => []);
	return (answer.messages ?? answer)[0];
}

/**
 * The server skips this message or none, whatever has happened since the form was opened.
 * @param {string} name
 * @param {string} msg_no
 * @param {string} problem
 * @param {{source: string, deadLetters: string}} [remedy] the dead-letter queue that the source has to get first
 * @returns {Promise<Form>}
 */
export async function skip(name, msg_no, problem, remedy) {
	const service = store.state.services.find((other) => nameOf(other) === name);
	const source = service && routeOf(service).from;
	const message = source ? await peekAt(source, { msg_no }) : undefined;

	// Someone may have given the source a dead-letter queue since the remedy was written.
	const key = `queue ${remedy?.source}`;
	const lacks = (/** @type {Inventory} */ shown) => key in shown && !shown[key].options.dead_letter;
	/** @type {Call[]} */
	const first = !remedy ? [] : [
		{ function: 'create_queue', arguments: { name: remedy.deadLetters, if_not_exists: true } },
		{ function: 'set_option', arguments: { kind: 'queue', name: remedy.source, option: 'dead_letter', value: remedy.deadLetters } },
	];
	return {
		title: `Skip message ${msg_no} of ${name}`,
		about: 'Moves it to the dead-letter queue of its source, so that the messages behind it can go.',
		fields: [],
		subjects: { ...serviceNamed(name), ...(remedy && { [key]: ['id', 'options'] }) },
		calls: (_, shown) => [...(lacks(shown) ? first : []), { function: 'skip_message', arguments: { service: name, msg_no } }],
		verb: 'Skip',
		isDangerous: true,
		reachesSites: name.includes(':'),
		summary: (shown) => [
			lacks(shown) && h('p', {}, `Queue ${remedy?.source} has none, and will get ${remedy?.deadLetters}.`),
			alert('error', sentence(problem)), message && messageView(message),
		],
		outcome: () => `Skipped message ${msg_no}. It is now a dead letter.`,
	};
}

/**
 * Says how far back a service can go.
 * @param {string} source
 * @param {Message | undefined} oldest
 */
function retention(source, oldest) {
	const queue = store.queues.get(source);
	const stored = queue && queueCondition(queue).stored;
	if (stored === 0) return alert('warning', 'The source retains no message, so there is nothing to send again.');
	return oldest && h('p', {}, `The source retains ${typeof stored === 'number' ? plural(stored, 'message') : 'messages'}. `,
		`The oldest is number ${oldest.msg_no}, of ${time(oldest.msg_time)}.`);
}

/**
 * Says what a rewind has done, by the backlog before and after it.
 * @param {string} title
 * @param {Changes[string] | undefined} change
 */
function rewound(title, change) {
	const [before, after] = [change?.before?.backlog, change?.after?.backlog].map(Number);
	if (Number.isNaN(before + after)) return `${title} has been rewound. Its backlog shows what is sent again.`;
	if (after === 0) return 'Nothing will be sent again, since the source retains nothing from there on.';
	return after <= before ? `${title} has no more to send than before: its backlog is ${plural(after, 'message')}.`
		: `${title} has gone back, and has ${plural(after, 'message')} to send.`;
}

/** @type {Field} */
const FROM_NUMBER = { name: 'msg_no', label: 'From message number', kind: 'integer', help: 'With 0, all that is retained.' };

/**
 * Has a field for where a rewind starts also say how many messages the source retains from there on.
 * @param {Field} field
 * @param {string} source
 * @returns {Field}
 */
function withCount(field, source) {
	const queue = shortAddress(source);
	return queue.includes(':') ? field : {
		...field,
		async explain(values) {
			const reading = await field.explain?.(values);
			const start = { [field.name]: String(field.convert?.(values) ?? values[field.name]) };

			// The role may be allowed to rewind, but not to read.
			const retained = await get('retained', { queue, ...start }).catch(() => null);
			return `${reading ?? ''}${retained === null ? '' : ` From there on, the source retains ${plural(retained, 'message')}.`}`;
		},
	};
}

/**
 * @param {Service} service
 * @returns {Promise<Form>}
 */
export async function rewind(service) {
	const [name, source] = [nameOf(service), routeOf(service).from ?? ''];
	const isElsewhere = name.includes(':');
	const verb = service.kind === 'subscription' ? 'Replay' : 'Rewind';
	const oldest = await peekAt(source, { stretch: '1' });
	const fields = [FROM_NUMBER, ...(store.state.is_updated ? [timeField('at', 'Or from the time')] : [])]
		.map((field) => withCount(field, source));
	return {
		title: `${verb} ${name}`,
		about: 'Sends again what the source still retains. The other end gets those messages twice.',
		verb,
		isDangerous: true,
		fields,
		subjects: serviceNamed(name),
		reachesSites: isElsewhere,
		summary: () => retention(source, oldest),
		calls(values) {
			const given = argumentsOf(fields, values);
			if (Object.keys(given).length !== 1) throw new Error(fields.length > 1 ? 'Give either a number or a time' : 'Give a number');
			return [{ function: 'at' in given ? 'rewind_to' : 'rewind', arguments: { service: name, ...given } }];
		},
		outcome: (report) => valueIn(report) === null ? 'Nothing will be sent again, since nothing that it has passed is retained from then on.'
			: rewound(`Service ${name}`, report.changes[`service ${name}`]),
	};
}

/**
 * @param {Service} service
 * @param {string} listener
 */
export async function rewindListener(service, listener) {
	const [key, source] = [`listener ${service.name} ${listener}`, fullAddress(service.source)];
	const oldest = await peekAt(source, { stretch: '1' });
	return callForm('rewind_listener', { publisher: service.name, listener }, {
		title: `Rewind listener ${listener}`,
		about: 'Sends it again what the source still retains. The other listeners are not affected.',
		verb: 'Rewind',
		isDangerous: true,
		fields: [{ ...withCount(FROM_NUMBER, source), isRequired: true }],
		subjects: { ...serviceNamed(service.name), [key]: ['id'] },
		summary: () => retention(source, oldest),
		outcome: ({ changes }) => rewound(`Listener ${listener}`, changes[key]),
	});
}

/**
 * Whether Run now would do anything for it.
 * @param {Service} service
 */
export function canRunNow(service) {
	const { state } = serviceCondition(service);
	const isReachable = service.state !== null || store.state.is_updated;
	return isReachable && (state === 'retrying' || (state === 'scheduled' && service.kind === 'transfer'));
}

/** @param {string} publisher */
export function addListener(publisher) {
	return callForm('add_listener', { publisher }, {
		title: `New listener of ${publisher}`,
		about: 'It starts at the oldest message in the queue.',
		fields: [{ ...nameField('billing'), name: 'listener' }],
		subjects: serviceNamed(publisher),
		...SHOWS_SECRET,
	});
}

/**
 * @param {string} publisher
 * @param {string} listener
 */
export function dropListener(publisher, listener) {
	return dropForm('drop_listener', { publisher, listener }, `listener ${publisher} ${listener}`,
		{ force: 'Even if it has messages yet to confirm.' });
}

/**
 * @param {string} service
 * @param {string} [listener]
 */
export function rotateSecret(service, listener) {
	return callForm('rotate_secret', { service, ...(listener && { listener }) }, {
		title: `New secret for ${listener ?? service}`,
		about: 'The old secret stops working, and whoever uses it is shut out until they have the new one.',
		verb: 'Replace',
		isDangerous: true,
		subjects: { ...serviceNamed(service), ...(listener && { [`listener ${service} ${listener}`]: ['id'] }) },
		...SHOWS_SECRET,
	});
}

/**
 * Adds a scheduler, or gives one another weight by dropping it first.
 * @param {string} worker_group
 * @param {Scheduler} [present]
 * @returns {Form}
 */
export function setScheduler(worker_group, present) {
	const taken = store.state.schedulers.filter((row) => row.worker_group === worker_group).map((row) => row.qtm);
	const choices = qtmChoices().filter((name) => !name.includes(':') && !taken.includes(name));
	return {
		title: present ? `Change scheduler ${present.qtm}` : `New scheduler of ${worker_group}`,
		about: 'The live QTM of highest weight runs the group. Its own has weight 1.',
		verb: present ? 'Change' : 'Add',
		fields: [
			{ name: 'qtm', label: 'QTM', kind: 'choice', choices, isRequired: true, isShown: () => !present },
			{ name: 'weight', label: 'Weight', kind: 'integer', isRequired: true, value: present?.weight },
		],
		subjects: { ...serviceNamed(worker_group), ...(present && { [`scheduler ${worker_group} ${present.qtm}`]: ['options'] }) },
		calls({ qtm = present?.qtm ?? null, weight }) {
			/** @type {Call[]} */
			const calls = [
				{ function: 'drop_scheduler', arguments: { worker_group, qtm } },
				{ function: 'add_scheduler', arguments: { worker_group, qtm, weight } },
			];
			return !present ? calls.slice(1) : present.weight === weight ? [] : calls;
		},
		outcome({ changes }, { qtm = present?.qtm ?? null }) {
			const weight = changes[`scheduler ${worker_group} ${qtm}`]?.after?.options.weight;
			return `QTM ${qtm} is a scheduler of ${worker_group}, with weight ${weight}.`;
		},
	};
}

/** @param {Scheduler} scheduler */
export function dropScheduler({ worker_group, qtm }) {
	return dropForm('drop_scheduler', { worker_group, qtm }, `scheduler ${worker_group} ${qtm}`, { about: 'The QTM itself stays.' });
}

/**
 * @param {Capture} capture
 * @returns {Form}
 */
export function startBackfill({ name, source_table, queue }) {
	return {
		title: `Backfill ${name}`,
		about: `Sends the rows that ${source_table} has now to ${queue}, beside its live changes. ` +
			'It goes on after this form has closed, but may be interrupted if the console ends.',
		verb: 'Start',
		fields: [{ name: 'batch_size', label: 'Rows in a transaction', value: '1000', isRequired: true }],
		subjects: { [`capture ${name}`]: ['id', 'options'] },
		calls: ({ batch_size }) => [{ function: 'backfill', arguments: { capture: name, batch_size: batch_size ?? '' } }],
		outcome: () => 'The backfill has started.',
	};
}

/**
 * @param {string} name
 */
export function resumeCapture(name) {
	const [key, [site, bare]] = [`gaps ${name}`, name.split(':')];
	const reported = problemsAt(site, `capture ${bare}`).filter(({ remedy }) => remedy?.includes('resume_capture')).map(({ problem }) => problem);
	const problemsIn = (/** @type {Entry | null | undefined} */ entry) => /** @type {string[] | undefined} */ (entry?.options.problems);
	return callForm('resume_capture', { name }, {
		title: `Clear the warning of ${name}`,
		about: 'This only forgets that the capture has missed something. It sends nothing; a backfill would.',
		verb: 'Clear',
		subjects: name.includes(':') ? undefined : { [key]: ['options'] },
		reachesSites: name.includes(':'),
		summary: (shown) => (problemsIn(shown[key]) ?? reported).map((text) => alert('warning', sentence(text))),
		outcome({ changes }) {
			if (bare) return `Data source ${site} has cleared what capture ${bare} had missed.`;
			if (problemsIn(changes[key]?.before)?.length === 0) return `Capture ${name} had no such warning any more.`;
			return `Capture ${name} ${problemsIn(changes[key]?.after)?.length ? 'still warns' : 'no longer warns'} of what it has missed.`;
		},
	});
}

/** @param {Backfill} backfill */
export function stopBackfill({ capture, started_at }) {
	return callForm('stop_backfill', { capture, started_at }, {
		title: `Stop the backfill of ${capture}`,
		about: 'What it has sent stays in the queue. Another backfill would start from the beginning.',
		verb: 'Stop the backfill',
		isDangerous: true,
		outcome: ({ results: [[row]] }) => row?.pg_cancel_backend === 't' ? 'The backfill has been told to stop.'
			: 'That backfill had already ended.',
	});
}
