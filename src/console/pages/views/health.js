// The list of problems, and the way in which other pages show theirs.

import { allProblems } from '../common/conditions.js';
import { h, keep } from '../common/dom.js';
import { sentence, words } from '../common/format.js';
import { isAwaitingSites } from '../common/sites.js';
import { fullAddress, here, nameAt, store } from '../common/store.js';
import { table } from '../common/table.js';
import { badge, captureHref, filterBox, heading, queueLink, serviceHref } from '../common/widgets.js';
import { pauseOrResume, resumeCapture, runNow, skip, stopOrStartQtm } from '../forms/control-forms.js';
import { implement } from '../forms/domain-forms.js';
import { formButton } from '../forms/form.js';
import { nameOf } from '../forms/service-forms.js';

// It is set apart from the sentence around it, and a click selects it.
const STATEMENT = /\b((?:SELECT|CALL|ALTER|GRANT|REVOKE|CREATE|DROP|COMMIT|ROLLBACK) (?:'[^']*'|[^'])+?)(?=\.(?: |$)|,? (?:or|and|then|as role) |$)/;

/**
 * Links to the page of a problem's entity, if it has one.
 * @param {Pick<Problem, 'data_source' | 'entity'>} problem
 */
export function entityLink({ data_source: site = here().name, entity }) {
	const [, kind = 'queue', bare] = entity.match(/^(?:(.*) )?(.*)$/) ?? [];
	const isWhole = ['server', 'dbqueue'].includes(entity) && !store.queues.has(fullAddress(nameAt(site, entity)));
	if (isWhole) return site === here().name ? entity : `${entity} at ${site}`;
	if (['data source', 'data_source', 'domain'].includes(kind)) return [`${words(kind)} `, h('a', { href: '#/domain' }, bare)];

	const name = nameAt(site, bare);
	if (kind === 'queue') return ['queue ', queueLink(fullAddress(name))];
	const service = store.state.services.find((other) => other.kind === kind && nameOf(other) === name);
	const hasCapture = kind === 'capture' && store.state.captures.some((capture) => nameOf(capture) === name);
	const href = service ? serviceHref(service) : hasCapture ? captureHref(name) : kind === 'qtm' && '#/qtms';
	return [`${words(kind)} `, href ? h('a', { href }, name) : name];
}

/**
 * The remedy names the message that blocks, so the button skips that one or none.
 * @param {Problem} problem
 */
export function skipButton({ problem, remedy }) {
	const [, name, number] = remedy?.match(/dbqueue\.skip_message\('([^']+)', (\d+)\)/) ?? [];
	const [, source, deadLetters] = remedy?.match(/dbqueue\.set_option\('queue', '([^':]+)', 'dead_letter', '([^']+)'\)/) ?? [];
	return name && formButton('Skip', () => skip(name, number, problem, source ? { source, deadLetters } : undefined));
}

/**
 * Buttons for the calls in a remedy that the console has a form for. One that has to be run at
 * another data source gets none.
 * @param {Problem} problem
 */
function remedyButtons(problem) {
	const remedy = problem.remedy?.split('At data source ')[0];
	if (!remedy) return [];
	const argumentOf = (/** @type {string} */ name) => remedy.match(new RegExp(`dbqueue\\.${name}\\('([^']+)'\\)`))?.[1];
	const [resumed, started, run, cleared] = ['resume', 'start_qtm', 'run_now', 'resume_capture'].map(argumentOf);
	return [
		resumed && formButton('Resume', () => pauseOrResume('resume', resumed)),
		started && formButton('Start QTM', () => stopOrStartQtm('start', started)),
		run && formButton('Run now', () => runNow(run)),
		cleared && formButton('Clear', () => resumeCapture(cleared)),
		remedy.includes('dbqueue.implement(') && formButton('Implement', implement),
	];
}

/**
 * @param {Problem} problem
 * @param {boolean} hasSkip
 */
function remedyView(problem, hasSkip = true) {
	const { remedy } = problem;
	return remedy && [
		h('p', {}, remedy.split(STATEMENT).map((part, place) => place % 2 === 0 ? part : h('code', { class: 'statement' }, part))),
		h('div', { class: 'actions small' }, hasSkip && skipButton(problem), remedyButtons(problem)),
	];
}

/**
 * @param {Problem[]} problems
 * @param {{hasSkip?: boolean}} options
 */
export function problemAlerts(problems, { hasSkip } = {}) {
	return h('div', { 'data-key': 'problems' }, problems.map((problem) =>
		h('div', { class: `alert ${problem.severity}` }, h('strong', {}, sentence(problem.problem)), remedyView(problem, hasSkip))));
}

/** @returns {Page} */
export function healthPage() {
	let filter = '';
	const box = filterBox('Filter', (text) => { filter = text; });
	return {
		title: 'Health',
		render() {
			const all = allProblems();
			const problems = all.filter(({ data_source = here().name, entity, severity, problem }) =>
				`${data_source}:${entity} ${severity} ${problem}`.toLowerCase().includes(filter));
			const isWell = isAwaitingSites() ? 'All is well here. The other data sources have yet to answer.' : 'All is well.';
			return [
				heading('Health', 'What needs attention, and what to do about it.', (all.length > 0 || filter) && keep(box)),
				table(problems, (row) => `${row.data_source} ${row.entity} ${row.severity}`, [
					['Severity', (row) => badge(row.severity)],
					['Where', entityLink, 'where'],
					['Problem', (row) => sentence(row.problem), 'prose'],
					['Remedy', (row) => remedyView(row), 'prose'],
				], all.length > 0 ? 'No problem matches.' : store.problems ? isWell : 'Asking…'),
			];
		},
	};
}
