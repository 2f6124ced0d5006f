// Run with npm ci && node worker.mjs; it connects as the PG* variables say.
import { Reject, work } from './dbqueue-worker.mjs';

await work('emails', async (job) => {
	const address = job.body.to;
	if (!address.includes('@')) {
		throw new Reject(`${address} is not an address`);
	}
	console.log(`job ${job.id}: sending an email to ${address}`);
	return { sent_to: address };
});
