// The server's hints are written for someone who types SQL. This rewords them for someone at a form.

import { sentence } from './format.js';

/** @type {[RegExp, string][]} */
const REWORDINGS = [
	[/pass force => true/gi, 'tick Force'],
	[/call dbqueue\.implement\(\)/gi, 'press Implement'],
	[/call dbqueue\.resume\(\)/gi, 'resume it'],
	[/call dbqueue\.create_domain\(\)/gi, 'create a domain'],
	[/Pass qtm => '(.*?)'/g, 'Choose the QTM $1'],
	[/Name a queue with the argument to_queue/g, 'Choose a queue to send them to'],
	[/(?:pass )?NULL (for|to) /g, 'leave it empty $1 '],
	[/role => '(\w+)'/g, 'the role $1'],
	[/a name from pg_timezone_names/g, 'a name such as Europe/Paris or UTC'],
	[/,? (?:made )?(?:with|in|as) dbqueue\.\w+(?:\(\))?/g, ''],
];

/**
 * Leaves out the advice that only makes sense as SQL, but for commands that an administrator has to run.
 * @param {string} hint
 */
export function plainAdvice(hint) {
	const reworded = REWORDINGS.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), hint);
	return reworded.split(/(?<=\.) (?=[A-Z])/).flatMap((advice) => {
		if (/\b(GRANT|ALTER|CREATE) [A-Z]/.test(advice)) return advice;
		const ways = advice.replace(/\.$/, '').split(', or ').filter((way) => !/dbqueue\.\w|=>/.test(way));
		return ways.length > 0 ? sentence(ways.join(', or ').replace(/[^?]$/, '$&.')) : [];
	}).join(' ');
}
