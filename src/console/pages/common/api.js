// Requests to the console's routes. Their addresses are relative to this module's own, which
// starts with the access token.

export const LOCK_NOT_AVAILABLE = '55P03';

/** An error from the console or the database. `code` is its SQLSTATE, unless the console has not answered. */
export class Failure extends Error {
	/** @param {{code?: string, message: string, detail?: string | null, hint?: string | null, if_committed?: ActReport}} error */
	constructor(error) {
		super(error.message);
		this.code = error.code;
		this.detail = error.detail;
		this.hint = error.hint;
		this.ifCommitted = error.if_committed;
	}
}

/** @typedef {Record<string, string | null | undefined>} Query Those that are empty are left out. */

/**
 * @param {string} path
 * @param {Query} query
 * @param {RequestInit} options
 */
async function request(path, query, options) {
	const url = new URL(`../api/${path}`, import.meta.url);
	for (const [name, value] of Object.entries(query)) {
		if (value) url.searchParams.set(name, value);
	}
	let response, answer;
	try {
		response = await fetch(url, options);
		answer = await response.json();
	} catch {
		throw new Failure({
			message: 'the console does not answer',
			hint: 'Is dbqueue console still running?',
		});
	}
	if (!response.ok) throw new Failure(answer.error);
	return answer;
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function get(path, query = {}) {
	return request(path, query, {});
}

/**
 * @param {string} path
 * @param {unknown} body
 * @param {Query} query
 */
export function post(path, body, query = {}) {
	const headers = { 'Content-Type': 'application/json' };
	return request(path, query, { method: 'POST', headers, body: JSON.stringify(body) });
}
