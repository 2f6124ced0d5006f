// The forms that make a single call, and the parts that all forms share.

/**
 * Returns the values that are filled in and differ from their defaults.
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
 * Makes a form that calls one function, with an argument for each field.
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
 * Makes a form that drops something. `forceMeans` is the help for its Force box, if it has one.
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
 * The outcome of a form that creates an entity.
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
