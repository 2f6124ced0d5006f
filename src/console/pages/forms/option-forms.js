// The forms that create an entity or change its options.
//
// Their fields come from the view dbqueue.options, by way of /api/options: which options there are,
// their types, defaults and choices, whether they can change, and their help. So a new option on the
// server needs nothing here. A caller only adds `looks`, which present some of the options better.

import { get } from '../common/api.js';
import { interval, jsonObject, optionLabel } from '../common/format.js';
import { argumentsOf, created } from './forms.js';

const INTEGER_TYPES = ['smallint', 'integer', 'bigint'];

/**
 * Chooses the control for an option's type.
 * @param {OptionDescription} option
 * @param {string[] | undefined} choices
 * @returns {Pick<Field, 'kind' | 'choices'>}
 */
function controlOf(option, choices) {
	if (option.type.endsWith('[]')) return { kind: choices ? 'choices' : 'list', choices };
	if (option.type === 'boolean') {
		// A checkbox cannot be left empty, so it needs a default to start from.
		return option.default === null ? { kind: 'choice', choices: ['true', 'false'] } : { kind: 'flag' };
	}
	if (choices) return { kind: 'choice', choices };
	return { kind: INTEGER_TYPES.includes(option.type) ? 'integer' : undefined };
}

/**
 * @param {OptionDescription} option
 * @param {Look} look
 * @returns {Field}
 */
function fieldOf(option, { offers, isBasic, isLong, label, example, note, value, isShown } = {}) {
	return {
		name: option.name,
		label: label ?? optionLabel(option.name),
		...controlOf(option, option.choices ?? offers),
		...(isLong && { kind: 'lines' }),
		usual: option.default,
		isNullable: option.nullable,
		help: option.help,
		isRequired: option.required,
		isAdvanced: !option.required && !isBasic,
		example, note, value, isShown,
	};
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
 * Makes the form that creates an entity. It calls the kind's create_ function, or define() if an
 * option is given that is not among that function's arguments.
 * @param {string} kind
 * @param {Field} nameField
 * @param {Looks} looks
 * @param {Pick<Form, 'title' | 'about'>} form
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
		calls(values) {
			const given = argumentsOf(fields, values);

			// Left out, an option whose field has been emptied would get its default back.
			for (const { name, nullable, default: usual } of options) {
				if (nullable && usual !== null && values[name] === null) given[name] = null;
			}
			return options.every((option) => option.is_argument || !(option.name in given))
				? [{ function: `create_${kind}`, arguments: { ...argumentsOf([nameField], values), ...given } }]
				: [defineCall(kind, values.name, given, true)];
		},
		outcome: created,
	};
}

/**
 * Returns an option's present value as its field should show it. An option that is null gives an
 * empty field, and not its default.
 * @param {OptionDescription} option
 * @param {Value | undefined} value
 */
function shownValue(option, value) {
	if (option.type === 'interval[]' && Array.isArray(value)) return value.map(interval);
	const isIsoInterval = option.type === 'interval' && String(value).startsWith('P');
	return isIsoInterval ? interval(String(value)) : value ?? '';
}

/**
 * Returns a text that is the same for values that mean the same. The order of ticked boxes means
 * nothing, but that of a typed list does.
 * @param {Field} field
 * @param {Value | undefined} value
 */
function comparable({ kind }, value) {
	if (kind === 'flag') return String(value === true);
	return String(kind === 'choices' && Array.isArray(value) ? [...value].sort() : value ?? '');
}

/**
 * Makes the form that changes an entity's options. An emptied field becomes null, or if it cannot,
 * goes back to its default. One change calls set_option(). Several call define(), since some are
 * valid only together.
 * @param {string} kind
 * @param {string} name
 * @param {Looks} looks
 * @returns {Promise<Form>}
 */
export async function changeForm(kind, name, looks = {}) {
	/** @type {{options: OptionDescription[], values: Options | null}} */
	const { options, values: present } = await get('options', { kind, name });
	if (!present) throw new Error(`${name} no longer exists`);

	const fields = options.filter((option) => option.changeable).map((option) => {
		const field = fieldOf(option, looks[option.name]);
		return /** @type {Field} */ ({
			...field,
			value: shownValue(option, present[option.name]),
			isAdvanced: false,
			// Whether a field applies may depend on an option that cannot change.
			isShown: (values) => field.isShown?.({ ...present, ...values }) ?? true,
		});
	});
	return {
		title: `Change ${name}`,
		verb: 'Change',
		fields,
		calls(values) {
			const changes = fields
				.filter((field) => field.name in values &&
					comparable(field, values[field.name]) !== comparable(field, field.value))
				.map((field) => /** @type {const} */ (
					[field.name, values[field.name] ?? (field.isNullable ? null : field.usual ?? null)]));
			return changes.length > 1
				? [defineCall(kind, name, Object.fromEntries(changes), false)]
				: changes.map(([option, value]) => ({ function: 'set_option', arguments: { kind, name, option, value } }));
		},
		outcome: () => `Changed ${name}.`,
	};
}
