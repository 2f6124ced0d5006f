// The forms that create an entity or change its options.
//
// Their fields come from the view dbqueue.options, by way of /api/options: which options there are,
// their types, defaults and choices, whether they can change, and their help. So a new option on the
// server needs nothing here. A caller only adds `looks`, which present some of the options better.

import { get } from '../common/api.js';
import { intervals, jsonObject, listed, optionLabel, sentence } from '../common/format.js';
import { fullAddress, shortAddress, store } from '../common/store.js';
import { time } from '../common/time.js';
import { argumentsOf, timeLook, withPlanNote } from './forms.js';
import { differences, lookUp, titleOf } from './inventory.js';

const INTEGER_TYPES = ['smallint', 'integer', 'bigint'];
// These come as bare names or as full addresses. The pickers have each queue by one name.
const QUEUE_OPTIONS = ['target', 'queue'];

/**
 * The zone of an entity's times. One that names none gets that of the console's connection.
 * @param {Options} values
 */
export function zoneIn(values) {
	return String(values.time_zone ?? store.state.time_zone).trim();
}

/**
 * Chooses the control for an option's type.
 * @param {OptionDescription} option
 * @param {string[] | undefined} choices
 * @returns {Partial<Field>}
 */
function controlOf(option, choices) {
	if (option.type.endsWith('[]')) return { kind: choices ? 'choices' : 'list', choices };
	if (option.type === 'boolean') {
		// A checkbox cannot be left empty, so it needs a default to start from.
		return option.default === null ? { kind: 'choice', choices: ['true', 'false'] } : { kind: 'flag' };
	}
	if (option.type === 'timestamptz') return timeLook(option.name, zoneIn);
	if (option.type === 'jsonb') return { kind: 'lines' };
	if (choices) return { kind: 'choice', choices };
	return { kind: INTEGER_TYPES.includes(option.type) ? 'integer' : undefined };
}

/**
 * @param {OptionDescription} option
 * @param {Look} look
 * @returns {Field}
 */
function fieldOf(option, { offers, isBasic, isLong, ...look } = {}) {
	const emptied = option.default === null ? undefined : option.nullable ? 'none' : String(option.default);
	return {
		name: option.name,
		label: optionLabel(option.name),
		example: emptied,
		...controlOf(option, option.choices ?? offers),
		...(isLong && { kind: 'lines' }),
		usual: option.default,
		isNullable: option.nullable,
		help: option.help,
		isRequired: option.required,
		isAdvanced: !option.required && !isBasic,
		...look,
	};
}

/**
 * What an emptied field stands for. With no box ticked that is an empty list, for the server to
 * refuse, and not a default that may be all of them.
 * @param {Field} field
 * @returns {Value}
 */
function emptyValue({ kind, isNullable, usual = null }) {
	return isNullable ? null : kind === 'choices' ? [] : usual;
}

/**
 * @param {string} kind
 * @param {Value} name
 * @param {Options} options
 * @param {boolean} creates whether the entity must be new, or else must exist already
 * @returns {Call}
 */
function defineCall(kind, name, options, creates) {
	const json = jsonObject(Object.entries(options).map(([option, value]) => [option, JSON.stringify(value)]));
	return { function: 'define', arguments: { kind, name, options: json }, creates };
}

/**
 * Names what has been created as the database has it, which may have folded the name.
 * @param {string} kind
 * @param {ActReport} report
 */
export function created(kind, { changes }) {
	const made = Object.entries(changes).filter(([, { before, after }]) => !before && after?.kind === kind);
	if (made.length === 0) return 'Nothing has been created.';
	const titles = listed(made.map(([key, { after }]) => titleOf(key, after ?? undefined)));
	return withPlanNote(`${made[0][1].after?.is_plan ? 'Defined' : 'Created'} ${titles}.`, made[0][1].after);
}

/**
 * Makes the form that creates an entity. It calls the kind's create_ function, or define() if an
 * option is given that is not among that function's arguments.
 * @param {string} kind
 * @param {Field} nameField
 * @param {Looks} looks
 * @param {Pick<Form, 'title' | 'about' | 'caution'>} form
 * @returns {Promise<Form>}
 */
export async function createForm(kind, nameField, looks, form) {
	/** @type {{options: OptionDescription[]}} */
	const { options } = await get('options', { kind });
	const fields = [true, false]
		.flatMap((isFirst) => options.filter(({ name }) => Boolean(looks[name]?.isFirst) === isFirst))
		.map((option) => fieldOf(option, looks[option.name]));
	return {
		...form,
		fields: [nameField, ...fields],
		scope: 'entities',
		calls(values) {
			const given = argumentsOf(fields, values);

			// Left out, an option whose field has been emptied would get its default back.
			for (const field of fields.filter(({ name, usual, value }) => values[name] === null && usual !== null && !value)) {
				if (emptyValue(field) !== field.usual) given[field.name] = emptyValue(field);
			}

			// A create_ function would look for another data source's table in this database.
			const isElsewhere = 'source_table' in values && String(values.queue).includes(':');
			return !isElsewhere && options.every((option) => option.is_argument || !(option.name in given))
				? [{ function: `create_${kind}`, arguments: { ...argumentsOf([nameField], values), ...given } }]
				: [defineCall(kind, values.name, given, true)];
		},
		outcome: (report) => created(kind, report),
	};
}

/**
 * Returns an option's present value as its field should show it. An option that is null gives an
 * empty field, and not its default.
 * @param {OptionDescription} option
 * @param {Options} present
 */
function shownValue({ name, type }, present) {
	const value = present[name] ?? '';
	if (value === '') return value;
	if (QUEUE_OPTIONS.includes(name)) return shortAddress(fullAddress(String(value)));
	if (type === 'timestamptz') return time(String(value), zoneIn(present));
	if (!type.startsWith('interval')) return value;
	return Array.isArray(value) ? value.map(intervals) : intervals(String(value));
}

/**
 * Returns a text that is the same for values that mean the same. The order of ticked boxes means
 * nothing, but that of a typed list does. A browser gives every line break as one character.
 * @param {Field} field
 * @param {Value | undefined} value
 */
function comparable({ kind }, value) {
	if (kind === 'flag') return String(value === true);
	return String(kind === 'choices' && Array.isArray(value) ? [...value].sort() : value ?? '').replace(/\r\n?/g, '\n');
}

/**
 * Says what the database has made of a change.
 * @param {string} key
 * @param {ActReport} report
 */
export function changed(key, { changes }) {
	const { before, after } = changes[key];
	const found = before && after ? differences(before, after) : [];
	const title = titleOf(key, after ?? undefined);
	return found.length === 0 ? `Nothing has changed. ${sentence(title)} had those settings already.`
		: withPlanNote(`Changed ${title}: ${listed(found)}.`, after);
}

/**
 * Makes the form that changes an entity's options. They go in one call of define(), since some are
 * valid only together.
 * @param {string} kind
 * @param {string} name
 * @param {Looks} looks
 * @param {{key?: string, id?: string, caution?: (values: Options, present: Options) => string | false}} more
 *     `key` is the entity's in the inventory, and `id` the one that the page has shown
 * @returns {Promise<Form>}
 */
export async function changeForm(kind, name, looks = {}, { key = `${kind} ${name}`, id, caution } = {}) {
	// In this order, a change between the two requests is noticed when the form runs.
	const shown = await lookUp([key]);
	/** @type {{options: OptionDescription[], values: Options | null}} */
	const { options, values: present } = await get('options', { kind, name });
	if (!present) throw new Error(`${titleOf(key)} no longer exists`);

	const fields = options.filter((option) => option.changeable).map((option) => {
		const field = fieldOf(option, looks[option.name]);
		return /** @type {Field} */ ({
			...field,
			value: shownValue(option, present),
			note: undefined,
			isAdvanced: false,
			// Whether a field matters may depend on an option that cannot change.
			matters: (values) => field.matters?.({ ...present, ...values }) ?? true,
		});
	});
	return {
		title: `Change ${titleOf(key, shown[key])}`,
		verb: 'Change',
		fields,
		shown,
		subjects: { [key]: ['id', 'options'] },
		known: { [key]: id },
		scope: 'entities',
		checksLosses: true,
		caution: (values) => caution?.({ ...present, ...values }, present) ?? false,
		calls(values) {
			const changes = fields
				.filter((field) => field.name in values && comparable(field, values[field.name]) !== comparable(field, field.value))
				.map((field) => [field.name,
					values[field.name] === null ? emptyValue(field) : field.convert?.(values) ?? values[field.name]]);
			return changes.length > 0 ? [defineCall(kind, name, Object.fromEntries(changes), false)] : [];
		},
		outcome: (report) => changed(key, report),
	};
}
