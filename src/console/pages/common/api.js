// Requests to the console's routes. Their addresses are relative to this module's own, which
// starts with the access token.

/** An error from the console or the database. `code` is its SQLSTATE. */
export class Failure extends Error {
	/** @param {{code?: string, message: string, detail?: string | null, hint?: string | null}} error */
	constructor(error) {
		super(error.message);
		this.code = error.code;
		this.detail = error.detail;
		this.hint = error.hint;
	}
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options) {
	let response, answer;
	try {
		response = await fetch(new URL(`../api/${path}`, import.meta.url), options);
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
 * @param {Record<string, string>} parameters
 */
export function get(path, parameters = {}) {
	return request(`${path}?${new URLSearchParams(parameters)}`, {});
}

/**
 * @param {'preview' | 'run'} path
 * @param {Call[]} calls
 */
export function post(path, calls) {
	const headers = { 'Content-Type': 'application/json' };
	return request(path, { method: 'POST', headers, body: JSON.stringify(calls) });
}
