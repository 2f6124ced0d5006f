// The page of the domain: its data sources, their foreign servers, and what waits for Implement.

import { sourceCondition } from '../common/conditions.js';
import { h } from '../common/dom.js';
import { plural, sentence, words } from '../common/format.js';
import { siteProblems } from '../common/sites.js';
import { here, siteOf, store } from '../common/store.js';
import { table } from '../common/table.js';
import { badge, heading, section } from '../common/widgets.js';
import {
	canForceDrop, changeConnection, changeSource, createDataSource, createDomain, dropServer, dropSource, forceDrop,
	implement, takeOver,
} from '../forms/domain-forms.js';
import { formButton } from '../forms/form.js';

/** @param {'primary' | ''} style */
export function implementButton(style) {
	return formButton('Implement', implement, style);
}

/** For the page of an entity whose plan has changed. */
export function pendingAlert() {
	return h('div', { class: 'alert warning', 'data-key': 'pending' },
		h('strong', {}, 'Its definition has yet to be implemented.'), h('div', { class: 'actions small' }, implementButton('')));
}

/** What has been dropped from the catalog goes on at its site until Implement, and is seen only here. */
export function pendingSection() {
	return store.state.pending.length > 0 && section('Waiting for Implement', table(store.state.pending, (plan) => plan.id, [
		['Data source', (plan) => plan.data_source, 'tight'],
		['Entity', (plan) => [`${words(plan.kind)} ${plan.name}`, plan.error && h('small', { class: 'trouble' }, plan.error)], 'wraps'],
		['Will be', (plan) => plan.is_dropped ? badge(plan.is_forced ? 'dropped by force' : 'dropped', 'error') : badge('created or changed')],
		['', (plan) => canForceDrop(plan) && formButton('Force', () => forceDrop(plan), 'danger'), 'controls'],
	], ''), implementButton(''));
}

/** @param {DataSource} source */
function stateView(source) {
	const { state, problems } = sourceCondition(source);
	const others = siteProblems().filter((problem) => problem.data_source === source.name).length - problems.length;
	return [badge(state), others > 0 && [' ', h('a', { href: '#/health' }, plural(others, 'problem'))],
		problems.map(({ problem }) => h('small', { class: 'trouble' }, sentence(problem)))];
}

/** @param {DataSource} source */
function sourceActions(source) {
	const { server, is_local } = source;
	if (is_local && here().domain === 'default') return null;
	return [
		server && formButton('Connection', () => changeConnection(server)),
		(!is_local || store.state.is_catalog) && formButton('Change', () => changeSource(source)),
		formButton(!is_local ? 'Drop' : store.state.is_catalog ? 'Drop domain' : 'Leave domain', () => dropSource(source), 'danger'),
	];
}

/** @param {Server} server */
function whereTo({ options: { host, hostaddr, service, port, dbname }, login }) {
	return `${login ? `${login}@` : ''}${host ?? hostaddr ?? service ?? ''}${port ? `:${port}` : ''}${dbname ? `/${dbname}` : ''}`;
}

/** @param {DataSource} source */
function serverView({ server: name, is_local }) {
	const server = store.state.servers.find((other) => other.name === name);
	const lack = `This server does not exist, so ${is_local ? 'no other data source can send here' : 'it cannot be reached'}. Connection creates it.`;
	return name ? [name, ' ', h('small', { class: server ? 'line' : 'trouble' }, server ? whereTo(server) : lack)] : '–';
}

function spareServers() {
	const servers = store.state.servers.filter(({ name }) => !store.state.data_sources.some(({ server }) => server === name));
	return servers.length > 0 && section('Foreign servers that no data source uses', table(servers, (server) => server.name, [
		['Name', (server) => server.name, 'name'],
		['Leads to', whereTo, 'wraps'],
		['', ({ name }) => [formButton('Change', () => changeConnection(name)), formButton('Drop', () => dropServer(name), 'danger')], 'controls'],
	], ''));
}

/** @returns {Page} */
export function domainPage() {
	return {
		title: 'Domain',
		render() {
			const { data_sources, queues, services, is_catalog, is_copy, pending } = store.state;
			const isAlone = !is_catalog && here().domain === 'default';
			let about = 'This database is a site. Its domain is administered from the catalog.';
			if (isAlone) about = 'This database stands alone. A domain lets it define and feed queues in others.';
			if (is_catalog) about = 'This database is the catalog, which defines the queues and services of the others.';
			if (is_copy && !isAlone) about = 'This database is a copy. It leaves the real domain alone until it takes over.';
			return [
				heading(isAlone ? 'Domain' : `Domain ${here().domain}`, about,
					is_copy && !isAlone && formButton('Take over', takeOver, 'danger'),
					formButton('New data source', createDataSource),
					isAlone && formButton('New domain', createDomain, 'primary'),
					(is_catalog || pending.length > 0) && implementButton(isAlone ? '' : 'primary')),
				table(data_sources, (source) => source.name, [
					['Data source', (source) => [source.name, ' ', source.is_local && h('small', {}, 'this database')], 'name'],
					['State', stateView, 'prose'],
					['Foreign server', serverView, 'wraps'],
					['Queues', ({ name }) => queues.filter(({ address }) => siteOf(address) === name).length, 'number'],
					['Services', ({ name }) => services.filter(({ data_source }) => data_source === name).length, 'number'],
					['', sourceActions, 'controls'],
				], '', { styleOf: (source) => sourceCondition(source).isStale && 'stale' }),
				pendingSection(),
				spareServers(),
			];
		},
	};
}
