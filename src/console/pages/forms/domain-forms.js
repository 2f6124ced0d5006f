// Forms for the domain, its data sources and the foreign servers that lead to them.

import { h } from '../common/dom.js';
import { listed, sentence, words } from '../common/format.js';
import { here, store } from '../common/store.js';
import { table } from '../common/table.js';
import { alert, badge } from '../common/widgets.js';
import { argumentsOf, callForm, dropForm, nameField } from './forms.js';
import { differences, holdingsAt, lookUp, titleOf } from './inventory.js';
import { changeForm, createForm } from './option-forms.js';

/** @type {Looks} */
const LOOKS = {
	data_source: { label: 'Name of this database in it', example: 'hq' },
	server: { label: 'Foreign server', example: 'the same name', isBasic: true },
};

/** @type {Field[]} */
const SERVER_FIELDS = [
	{ name: 'host', label: 'Host' },
	{ name: 'port', label: 'Port', example: '5432' },
	{ name: 'dbname', label: 'Database' },
	{ name: 'sslmode', label: 'SSL mode', kind: 'choice', choices: ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'] },
];

/** @type {Field[]} */
const LOGIN_FIELDS = [{ name: 'user', label: 'User' }, { name: 'password', label: 'Password', kind: 'password' }];

/**
 * Unlike a foreign server's name, a data source's is folded to lower case.
 * @param {Value} name
 */
function serverNameFor(name) {
	return String(name ?? '').replace(/.*:/, '').replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/**
 * Lets a form also create the foreign server that it names.
 * @param {Form} form
 * @param {string} namesake the field after which the server is named by default
 * @param {{label: string, help?: string, hasLogin: boolean}} look
 * @returns {Form}
 */
function withNewServer(form, namesake, { label, help, hasLogin }) {
	const serverIn = (/** @type {Options} */ values) => values.server ?? serverNameFor(values[namesake]);
	const isMissing = (/** @type {Options} */ values) => !store.state.servers.some(({ name }) => name === serverIn(values));
	const isShown = (/** @type {Options} */ values) => values.is_new === true && isMissing(values);
	const fields = [...SERVER_FIELDS, ...(hasLogin ? LOGIN_FIELDS : [])].map((field) => ({ ...field, isShown }));
	return {
		...form,
		fields: [...form.fields, { name: 'is_new', label, help, kind: 'flag', value: hasLogin, isShown: isMissing }, ...fields],
		summary: (_, values) => !isMissing(values) &&
			h('p', {}, `The foreign server ${serverIn(values)} exists, and is used as it is. Connection changes it afterwards.`),
		calls(values, shown) {
			const server = serverIn(values);
			return [
				...(values.is_new ? [{ function: 'create_server', arguments: { server, ...argumentsOf(SERVER_FIELDS, values) } }] : []),
				...(values.is_new && hasLogin
					? [{ function: 'create_user_mapping', arguments: { server, ...argumentsOf(LOGIN_FIELDS, values) } }] : []),
				...form.calls({ ...values, server: server || null }, shown),
			];
		},
	};
}

export async function createDomain() {
	return withNewServer(await createForm('domain', nameField('acme'), LOOKS, {
		title: 'New domain',
		about: 'This database becomes the catalog, which defines the queues and services of the others.',
	}), 'data_source', {
		label: 'Create the foreign server too', help: 'The other data sources need it to send to this one.', hasLogin: false,
	});
}

export async function createDataSource() {
	const name = store.state.is_catalog ? nameField('boston', 'In another domain: partner:east.')
		: nameField('partner:east', 'Its domain, and its name there.');
	return withNewServer(await createForm('data_source', name, LOOKS, {
		title: 'New data source',
		about: 'Another database that has the dbqueue extension.',
	}), 'name', { label: 'Create the foreign server too', hasLogin: true });
}

/** @param {DataSource} source */
export function changeSource({ name, domain, is_local }) {
	return is_local ? changeForm('domain', domain, LOOKS) : changeForm('data_source', name, LOOKS);
}

/** @param {DataSource} source */
export function dropSource({ name, domain, is_local }) {
	return is_local
		? dropForm('drop_domain', { name: domain }, `domain ${domain}`, {
			about: 'This database leaves the domain, and keeps its queues. The other databases stay as they are.',
			force: 'Even if it has other data sources. Tick this to see what would be forgotten.', forgetsSites: true,
		})
		: dropForm('drop_data_source', { name }, `data_source ${name}`, {
			about: 'That database stays as it is, and so does its foreign server.',
			force: 'Even if it has queues, or transfers send to it. Tick this to see what would be forgotten.', forgetsSites: true,
		});
}

/**
 * The arguments of an ALTER that makes the options so.
 * @param {Field[]} fields
 * @param {Options} present
 * @param {Options} values
 * @returns {Options}
 */
function alterations(fields, present, values) {
	// A password is not shown, so an empty field keeps it.
	return Object.fromEntries(fields
		.filter(({ name, kind }) => values[name] !== (present[name] ?? null) && !(kind === 'password' && values[name] === null))
		.map(({ name }) => [`${values[name] === null ? 'drop' : name in present ? 'set' : 'add'}_${name}`, values[name] ?? '']));
}

/**
 * @param {ActReport} report
 * @param {Options} values
 */
function reconnected({ changes }, values) {
	const done = Object.entries(changes).flatMap(([key, { before, after }]) => {
		if (!after || !before) return after ? `Created ${titleOf(key)}.` : [];
		return differences(before, after).length > 0 ? `Changed ${titleOf(key)}: ${listed(differences(before, after))}.` : [];
	});
	return [...done, ...(values.password ? ['The password is set.'] : [])].join(' ') || 'Nothing has changed.';
}

/**
 * Changes a foreign server and the role's mapping for it, and creates whichever is missing.
 * @param {string} server
 * @returns {Promise<Form>}
 */
export async function changeConnection(server) {
	const keys = [`server ${server}`, `user_mapping ${server} ${store.state.user}`];
	const shown = await lookUp(keys);
	const [serverOptions, loginOptions] = keys.map((key) => shown[key]?.options);
	/**
	 * @param {string} thing
	 * @param {Field[]} fields
	 * @param {Options | undefined} present
	 * @param {Options} values
	 */
	const callsFor = (thing, fields, present, values) => {
		const given = present ? alterations(fields, present, values) : argumentsOf(fields, values);
		return Object.keys(given).length === 0 && (present || thing !== 'server') ? []
			: [{ function: `${present ? 'alter' : 'create'}_${thing}`, arguments: { server, ...given } }];
	};
	return {
		title: `Connection to ${server}`,
		about: `The user and password are those with which ${store.state.user} logs in there. A transfer uses those of its queue's owner.`,
		verb: serverOptions ? 'Change' : 'Create',
		fields: [
			...SERVER_FIELDS.map((field) => ({ ...field, value: serverOptions?.[field.name] })),
			{ ...LOGIN_FIELDS[0], value: loginOptions?.user },
			{ ...LOGIN_FIELDS[1], example: loginOptions?.password ? 'unchanged' : 'none' },
		],
		shown,
		subjects: Object.fromEntries(keys.filter((key) => key in shown).map((key) => [key, ['id', 'options']])),
		scope: 'entities',
		calls: (values) => [
			...callsFor('server', SERVER_FIELDS, serverOptions, values),
			...callsFor('user_mapping', LOGIN_FIELDS, loginOptions, values),
		],
		outcome: reconnected,
	};
}

/** @param {string} server */
export function dropServer(server) {
	return dropForm('drop_server', { server }, `server ${server}`);
}

/**
 * Lists what waits for Implement, with what a drop would destroy.
 * @param {Inventory} shown
 * @param {Options} values
 */
function plansView(shown, { data_sources }) {
	const plans = /** @type {string[][]} */ (Object.values(shown.plans.options))
		.filter(([site]) => !Array.isArray(data_sources) || data_sources.includes(site)).sort();
	const [drops, others] = ['true', 'false'].map((wanted) => plans.filter(([, , , isDropped]) => isDropped === wanted));
	return [
		drops.length > 0 && [h('h3', {}, 'What will go'), h('ul', { class: 'losses' }, drops.map(([site, kind, name, , isForced]) =>
			h('li', {}, h('strong', {}, `${words(kind)} ${site}:${name}`), isForced === 'true' && ', by force, with whatever arrives until then', holdingsAt(site, kind, name))))],
		others.length > 0 && [h('h3', {}, 'What will be created or changed'), h('ul', { class: 'losses' },
			others.map(([site, kind, name]) => h('li', {}, `${words(kind)} ${site}:${name}`)))],
	];
}

/**
 * A forced drop would also take a new definition of that name, which may be waiting behind the drop.
 * @param {Plan} plan
 */
export function canForceDrop({ data_source, kind, name, is_dropped, is_forced, error }) {
	return is_dropped && !is_forced && Boolean(error) && !['capture', 'message_type'].includes(kind) &&
		!store.state.pending.some((other) => !other.is_dropped && other.data_source === data_source && other.name === name);
}

/**
 * A drop that a site has refused is made again, with force.
 * @param {Plan} plan
 */
export function forceDrop({ id, data_source, kind, name, error }) {
	const [address, isService] = [`${data_source}:${name}`, !['queue', 'qtm'].includes(kind)];
	return callForm(isService ? 'drop_service' : `drop_${kind}`, { [isService ? 'service' : 'name']: address, force: true }, {
		title: `Drop ${words(kind)} ${address} by force`,
		about: 'The next Implement then drops it whatever it holds, with all that depends on it at its data source.',
		verb: 'Force',
		isDangerous: true,
		subjects: { plans: ['options'] },
		scope: 'entities',
		checksLosses: true,
		summary: () => [alert('warning', sentence(error ?? '')), h('ul', { class: 'losses' },
			h('li', {}, h('strong', {}, `${words(kind)} ${address}`), holdingsAt(data_source, kind, name)))],
		outcome({ changes }) {
			const [, , , , isForced] = /** @type {string[]} */ (changes.plans.after?.options[id] ?? []);
			return isForced === 'true' ? `The next Implement drops ${address} by force.` : 'Nothing has changed.';
		},
	});
}

export function implement() {
	const choices = store.state.data_sources.filter((source) => !source.is_foreign).map(({ name }) => name);
	return callForm('implement', {}, {
		title: 'Implement',
		about: 'Makes each database match the catalog. That also puts back what has been changed or dropped at a site.',
		verb: 'Implement',
		fields: [
			{ name: 'data_sources', label: 'Data sources', kind: 'choices', choices, help: 'With none chosen, all.' },
			{ name: 'dry_run', label: 'Only show what would be done', kind: 'flag' },
		],
		subjects: { plans: ['options'] },
		reachesSites: true,
		summary: plansView,
		outcome: ({ results: [rows] }, values) => ({
			content: [
				values.dry_run === true && h('p', {}, 'Nothing has been changed. This is what would be done.'),
				table(rows, (row) => `${row.data_source} ${row.kind} ${row.entity}`, [
					['Data source', (row) => row.data_source, 'tight'],
					['Entity', (row) => [`${words(row.kind ?? '')} ${row.entity}`, row.error && h('small', { class: 'trouble' }, row.error)]],
					['Action', (row) => row.error ? badge(`${row.action} failed`, 'error') : badge(row.action ?? '', 'good')],
				], 'Everything matches the catalog already.', { isWhole: true }),
			],
		}),
	});
}

export function takeOver() {
	const { is_catalog } = store.state;
	return callForm('take_over_domain', {}, {
		title: `Take over domain ${here().domain}`,
		about: `${is_catalog ? 'This copy will then administer the real sites.' : 'The catalog can then administer this copy in place of the original.'
		} Do it only if the original is gone for good.`,
		verb: 'Take over',
		isDangerous: true,
		subjects: { [`domain ${here().domain}`]: ['options'] },
		outcome: () => `This database ${is_catalog ? 'now administers the domain' : 'has taken the place of its original'
		}. Its held services stay held until they are resumed.`,
	});
}
