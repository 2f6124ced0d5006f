// The three shapes of form: a call, a change of options, and a drop.

/**
 * The values that differ from the function's defaults.
 * @param {Field[]} fields
 * @param {Options} values
 * @returns {Options}
 */
export function argumentsOf(fields, values) {
	return Object.fromEntries(fields
		.filter(({ name, usual, kind }) => (values[name] ?? null) !== null &&
			String(values[name]) !== String(usual ?? (kind === 'flag' ? false : '')))
		.map(({ name }) => [name, values[name]]));
}

/**
 * @param {string} name the function
 * @param {Options} given the arguments that are not asked for
 * @param {Omit<Form, 'calls' | 'fields'> & {fields?: Field[]}} form
 * @returns {Form}
 */
export function callForm(name, given, { fields = [], ...form }) {
	return {
		...form,
		fields,
		calls: (values) => [{ function: name, arguments: { ...given, ...argumentsOf(fields, values) } }],
	};
}

/**
 * Offers the fields that `options` has, and sets those that change.
 * @param {string} kind
 * @param {string} name
 * @param {Field[]} offered
 * @param {Options} options
 * @returns {Form}
 */
export function changeForm(kind, name, offered, options) {
	const fields = offered.filter((field) => field.name in options)
		.map((field) => ({ ...field, value: options[field.name], isAdvanced: false }));
	return {
		title: `Change ${name}`,
		verb: 'Change',
		fields,
		calls(values) {
			const changes = fields
				.filter((field) => field.name in values &&
					comparable(values[field.name]) !== comparable(field.value ?? field.usual))
				.map((field) => ({ kind, name, option: field.name, value: values[field.name] ?? field.usual ?? null }));
			// Each call is checked alone, so a dead-letter queue must come before its max_attempts,
			// and go after it.
			const cleared = changes.filter(({ value }) => value === null).reverse();
			return [...cleared, ...changes.filter(({ value }) => value !== null)]
				.map((change) => ({ function: 'set_option', arguments: change }));
		},
		outcome: () => `Changed ${name}.`,
	};
}

/** @param {Value | undefined} value */
function comparable(value) {
	return String(Array.isArray(value) ? [...value].sort() : value || '');
}

/**
 * @param {string} name the function
 * @param {Options} given
 * @param {string} what
 * @param {string} forceMeans
 */
export function dropForm(name, given, what, forceMeans) {
	return callForm(name, given, {
		title: `Drop ${what}`,
		verb: 'Drop',
		isDangerous: true,
		fields: forceMeans ? [{ name: 'force', label: 'Force', kind: 'flag', help: forceMeans }] : [],
		outcome: () => `Dropped ${what}.`,
	});
}

/**
 * @param {Row[]} _
 * @param {Options} values
 */
export function created(_, values) {
	return `Created ${values.name}.`;
}

/**
 * @param {string} example
 * @param {string} [help]
 * @returns {Field}
 */
export function nameField(example, help) {
	return { name: 'name', label: 'Name', isRequired: true, example, help };
}
