// The example's loop with a handler that does what each job's body says: QUEUE BATCH LEASE [LOOPS].
import { once } from 'node:events';
import process from 'node:process';
import { Postpone, Reject, work } from '../../examples/workers/dbqueue-worker.mjs';

/** @param {import('../../examples/workers/dbqueue-worker.mjs').Job} job */
async function handle(job) {
	console.log(`start ${job.id} attempt ${job.attempt}`);
	switch (job.body.do) {
		case 'hold':
			await once(process.stdin, 'data');
			return;
		case 'fail':
			throw new Error('no\0 luck \ud800');
		case 'reject':
			throw new Reject('never');
		case 'postpone':
			throw new Postpone(3600);
		case 'return NUL':
			return 'a\0';
		case 'return a cycle':
			job.body.self = job.body;
			return job.body;
		case 'echo': {
			const { id, number, subject, headers, body } = job;
			return { id, number, subject, headers, body, next: body.n + 1n };
		}
	}
}

process.once('SIGTERM', () => console.error('signalled'));

const [queue, batch, lease, loops = 1] = process.argv.slice(2);
const options = { batch: Number(batch), lease: Number(lease) };
await Promise.all(Array.from({ length: Number(loops) }, () => work(queue, handle, options)));
process.stdin.destroy();
