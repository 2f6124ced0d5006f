// The page of one capture, with its backfill.

import { get } from '../common/api.js';
import { captureCondition } from '../common/conditions.js';
import { h } from '../common/dom.js';
import { age, count, rate, sentence } from '../common/format.js';
import { store } from '../common/store.js';
import { secondsOf, time } from '../common/time.js';
import { alert, badge, empty, facts, heading, optionFacts, section } from '../common/widgets.js';
import { startBackfill, stopBackfill } from '../forms/control-forms.js';
import { formButton, noticesView } from '../forms/form.js';
import { nameOf } from '../forms/service-forms.js';
import { pendingAlert } from './domain.js';
import { eventList } from './events.js';
import { problemAlerts } from './health.js';
import { captureButtons, captureRoute } from './services.js';

/** @typedef {{warnings: Notice[], error?: string}} BackfillReport */

/** @param {Backfill} backfill */
function progressView({ state, rows_read, rows_sent, estimated_rows, started_at, updated_at, finished_at, pid, waiting_for }) {
	const seconds = secondsOf(updated_at) - secondsOf(started_at);
	const speed = seconds > 0 ? rows_read / seconds : null;

	// The estimate comes from the table's statistics, and may turn out too low.
	const total = state === 'done' ? rows_read : Number(estimated_rows) > rows_read ? Number(estimated_rows) : null;
	const share = state === 'done' ? 1 : total ? rows_read / total : pid ? null : 0;
	return h('div', { class: 'card padded' },
		h('progress', { class: state === 'interrupted' && 'warning', 'aria-label': 'Progress of the backfill', value: share }),
		facts([
			['State', badge(state)],
			['Rows read', `${count(rows_read)}${total && state !== 'done' ? ` of about ${count(total)}` : ''}`],
			['Rows sent', count(rows_sent)],
			['Rate', speed ? rate(speed) : null],
			['Time left', state === 'running' && total && speed ? `about ${age((total - rows_read) / speed)}` : null],
			['Waiting for', waiting_for],
			['Started', time(started_at)],
			['Finished', finished_at && time(finished_at)],
			['Process', pid],
		]));
}

/**
 * @param {Capture} capture
 * @param {BackfillReport} report of the last one that this console has started
 */
function backfillSection(capture, { warnings, error } = { warnings: [] }) {
	const backfill = store.state.backfills.find((row) => row.capture === capture.name);
	return section('Backfill', [
		error && backfill?.state !== 'done' && !backfill?.pid && alert('error', sentence(error)),
		noticesView(warnings),
		backfill ? progressView(backfill) : empty('A backfill sends the rows that the table already has. None has been run.'),
	], backfill?.pid ? formButton('Stop', () => stopBackfill(backfill), 'danger') : formButton('Backfill', () => startBackfill(capture)));
}

/**
 * @param {string} name with its data source, if that is another one
 * @returns {Page}
 */
export function capturePage(name) {
	/** @type {Record<string, BackfillReport>} */
	let reports = {};
	const events = eventList('capture', name);
	return {
		title: name,
		async refresh(hasChanged) {
			if (!store.state.is_updated) return;
			events.refresh(hasChanged);
			reports = await get('backfills').catch(() => reports);
		},
		render() {
			const capture = store.state.captures.find((other) => nameOf(other) === name);
			if (!capture) return empty(`There is no capture ${name}. `, h('a', { href: '#/services' }, 'See the services.'));

			const { state, tone, problems } = captureCondition(capture);
			const { operations, columns, key_columns, condition, skip_unchanged, transaction_header, owner } = capture;
			return [
				heading([name, ' ', badge(state, tone || undefined)], ['capture · ', captureRoute(capture)], captureButtons(capture)),
				problemAlerts(problems),
				!capture.implemented && problems.length === 0 && pendingAlert(),
				store.state.is_updated && !capture.is_plan && backfillSection(capture, reports[name]),
				section('Settings', h('div', { class: 'card padded' }, facts(optionFacts('capture',
					{ operations, columns: columns ?? 'all', key_columns, condition, skip_unchanged, transaction_header, owner })))),
				store.state.is_updated && section('Events', events.render()),
			];
		},
	};
}
