// The page and forms of the domain and its data sources.

import { h } from '../common/dom.js';
import { plural, words } from '../common/format.js';
import { here, siteOf, sourceCondition, store } from '../common/store.js';
import { badge, heading, table } from '../common/widgets.js';
import { formButton } from '../forms/dialog.js';
import { argumentsOf, callForm, dropForm, nameField } from '../forms/forms.js';
import { changeForm, createForm } from '../forms/option-forms.js';

/** @type {Looks} */
const LOOKS = {
	data_source: { label: 'Name of this database in it', example: 'hq' },
	server: { label: 'Foreign server', example: 'the same name', isBasic: true },
};

function createDomain() {
	return createForm('domain', nameField('acme'), LOOKS, {
		title: 'New domain',
		about: 'This database becomes the catalog, which defines the queues and transfers of the others.',
	});
}

/**
 * Besides the data source, this form can create its foreign server and a user mapping.
 * @returns {Promise<Form>}
 */
async function createDataSource() {
	const form = await createForm('data_source', nameField('boston', 'In another domain: partner:east.'), LOOKS, {
		title: 'New data source',
		about: 'Another database that has the dbqueue extension.',
	});
	/** @param {Options} values */
	const isShown = (values) => values.is_new === true;
	/** @type {Field[]} */
	const server = [
		{ name: 'host', label: 'Host', isShown },
		{ name: 'port', label: 'Port', example: '5432', isShown },
		{ name: 'dbname', label: 'Database', isShown },
	];
	/** @type {Field[]} */
	const login = [
		{ name: 'user', label: 'User', isShown },
		{ name: 'password', label: 'Password', kind: 'password', isShown },
	];
	return {
		...form,
		fields: [...form.fields, { name: 'is_new', label: 'Create the foreign server too', kind: 'flag', value: true },
			...server, ...login],
		calls(values) {
			// Unlike a foreign server's name, a data source's is folded to lower case.
			const name = values.server ??
				String(values.name ?? '').replace(/.*:/, '').replace(/[A-Z]/g, (letter) => letter.toLowerCase());
			return [
				...(values.is_new ? [
					{ function: 'create_server', arguments: { server: name, ...argumentsOf(server, values) } },
					{ function: 'create_user_mapping', arguments: { server: name, ...argumentsOf(login, values) } },
				] : []),
				...form.calls({ ...values, server: name || null }),
			];
		},
	};
}

function implement() {
	const choices = store.state.data_sources.filter((source) => !source.is_foreign).map(({ name }) => name);
	return callForm('implement', {}, {
		title: 'Implement',
		about: 'Makes each database match the catalog. It is safe to repeat.',
		verb: 'Implement',
		fields: [
			{ name: 'data_sources', label: 'Data sources', kind: 'choices', choices, help: 'With none chosen, all.' },
			{ name: 'dry_run', label: 'Only show what would be done', kind: 'flag' },
		],
		outcome: (rows, values) => [
			values.dry_run === true && h('p', {}, 'Nothing has been changed. This is what would be done.'),
			table(rows, (row) => `${row.data_source} ${row.kind} ${row.entity}`, [
				['Data source', (row) => row.data_source, 'tight'],
				['Entity', (row) => [`${words(row.kind ?? '')} ${row.entity}`,
					row.error && h('small', { class: 'trouble' }, row.error)]],
				['Action', (row) => row.error ? badge(`${row.action} failed`, 'error') : badge(row.action ?? '', 'good')],
			], 'Everything matches the catalog already.'),
		],
	});
}

/** @param {'primary' | ''} style */
export function implementButton(style) {
	return formButton('Implement', implement, style);
}

/** Counts the definitions that wait for Implement. */
export function pendingCount() {
	const { queues, services, qtms } = store.state;
	return [...queues, ...services, ...qtms].filter((entity) => !entity.implemented).length +
		[...store.statuses.values()].filter(({ state }) => ['dropping', 'missing'].includes(state)).length;
}

/** @param {DataSource} source */
function sourceActions({ name, domain, is_local }) {
	if (is_local && !store.state.is_catalog) return null;
	return is_local ? [
		formButton('Change', () => changeForm('domain', domain, LOOKS)),
		formButton('Drop domain', () => dropForm('drop_domain', { name: domain }, `domain ${domain}`,
			'Even if it has other data sources.'), 'danger'),
	] : [
		formButton('Change', () => changeForm('data_source', name, LOOKS)),
		formButton('Drop', () => dropForm('drop_data_source', { name }, `data source ${name}`,
			'Even if it has queues, or transfers send to it.'), 'danger'),
	];
}

/** @returns {Page} */
export function domainPage() {
	return {
		title: 'Domain',
		render() {
			const { data_sources, queues, services, is_catalog } = store.state;
			const isAlone = !is_catalog && here().domain === 'default';
			const pending = pendingCount();
			let about = 'This database is a site. Its domain is administered from the catalog.';
			if (isAlone) about = 'This database stands alone. A domain lets it define and feed queues in others.';
			if (is_catalog) about = 'This database is the catalog, which defines the queues and transfers of the others.';
			return [
				heading(isAlone ? 'Domain' : `Domain ${here().domain}`, about,
					isAlone ? formButton('New domain', createDomain, 'primary') : formButton('New data source', createDataSource),
					(is_catalog || pending > 0) && implementButton(isAlone ? '' : 'primary')),
				pending > 0 && h('div', { class: 'alert warning' },
					h('strong', {}, `${plural(pending, 'definition')} yet to be implemented`)),
				table(data_sources, (source) => source.name, [
					['Data source', (source) => [source.name, ' ', source.is_local && h('small', {}, 'this database')], 'name'],
					['State', (source) => [badge(sourceCondition(source).state),
						sourceCondition(source).problems.map(({ problem }) => h('small', { class: 'trouble' }, problem))]],
					['Foreign server', (source) => source.server ?? '–', 'tight'],
					['Queues', ({ name }) => queues.filter(({ address }) => siteOf(address) === name).length, 'number'],
					['Services', ({ name }) => services.filter(({ data_source }) => data_source === name).length, 'number'],
					['', sourceActions, 'controls'],
				], ''),
			];
		},
	};
}
