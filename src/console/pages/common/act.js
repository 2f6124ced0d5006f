// Runs a form's calls at most once, and finds out what became of them. The console's side of this
// is in actions/ticket.h.

import { Failure, post } from './api.js';

const ASK_AGAIN_MS = 1000;
const NOT_YET_KNOWN = '08007';

/** The SQLSTATE of an act of which nobody can tell any more whether it has committed. */
export const NEVER_KNOWN = '40003';

/** Thrown for an act that has been stopped before it could commit. */
export class Stopped extends Error {}

/**
 * Whether the act may have committed all the same. A wrong token means that another console has answered.
 * @param {unknown} error
 */
function leavesDoubt(error) {
	return error instanceof Failure && [undefined, NOT_YET_KNOWN, '28000'].includes(error.code);
}

/**
 * Starts an act. If its reply is lost, `onDoubt` is called, and the console is asked for the reply
 * until it answers or `abandon` is called.
 * @param {Act} act
 * @param {(ifCommitted?: ActReport) => void} onDoubt
 */
export function startAct(act, onDoubt = () => {}) {
	let isAbandoned = false;
	/** @type {(error: Stopped) => void} */
	let reject = () => {};
	/** @type {Promise<{ticket: string}>} */
	const issued = post('ticket', {});

	/** @returns {Promise<ActReport>} */
	async function run() {
		const query = await issued;
		for (let reply = post('act', act, query); ; reply = post('outcome', {}, query)) {
			try {
				const report = await reply;
				post('forget', {}, query).catch(() => {});
				return report;
			} catch (error) {
				if (!leavesDoubt(error) || isAbandoned) throw error;
				onDoubt(/** @type {Failure} */ (error).ifCommitted);
			}
			await new Promise((resolve) => setTimeout(resolve, ASK_AGAIN_MS));
		}
	}

	return {
		/** @type {Promise<ActReport>} */
		report: new Promise((resolve, fail) => {
			reject = fail;
			run().then(resolve, fail);
		}),

		/** Returns false if it is too late. Otherwise `report` fails at once, even if the database is silent. */
		async stop() {
			const { is_stopped } = await post('stop', {}, await issued);
			if (is_stopped) reject(new Stopped());
			return Boolean(is_stopped);
		},
		abandon() {
			isAbandoned = true;
		},
	};
}
