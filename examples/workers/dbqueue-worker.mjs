// A worker loop for dbqueue, on pg. Copy this file as it is; worker.mjs shows its use.
//
// The loop keeps the leases alive while it awaits the handler, so a handler must not block the
// event loop for long. Each statement commits by itself.
import process from 'node:process';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';

// The wait is short because an idle worker notices a signal only when it ends. Numbers and JSON
// come as text, since the driver's parsers may round them.
const RECEIVE = `
	SELECT receipt, msg_id::text, msg_no::text, msg_attempts, msg_subject, msg_headers::text,
	       body::text
	FROM dbqueue.receive($1, $2, lease => make_interval(secs => $3), wait => '1 s')`;
const EXTEND = `
	SELECT receipt FROM unnest($1::text[]) receipt
	WHERE dbqueue.extend_lease($2, receipt, make_interval(secs => $3))`;
const COMPLETE = 'SELECT dbqueue.complete($1, $2, $3::jsonb) AS held';
const NACK = 'SELECT dbqueue.nack($1, $2, reason => $3, retry => $4) AS held';
const RELEASE = 'SELECT dbqueue.release($1, $2, make_interval(secs => $3)) AS held';

// The SQLSTATEs that say that the call itself is wrong, so that it is no use to repeat it.
const REFUSALS = /^(0A|22|23|3F|42|54|55000)/;

/**
 * @typedef {object} Job
 * @property {bigint} id
 * @property {bigint} number msg_no, which is unique in the queue and the same in every attempt
 * @property {number} attempt from 1
 * @property {string | null} subject
 * @property {Record<string, any>} headers
 * @property {any} body an integer that a number would round is a bigint, and such a fraction a string
 */
/** @typedef {(job: Job) => unknown} Handler */
/** @typedef {pg.QueryResultRow} Row */

/** Throw this to make the job a dead letter at once. */
export class Reject extends Error {
	name = 'Reject';
}

/** Throw this to have the job again after so many seconds. It spends no attempt. */
export class Postpone extends Error {
	/** @param {number} seconds */
	constructor(seconds) {
		super(`postponed for ${seconds} s`);
		this.seconds = seconds;
	}
}

let isStopping = false;

// With no listener left, a second signal ends the process at once.
function stop() {
	isStopping = true;
	process.off('SIGTERM', stop).off('SIGINT', stop);
}

/**
 * Calls handle for each job, one at a time, until SIGTERM or SIGINT. For more jobs at once, call
 * this several times; each call has its own connection.
 *
 * What handle returns is the job's result, and an exception fails the attempt. The worker takes
 * up to batch jobs at a time. If it dies, they come back within lease seconds.
 *
 * @param {string} queue
 * @param {Handler} handle
 * @param {{connection?: pg.PoolConfig, batch?: number, lease?: number}} options
 */
export async function work(queue, handle, { connection = {}, batch = 1, lease = 30 } = {}) {
	if (!isStopping && !process.listeners('SIGTERM').includes(stop)) {
		process.on('SIGTERM', stop).on('SIGINT', stop);
	}
	const database = new Database(connection);
	try {
		// The first connection is not tried again, since the settings may be mistyped.
		(await database.pool.connect()).release();
		await new Worker(database, queue, handle, batch, lease).run();
	} finally {
		await database.close();
	}
}

/** A connection that is made again whenever it fails. */
class Database {
	/** @param {pg.PoolConfig} connection */
	constructor(connection) {
		// Keepalives find a server that has vanished.
		this.pool = new pg.Pool({
			connectionTimeoutMillis: 10_000,
			idleTimeoutMillis: 0,
			keepAlive: true,
			keepAliveInitialDelayMillis: 10_000,
			...connection,
		});
		this.pool.on('error', (error) => console.warn(`reconnecting: ${error}`));
	}

	/**
	 * Tries until the server answers or refuses. After giving up, it returns no rows.
	 *
	 * @param {string} sql
	 * @param {unknown[]} values
	 * @returns {Promise<Row[]>}
	 */
	async query(sql, values, giveUp = () => false) {
		for (let pause = 0.1; !giveUp(); pause = Math.min(pause * 2, 2)) {
			try {
				return (await this.pool.query(sql, values)).rows;
			} catch (error) {
				if (error instanceof pg.DatabaseError && REFUSALS.test(error.code ?? '')) {
					throw error;
				}
				// A host with several addresses gives an error for each.
				const cause = error instanceof AggregateError ? error.errors : error;
				console.warn(`reconnecting in ${pause} s: ${cause}`);
				await sleep(pause * 1000);
			}
		}
		return [];
	}

	close() {
		return this.pool.end();
	}
}

class Worker {
	/** @type {Row[]} */
	unstarted = [];
	leasedAt = 0;

	/**
	 * @param {Database} database
	 * @param {string} queue
	 * @param {Handler} handle
	 * @param {number} batch
	 * @param {number} lease
	 */
	constructor(database, queue, handle, batch, lease) {
		this.database = database;
		this.queue = queue;
		this.handle = handle;
		this.batch = batch;
		this.lease = lease;
	}

	async run() {
		while (this.unstarted.length > 0 || !isStopping) {
			if (this.unstarted.length === 0) {
				await this.receive();
			}
			await this.tendLeases();
			const message = isStopping ? undefined : this.unstarted.shift();
			if (message) {
				const outcome = Promise.allSettled([this.perform(message)]);
				while (!(await Promise.race([outcome, sleep(100)]))) {
					await this.tendLeases(message);
				}
				await this.report(message, (await outcome)[0]);
			}
		}
	}

	async receive() {
		const values = [this.queue, this.batch, this.lease];
		this.leasedAt = seconds();
		this.unstarted = await this.database.query(RECEIVE, values, () => isStopping);
	}

	/**
	 * Extends the leases when a third of their time is gone, and gives back unwanted jobs.
	 *
	 * @param {Row[]} running
	 */
	async tendLeases(...running) {
		for (const message of isStopping ? this.unstarted.splice(0) : []) {
			await this.settle(message, RELEASE, 0);
		}

		const receipts = [...running, ...this.unstarted].map((message) => message.receipt);
		if (receipts.length > 0 && seconds() - this.leasedAt >= this.lease / 3) {
			this.leasedAt = seconds();
			const rows = await this.database.query(EXTEND, [receipts, this.queue, this.lease]);
			const held = new Set(rows.map((row) => row.receipt));

			// After an outage, another worker may have these jobs.
			for (const message of this.unstarted.filter(({ receipt }) => !held.has(receipt))) {
				this.unstarted.splice(this.unstarted.indexOf(message), 1);
				await this.settle(message, RELEASE, 0);
			}
		}
	}

	/** @param {Row} message */
	async perform(message) {
		return toJson(await this.handle({
			id: BigInt(message.msg_id),
			number: BigInt(message.msg_no),
			attempt: message.msg_attempts,
			subject: message.msg_subject,
			headers: fromJson(message.msg_headers ?? '{}'),
			body: fromJson(message.body),
		}));
	}

	/**
	 * @param {Row} message
	 * @param {PromiseSettledResult<string | null>} outcome
	 */
	async report(message, outcome) {
		try {
			if (outcome.status === 'fulfilled') {
				await this.settle(message, COMPLETE, outcome.value);
			} else if (outcome.reason instanceof Postpone) {
				await this.settle(message, RELEASE, outcome.reason.seconds);
			} else {
				await this.fail(message, outcome.reason, !(outcome.reason instanceof Reject));
			}
		} catch (refusal) {
			// Such as a result that jsonb cannot hold, or Reject with no dead-letter queue.
			await this.fail(message, refusal, true);
		}
	}

	/**
	 * @param {Row} message
	 * @param {unknown} error
	 * @param {boolean} retry
	 */
	async fail(message, error, retry) {
		console.error(`job ${message.msg_id} failed:`, error);
		// PostgreSQL's text cannot hold NUL.
		await this.settle(message, NACK, String(error).replaceAll('\0', ''), retry);
	}

	/**
	 * @param {Row} message
	 * @param {string} sql
	 * @param {unknown[]} values
	 */
	async settle(message, sql, ...values) {
		const [{ held }] = await this.database.query(sql, [this.queue, message.receipt, ...values]);
		if (!held) {
			console.warn(`job ${message.msg_id} is no longer held by this worker`);
		}
	}
}

function seconds() {
	return performance.now() / 1000;
}

// JSON.parse rounds long numbers, and JSON.stringify refuses a bigint. So these pass through both as
// strings that start with NUL, which no string in jsonb can. jsonb writes no exponents.
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?[\d.]+/g;

/** @param {string} text */
function fromJson(text) {
	const marked = text.replace(STRING_OR_NUMBER, (token) => {
		if (token.startsWith('"') || fitsNumber(token)) {
			return token;
		}
		return token.includes('.') ? `"${token}"` : `"\\u0000${token}"`;
	});
	return JSON.parse(marked, (_, value) =>
		typeof value === 'string' && value.startsWith('\0') ? BigInt(value.slice(1)) : value);
}

/** @param {string} token */
function fitsNumber(token) {
	const digits = (/** @type {string} */ text) => text.replace('.', '').match(/[1-9](\d*[1-9])?/)?.[0];
	const number = Number(token);
	return token.includes('.')
		? digits(token) === digits(number.toExponential().split('e')[0])
		: Number.isSafeInteger(number);
}

/** @param {unknown} result */
function toJson(result) {
	if (result === undefined || result === null) {
		return null;
	}
	return JSON.stringify(result, (_, value) => (typeof value === 'bigint' ? `\0${value}` : value))
		.replace(STRING_OR_NUMBER, (token) => token.replace(/^"\\u0000(-?\d+)"$/, '$1'));
}
