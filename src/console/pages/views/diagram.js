// The live diagram of data sources, queues and services.

import { captureCondition, queueCondition, serviceCondition, sourceCondition } from '../common/conditions.js';
import { h, svg } from '../common/dom.js';
import { count, rate, short, words } from '../common/format.js';
import {
	deadLetterAddress, fullAddress, grouped, here, isDeadLetterQueue, nameAt, routeOf, serviceKey, siteOf, store,
} from '../common/store.js';
import { captureHref, empty, queueHref, serviceHref } from '../common/widgets.js';
import { layOut, linkKey } from './layout.js';

const QUEUE = { width: 184, height: 66 };
const SERVICE = { width: 200, height: 46 };
const MARGIN = 20;
const MIN_SCALE = 0.7;
const KEPT_LETTERS = 7;
// Lines from more queues than this to one dead-letter queue would hide the routes.
const MAX_DEAD_LETTER_LINES = 3;
// More could be neither read nor laid out quickly.
const MAX_BOXES = 120;

/**
 * @typedef {import('./layout.js').Box & {name: string, style: string, href?: string, tip: string, isBusy?: boolean, texts: () => Node[]}} Shape
 * @typedef {import('./layout.js').Link & {style: string}} Line
 */

const ruler = /** @type {CanvasRenderingContext2D} */ (h('canvas').getContext('2d'));
// The fonts with which text is measured. They must match those in style.css.
const FONTS = { name: '600 12.5px system-ui', minor: '11.5px system-ui', figure: '600 17px system-ui' };

/**
 * A line of text, shortened to fit its box. A name keeps its last letters, since similar names
 * often differ only there.
 * @param {keyof FONTS} style
 * @param {number} x
 * @param {number} y
 * @param {string} text
 */
function label(style, x, y, text) {
	const room = style === 'figure' ? Infinity : QUEUE.width - 22;
	const letters = [...text];
	const end = style === 'name' ? letters.splice(-KEPT_LETTERS).join('') : '';
	let shown = text;
	ruler.font = FONTS[style];
	while (ruler.measureText(shown).width > room && letters.pop()) shown = `${letters.join('')}…${end}`;
	return svg('text', { class: style, x, y }, shown);
}

/**
 * @param {string} name
 * @param {Problem[]} problems
 */
function tipOf(name, problems) {
	return [name, ...problems.map(({ problem }) => problem)].join('\n');
}

/**
 * @param {Queue} queue
 * @returns {Shape}
 */
function queueShape(queue) {
	const { state, backlog, tone, problems, rateIn, rateOut, isStale } = queueCondition(queue);
	const flow = () => `in ${rate(rateIn)} · out ${rate(rateOut)}`;
	const role = isDeadLetterQueue(queue) ? 'dead letters' : `${queue.role} queue`;
	const figure = () => (backlog ?? 0) < 100000 ? count(backlog) : short(backlog);
	return {
		...QUEUE,
		id: `queue ${queue.address}`,
		site: siteOf(queue.address),
		name: queue.name,
		style: `queue ${tone} ${state} ${isStale ? 'stale' : ''}`,
		isBusy: Boolean(backlog || rateIn),
		href: queueHref(queue.address),
		tip: tipOf(queue.address, problems),
		texts: () => [
			label('name', 12, 20, queue.name),
			label('minor', 12, 39, role),
			label('figure', QUEUE.width - 12, 40, `${queue.estimated ? '≈' : ''}${figure()}`),
			label('minor', 12, 56, state === 'implemented' ? flow() : state.replace('defined', 'not implemented')),
		],
	};
}

/**
 * The box of a queue that a service names, but that this database does not define.
 * @param {string} address
 * @returns {Shape}
 */
function strangerShape(address) {
	const name = address.split(':')[2];
	return {
		...QUEUE, id: `queue ${address}`, site: siteOf(address), name, style: 'queue defined', tip: address,
		texts: () => [label('name', 12, 20, name), label('minor', 12, 39, 'defined elsewhere')],
	};
}

/**
 * @param {Service} service
 * @returns {Shape}
 */
function serviceShape(service) {
	const { state, backlog, tone, problems, rate: speed, isStale } = serviceCondition(service);
	const doing = state === 'running' && speed !== null ? rate(speed) : state === 'defined' ? 'not implemented' : state;
	const summary = backlog ? `${doing} · ${short(backlog)} waiting` : `${words(service.kind)} · ${doing}`;
	return {
		...SERVICE,
		id: `service ${serviceKey(service)}`,
		site: service.data_source,
		name: service.name,
		style: `service ${tone} ${state} ${speed && state === 'running' ? 'flowing' : ''} ${isStale ? 'stale' : ''}`,
		href: serviceHref(service),
		tip: tipOf(`${words(service.kind)} ${service.name}`, problems),
		texts: () => [
			svg('circle', { class: 'lamp', cx: 18, cy: 23, r: 4.5 }),
			label('name', 30, 20, service.name),
			label('minor', 30, 36, summary),
		],
	};
}

/**
 * @param {Capture} capture
 * @returns {Shape}
 */
function captureShape(capture) {
	const { name, data_source, source_table } = capture;
	const { state, tone, problems } = captureCondition(capture);
	return {
		...SERVICE, id: `capture ${serviceKey(capture)}`, site: data_source, name, href: captureHref(nameAt(data_source, name)),
		style: `service ${tone} ${['enabled', 'implemented'].includes(state) ? 'running' : state}`,
		tip: tipOf(`capture ${name} of ${source_table}`, problems),
		texts: () => [
			svg('circle', { class: 'lamp', cx: 18, cy: 23, r: 4.5 }),
			label('name', 30, 20, name),
			label('minor', 30, 36, `capture · ${source_table}`),
		],
	};
}

/** Returns every box of the diagram, and the lines between them. */
function topology() {
	const { queues, services, captures } = store.state;
	const shapes = new Map(queues.map(queueShape).map((shape) => [shape.id, shape]));
	/** @type {Line[]} */
	const lines = [];
	/** @param {string} address */
	const queueId = (address) => {
		const id = `queue ${address}`;
		if (!shapes.has(id)) shapes.set(id, strangerShape(address));
		return id;
	};

	for (const service of services) {
		const shape = serviceShape(service);
		const { from, to } = routeOf(service);
		shapes.set(shape.id, shape);
		if (from) lines.push({ from: queueId(from), to: shape.id, style: shape.style });
		if (to) lines.push({ from: shape.id, to: queueId(to), style: shape.style });
	}
	for (const capture of captures) {
		const shape = captureShape(capture);
		shapes.set(shape.id, shape);
		lines.push({ from: shape.id, to: queueId(fullAddress(nameAt(capture.data_source, capture.queue))), style: '' });
	}
	for (const [address, senders] of grouped(queues, (queue) => deadLetterAddress(queue) ?? '')) {
		if (!address || senders.length > MAX_DEAD_LETTER_LINES) continue;
		lines.push(...senders.map((sender) => ({ from: queueId(sender.address), to: queueId(address), style: 'dead-letter' })));
	}
	return { shapes: [...shapes.values()], lines };
}

/**
 * A curve that leaves one box at its right and enters the next at its left, through dagre's bends.
 * @param {import('./layout.js').Area} from
 * @param {import('./layout.js').Point[]} points
 * @param {import('./layout.js').Area} to
 */
function curve(from, points, to) {
	const start = { x: from.x + from.width, y: from.y + from.height / 2 };
	const end = { x: to.x - 7, y: to.y + to.height / 2 };
	const isNear = end.x > start.x && end.x - start.x < SERVICE.width;
	const stops = [start, ...(isNear ? [] : points.slice(1, -1)), end];
	return stops.map(({ x, y }, place) => {
		if (place === 0) return `M${x},${y}`;
		const middle = (stops[place - 1].x + x) / 2;
		return `C${middle},${stops[place - 1].y} ${middle},${y} ${x},${y}`;
	}).join('');
}

/**
 * The frame around a data source's boxes. `isRepeated` says that it has an earlier frame too.
 * @param {string} site
 * @param {import('./layout.js').Area} area
 * @param {boolean} isRepeated
 */
function frame(site, area, isRepeated) {
	const source = store.state.data_sources.find(({ name }) => name === site);
	const { state = 'unknown', tone = '', problems = [] } = source ? sourceCondition(source) : {};
	const note = source?.is_local ? 'this database' : state === 'defined' ? 'not implemented' : state;
	return svg('g', { class: `site ${tone}` },
		svg('title', {}, tipOf(site, problems)),
		svg('rect', { ...area, rx: 10 }),
		svg('text', { x: area.x + 12, y: area.y + 21 },
			svg('tspan', { class: 'name' }, site), svg('tspan', { class: 'minor', dx: 8 }, isRepeated ? 'continued' : note)));
}

/**
 * Returns the ids of these boxes, and of all that are upstream or downstream of them.
 * @param {string[]} ids
 * @param {Line[]} lines
 */
function routesThrough(ids, lines) {
	const [downstream, upstream] = [new Set(ids), new Set(ids)];
	const [leaving, entering] = [grouped(lines, ({ from }) => from), grouped(lines, ({ to }) => to)];
	for (const id of downstream) leaving.get(id)?.forEach(({ to }) => downstream.add(to));
	for (const id of upstream) entering.get(id)?.forEach(({ from }) => upstream.add(from));
	return new Set([...downstream, ...upstream]);
}

/**
 * Returns as many of the boxes as can be drawn: first the routes that have a fault, then those with
 * services, and then the busy queues.
 * @param {Shape[]} shapes
 * @param {Line[]} lines
 */
function worthDrawing(shapes, lines) {
	if (shapes.length <= MAX_BOXES) return shapes;
	const ranks = [hasFault, (/** @type {Shape} */ { id }) => !id.startsWith('queue'), (/** @type {Shape} */ shape) => shape.isBusy];
	const ids = new Set([...ranks.flatMap((isRanked) => shapes.filter(isRanked).slice(0, MAX_BOXES)
		.flatMap(({ id }) => [id, ...lines.flatMap(({ from, to }) => from === id ? to : to === id ? from : [])])),
	...shapes.map(({ id }) => id)]);
	const chosen = new Set([...ids].slice(0, MAX_BOXES));
	return shapes.filter(({ id }) => chosen.has(id));
}

/** @param {{style: string}} shape */
function hasFault({ style }) {
	return /\b(error|warning)\b/.test(style);
}

/** @type {{key: string, layout: import('./layout.js').Layout} | undefined} The last layout, reused until its inputs change. */
let cached;

/**
 * @param {string} filter if not empty, only the routes through names that contain it are drawn
 * @param {number} room the width in pixels
 */
export function diagram(filter, room) {
	if (typeof dagre === 'undefined') return empty('This build has no diagram: dagre was missing.');

	const all = topology();
	const found = all.shapes.filter(({ site, name }) =>
		(filter.includes(':') ? `${here().domain}:${site}:${name}` : name).toLowerCase().includes(filter)).map(({ id }) => id);
	const routes = filter ? routesThrough(found, all.lines) : new Set(found);
	const shapes = worthDrawing(all.shapes.filter(({ id }) => routes.has(id)), all.lines);
	const ids = new Set(shapes.map(({ id }) => id));
	const lines = all.lines.filter(({ from, to }) => ids.has(from) && ids.has(to));
	if (shapes.length === 0) return empty('No queue or service has such a name.');

	const sites = [...new Set([
		...(filter ? [] : store.state.data_sources.map(({ name }) => name)), ...shapes.map(({ site }) => site),
	])];
	const key = JSON.stringify([[...ids], lines.map(linkKey), sites, room]);
	if (cached?.key !== key) {
		const hasFrames = store.state.data_sources.length > 1;
		cached = { key, layout: layOut(shapes, lines, hasFrames ? sites : [], room - 2 * MARGIN) };
	}
	const { layout } = cached;
	const [areas, bends] = [new Map(layout.boxes), new Map(layout.lines)];
	/** @param {string} id */
	const areaOf = (id) => /** @type {import('./layout.js').Area} */ (areas.get(id));
	const [width, height] = [layout.width + 2 * MARGIN, layout.height + 2 * MARGIN];
	const scale = Math.max(MIN_SCALE, Math.min(1, room / width));

	const note = ids.size < routes.size &&
		h('p', { class: 'more' }, `${count(ids.size)} of ${count(routes.size)} are drawn. Search for a name to see others.`);
	return h('div', { class: 'card scrolls diagram', 'data-key': 'diagram' }, note, svg('svg',
		{ width: width * scale, height: height * scale, viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}` },
		svg('marker', { id: 'arrow', markerUnits: 'userSpaceOnUse', markerWidth: 8, markerHeight: 8, refX: 1, refY: 4 },
			svg('path', { d: 'M0,0L8,4L0,8z' })),
		layout.frames.map(([site, area], place) =>
			frame(site, area, layout.frames.findIndex(([other]) => other === site) < place)),
		lines.map((line) => svg('path', {
			class: `line ${line.style}`,
			d: curve(areaOf(line.from), bends.get(linkKey(line)) ?? [], areaOf(line.to)),
			'marker-end': 'url(#arrow)',
		})),
		shapes.map(({ id, style, href, tip, texts, width, height }) =>
			svg('a', { class: filter && found.includes(id) ? `${style} found` : style, href, 'data-key': id,
				transform: `translate(${areaOf(id).x},${areaOf(id).y})` },
				svg('title', {}, tip),
				svg('rect', { width, height, rx: id.startsWith('queue') ? 7 : height / 2 }),
				texts(),
				hasFault({ style }) && svg('g', { class: 'fault', transform: `translate(${width - 6},4)` },
					svg('circle', { r: 9 }), svg('text', { y: 4.5 }, '!'))))));
}
