// A form in its dialog. It shows its SQL and what it would destroy, runs once, and says what came of that.
//
// A form holds entries of the inventory as they were shown. It runs only if they still are so, and
// only if it loses nothing but what it has listed. actions/act.h has the console's side of this.

import { NEVER_KNOWN, startAct, Stopped } from '../common/act.js';
import { Failure, LOCK_NOT_AVAILABLE, post } from '../common/api.js';
import { h, update } from '../common/dom.js';
import { store } from '../common/store.js';
import { alert, button, failure, notify, remark } from '../common/widgets.js';
import { hasDialog, openDialog, showDialog, showOnlyCopy } from './dialog.js';
import { fieldSet } from './fields.js';
import { lacksCount, lookUp, lossesIn, lossesView, nameIn, surprises } from './inventory.js';

const MAX_SHOWN_SQL = 5000;
const SLOW_MS = 1000;
// After the form has changed under the pointer, the rest of a double click must not confirm it.
const SETTLE_MS = 700;
const REHEARSALS = 3;
const OUTDATED = '40001';

/** @type {Notice} It goes with the messages or the secret of an act that may have committed. */
const DOUBT = {
	severity: 'WARNING', message: 'It is not known whether this was done.', hint: null,
	detail: 'The connection to the database was lost during the commit. This is the outcome if it was done.',
};

/** @param {Notice[]} notices */
export function noticesView(notices) {
	return notices.map((notice) => remark(notice.severity === 'WARNING' ? 'warning' : 'busy', notice));
}

/**
 * @param {Form} form
 * @param {ActReport} report
 * @param {Options} values
 */
function showOutcome(form, report, values) {
	const outcome = form.outcome(report, values);
	const notices = noticesView(report.notices);
	if (typeof outcome === 'string' && notices.length === 0) notify(outcome);
	else if (typeof outcome === 'string') showDialog(form.title, [h('p', { class: 'outcome' }, outcome), notices]);
	else if (outcome.keeper) showOnlyCopy(form.title, [notices, outcome.content], outcome.keeper);
	else showDialog(form.title, [outcome.content, notices]);
}

/**
 * Builds the act that the form stands for.
 * @param {Form} form
 * @param {Options} values
 * @param {Inventory} shown
 * @param {Losses} losses
 * @returns {Act}
 */
function actOf(form, values, shown, losses) {
	/** @type {Act['expected']} */
	const expected = Object.fromEntries(Object.entries(losses).map(([key, { before }]) => [key, { id: before.id }]));
	for (const [key, members] of Object.entries(form.subjects ?? {})) {
		expected[key] = Object.fromEntries(members.map((member) => [member, shown[key][member]]));
	}
	for (const key of form.waives?.(values) ?? []) delete expected[key];
	const locks = Object.keys(losses).filter((key) => key.startsWith('queue ') && !losses[key].after && !losses[key].before.is_plan);
	for (const key of [...locks, ...(form.empties ?? [])]) {
		// A count that could not be shown matches none.
		if (values.takes_arrivals === false) expected[key].arrivals = shown[key]?.arrivals ?? '';
	}
	return {
		calls: form.calls(values, shown),
		expected,
		locks: locks.map(nameIn),
		scope: form.scope ?? (form.subjects && 'keys'),
		// A call waits for whoever is replacing its message, and would then act on the new one.
		keeps_snapshot: Object.keys(expected).some((key) => /^(message|job) /.test(key)),
		accepted: form.checksLosses ? Object.keys(expected) : undefined,
	};
}

/**
 * A rehearsal waits only briefly for a lock, so as not to hold up those behind it. It gets a few tries instead.
 * @param {Act} act
 * @param {() => boolean} isWanted
 */
async function rehearsal(act, isWanted) {
	for (let tries = 1; ; tries += 1) {
		try {
			return await startAct({ ...act, is_rehearsal: true }).report;
		} catch (error) {
			if (!(error instanceof Failure) || error.code !== LOCK_NOT_AVAILABLE || tries === REHEARSALS || !isWanted()) throw error;
		}
	}
}

/**
 * Returns what the form removes before anything is known of dependents.
 * @param {Form} form
 * @param {Inventory} shown
 * @returns {Losses}
 */
function ownLosses({ removes = [] }, shown) {
	return Object.fromEntries(Object.entries(shown)
		.filter(([key, entry]) => removes.includes(key) || removes.includes(entry.part_of ?? ''))
		.map(([key, before]) => [key, { before, after: null }]));
}

/**
 * @param {Form} form
 * @param {Inventory} shown
 */
function openForm(form, shown) {
	const fields = fieldSet(form.fields);
	const [summary, caution, status] = [h('div'), h('div', { class: 'caution', role: 'status' }), h('div', { role: 'alert', tabindex: -1 })];
	const sql = h('pre', { class: 'sql', 'aria-label': 'SQL', tabindex: 0 });
	const cancel = button('Cancel', () => running && !isInDoubt ? stop() : leave());
	const submit = h('button', { class: form.isDangerous ? 'primary danger' : 'primary' }, form.verb ?? 'Create');
	const inputs = h('fieldset', {}, fields.content);
	const body = h('form', { oninput: onInput, onsubmit: run },
		form.about && h('p', {}, form.about), inputs, summary,
		h('h3', {}, 'SQL that will run'), sql, status, h('footer', {}, caution, cancel, submit));

	let losses = ownLosses(form, shown);
	/** @type {ReturnType<typeof startAct> | undefined} */
	let running;
	let isInDoubt = false;
	/** @type {(() => void) | undefined} Shows the only copy that an act in doubt may have yielded. */
	let showCopy;
	let isOver = false;
	let hasWarned = false;
	/** While this is above 0, the form cannot be submitted. */
	let holds = 0;
	let reviews = 0;
	let isForced = false;

	const dialog = openDialog(form.title, body, {
		onDismiss() {
			if (running && !isInDoubt) stop();
			else if (running) notify('It is not known yet whether this was done. Press Close to leave without knowing.');
			else if (hasWarned || isOver || !fields.hasTyping()) return true;
			else notify('Do that again, or press Cancel, to give up what you have typed.');
			hasWarned = !running;
			return false;
		},
		holdsSomething: () => Boolean(running),
	});
	dialog.addEventListener('close', () => running?.abandon());

	function leave() {
		dialog.close();
		showCopy?.();
	}

	/**
	 * @param {ActReport | undefined} ifCommitted
	 * @param {Options} values
	 */
	function keepCopy(ifCommitted, values) {
		if (ifCommitted && form.yieldsOnlyCopy) showCopy = () => showOutcome(form, { ...ifCommitted, notices: [DOUBT] }, values);
	}

	function redraw() {
		const values = fields.values();
		const warning = form.caution?.(values);
		update(caution, warning && alert('warning', warning));
		update(summary, [form.summary?.(shown, values), lossesView(losses, shown, form.forgetsSites)]);
		inputs.disabled = Boolean(running);
		submit.disabled = Boolean(running) || isOver || holds > 0;
		cancel.textContent = isOver || isInDoubt ? 'Close' : running ? 'Stop' : 'Cancel';
	}

	/** @param {Child} content */
	function say(content) {
		update(status, content);
		if (content) dialog.scrollTop = dialog.scrollHeight;
	}

	/** @param {Promise<unknown>} work */
	async function hold(work) {
		holds += 1;
		redraw();
		await work;
		holds -= 1;
		redraw();
	}

	/** @param {ActReport} report of an act that has not committed */
	async function learnLosses(report) {
		const found = lossesIn(report.changes);
		const figures = await lookUp(Object.keys(found).filter((key) => !key.startsWith('object ') && !form.subjects?.[key]));
		shown = { ...shown, ...figures, ...Object.fromEntries(Object.keys(form.subjects ?? {}).map((key) => [key, shown[key]])) };
		losses = found;
	}

	/**
	 * Only the server knows what a forced drop takes with it. So it is tried, and rolled back.
	 * @param {Options} values
	 */
	async function rehearse(values) {
		say(alert('busy', 'Finding out what would go…'));
		try {
			const act = actOf(form, { ...values, takes_arrivals: true }, shown, losses);
			const report = await rehearsal(act, () => isForced && dialog.open);
			if (isForced) await learnLosses(report);
			if (!isForced) losses = ownLosses(form, shown);
			say(isForced && noticesView(report.notices));
		} catch (error) {
			say(error instanceof Failure && error.code === LOCK_NOT_AVAILABLE
				? alert('warning', 'What else would go is not known yet, since it is in use.',
					`${submit.textContent} will wait for it, and ask again if that is more than is listed.`)
				: await explained(error, actOf(form, values, shown, losses)));
		}
	}

	/** What has been found to be affected holds only for the values that it was found with. */
	function onInput() {
		const values = fields.values();
		hasWarned = false;
		if (!form.removes) {
			losses = {};
		} else if (isForced !== (values.force === true)) {
			isForced = !isForced;
			losses = ownLosses(form, shown);
			say('');
			if (isForced) hold(rehearse(values));
		}
		review();
	}

	async function review() {
		const mine = ++reviews;
		const values = fields.values();
		redraw();
		fields.explain(values);

		let text;
		try {
			text = (await post('preview', form.calls(values, shown))).join('\n') || '-- Nothing has changed.';
		} catch (error) {
			text = `-- ${error instanceof Error ? error.message : error}`;
		}
		if (mine === reviews) sql.textContent = text.length > MAX_SHOWN_SQL ? `${text.slice(0, MAX_SHOWN_SQL)}…` : text;
	}

	async function stop() {
		const isStopped = await running?.stop().catch(() => false);
		if (!isStopped && running && !isInDoubt) say(alert('busy', 'It is too late to stop. Waiting for the outcome…'));
	}

	/**
	 * Another data source commits each call by itself, so an act that has not ended well may have done a part there.
	 * The form can be closed while that is asked, since the data source may be silent.
	 * @param {Child} ending
	 * @param {Act | undefined} act
	 */
	function withPartDone(ending, act) {
		if (!form.reachesSites || !act) return ending;
		const doubt = (/** @type {{text: string}[]} */ found) =>
			[ending, alert('warning', 'Another data source may already have done its part.', ...found.map(({ text }) => text))];
		hold(lookUp(Object.keys(act.expected)).then((present) => {
			const found = surprises(act.expected, shown, present);
			isOver = found.length > 0;
			say(doubt(found));
			store.refresh();
		}, () => {}));
		return doubt([]);
	}

	/**
	 * Whatever the database has said, the cause may be that the form's subject has changed.
	 * @param {unknown} error
	 * @param {Act} [act]
	 */
	async function explained(error, act) {
		if (error instanceof Stopped) return withPartDone(alert('warning', 'Stopped. Nothing has been changed here.'), act);
		if (!(error instanceof Failure) || !act) return failure(error);
		if (error.code === NEVER_KNOWN) {
			isOver = true;
			return alert('warning', 'It is not known whether this was done.', `The reply was lost, and ${error.message}.`,
				'Look at the result before you do it again.');
		}

		if (form.reachesSites && error.code !== OUTDATED) return withPartDone(failure(error), act);

		const present = await lookUp(Object.keys(act.expected)).catch(() => null);
		const found = present ? surprises(act.expected, shown, present) : [];
		if (found.length === 0 && error.code === OUTDATED && present && lacksCount(act.expected, present)) {
			return alert('warning', 'Nothing has been done, since another transaction has locked the queue.',
				'Its messages cannot be counted until that has ended. Try again then.');
		}
		if (found.length === 0 && error.code === OUTDATED && act.calls.some((call) => call.returns)) {
			found.push({ text: 'A message has left the queue, or is in flight.', isFinal: true });
		}
		if (found.length === 0) return [failure(error), h('small', {}, 'Nothing has been changed.')];
		isOver = found.some(({ isFinal }) => isFinal);
		if (!isOver) shown = { ...shown, ...present };
		store.refresh();
		return alert('warning', 'Nothing has been done, since this is no longer as it was shown.',
			...found.map(({ text }) => text), !isOver && `Look again, and press ${submit.textContent} if you still mean it.`);
	}

	/**
	 * Runs the act, and returns its report if it has committed.
	 * @param {Act} act
	 * @param {Options} values
	 */
	async function attempt(act, values) {
		const timer = setTimeout(() => say(alert('busy', 'Waiting for the database…',
			'Another transaction may hold a lock. Stop gives up.')), SLOW_MS);
		running = startAct(act, (ifCommitted) => {
			clearTimeout(timer);
			isInDoubt = true;
			keepCopy(ifCommitted, values);
			say(alert('warning', 'The reply was lost, so it is not known yet whether this was done.',
				'The form keeps asking. Do not do it again elsewhere.',
				form.yieldsOnlyCopy && !showCopy && 'If it was done, closing this form gives up the only copy of its result.'));
			redraw();
		});
		redraw();

		// The controls are disabled, and on the one button that is left a second Enter would stop it.
		status.focus({ preventScroll: true });
		const report = await running.report.finally(() => clearTimeout(timer));
		if (report.is_committed) return report;
		await learnLosses(report);
		say(alert('warning', 'Nothing has been done yet, since it would affect more than was shown.',
			`See the list above, and press ${submit.textContent} if you still mean it.`));
		return undefined;
	}

	/** @param {Event} event */
	async function run(event) {
		event.preventDefault();
		if (submit.disabled) return;
		const values = fields.values();
		const focused = document.activeElement;
		let act, report;
		say('');
		try {
			act = actOf(form, values, shown, losses);
			if (act.calls.length === 0) {
				dialog.close();
				notify('Nothing has changed.');
				return;
			}
			report = await attempt(act, values);
		} catch (error) {
			if (error instanceof Failure && error.code === NEVER_KNOWN) keepCopy(error.ifCommitted, values);
			else showCopy = undefined;
			say(await explained(error, act));
		}
		[running, isInDoubt] = [undefined, false];
		if (!report && showCopy && dialog.open) {
			leave();
		} else if (report) {
			dialog.close();
			showOutcome(form, report, values);
			store.refresh();
		} else {
			hold(new Promise((resolve) => setTimeout(resolve, SETTLE_MS)));
			review();
			if (focused instanceof HTMLElement && focused !== submit) focused.focus({ preventScroll: true });
		}
	}

	review();
	const first = /** @type {HTMLElement | null} */ (inputs.querySelector('.field:not([hidden]) :is(input, select, textarea)'));
	(form.isDangerous ? cancel : first ?? submit).focus();
}

/**
 * Fetches the entries that a form is about, and refuses if they are not those that the page has shown.
 * @param {Form} form
 */
async function entriesFor({ subjects = {}, removes = [], known = {}, shown }) {
	const present = shown ?? await lookUp([...new Set([...Object.keys(subjects), ...removes])]);
	const expected = Object.fromEntries(Object.keys(subjects).map((key) => [key, { id: known[key] }]));
	const found = surprises(expected, {}, present);
	if (found.length > 0) throw new Error(found.map(({ text }) => text).join(' '));
	return present;
}

let isOpening = false;

/**
 * Opens a form that may first have to ask the server for its fields, or shows why that has failed.
 * @param {string} title for the failure
 * @param {() => Form | Promise<Form>} make
 */
export async function makeAndOpenForm(title, make) {
	if (isOpening) return;
	const page = location.hash;
	const isWanted = () => location.hash === page && !hasDialog();
	const timer = setTimeout(() => notify('Waiting for the database…'), SLOW_MS);
	isOpening = true;
	try {
		// Its choices must include what the last form has made.
		await store.loaded;
		const form = await make();
		const shown = await entriesFor(form);
		if (isWanted()) openForm(form, shown);
	} catch (error) {
		if (isWanted()) showDialog(title, failure(error));
		store.refresh();
	}
	clearTimeout(timer);
	isOpening = false;
}

/**
 * A button that opens a form, which is made when the button is pressed.
 * @param {string} label
 * @param {() => Form | Promise<Form>} make
 * @param {'primary' | 'danger' | ''} style
 */
export function formButton(label, make, style = '') {
	return button(label, () => makeAndOpenForm(label, make), style);
}
