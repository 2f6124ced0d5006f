// Turns a text to search for into a regular expression for PostgreSQL.

import { store } from './store.js';

/** @param {string} text */
function escaped(text) {
	return text.replace(/[\\^$.|?*+()[\]{}]/g, '\\$&');
}

/**
 * Spells out both cases, since what the database's own lower() does depends on its locale.
 * @param {string} letter
 */
function inAnyCase(letter) {
	// A letter that the database's encoding lacks would be an error.
	const isKnown = (/** @type {string} */ form) => store.state.encoding === 'UTF8' || form === letter || form < '\u0100';
	const forms = [...new Set([letter, letter.toLowerCase(), letter.toUpperCase()])].filter(isKnown);
	if (forms.length === 1) return escaped(letter);
	return letter < '\u0080' ? `[${forms.join('')}]` : `(?:${forms.join('|')})`;
}

/**
 * The text matches as it stands, and as JSON writes it within a string. Spaces around it are ignored,
 * and so is whether an accent is a character of its own.
 * @param {string | undefined} typed
 */
export function patternFor(typed = '') {
	const text = typed.trim();
	const spellings = (store.state.encoding === 'UTF8' ? [text.normalize('NFC'), text.normalize('NFD'), text] : [text])
		.flatMap((spelling) => [spelling, JSON.stringify(spelling).slice(1, -1)]);
	return [...new Set(spellings)].map((spelling) => [...spelling].map(inAnyCase).join('')).join('|');
}
