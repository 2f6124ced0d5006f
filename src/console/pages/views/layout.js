// Places the diagram's boxes. dagre lays out each connected part, and the parts are set in rows,
// since dagre alone would make one tall column of fifty unrelated queues.

import { byName } from '../common/store.js';

const GAP = 16;
const FRAME = { side: 14, top: 38 };

/**
 * @typedef {{id: string, site: string, width: number, height: number}} Box
 * @typedef {{from: string, to: string}} Link
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {width: number, height: number}} Area
 * @typedef {object} Layout
 * @property {number} width
 * @property {number} height
 * @property {[string, Area][]} boxes
 * @property {[string, Area][]} frames for data sources
 * @property {[string, Point[]][]} lines
 */

/** @param {Link} link */
export function linkKey({ from, to }) {
	return `${from} > ${to}`;
}

/**
 * Groups the boxes that are joined by lines.
 * @param {Box[]} boxes
 * @param {Link[]} links
 * @returns {Box[][]} the largest first
 */
function connectedParts(boxes, links) {
	const partOf = new Map(boxes.map((box) => [box.id, [box]]));
	for (const { from, to } of links) {
		const [large, small] = [partOf.get(from) ?? [], partOf.get(to) ?? []].sort((a, b) => b.length - a.length);
		if (large === small) continue;
		for (const box of small) {
			large.push(box);
			partOf.set(box.id, large);
		}
	}
	return [...new Set(partOf.values())].sort((a, b) => b.length - a.length);
}

/**
 * Lays out one connected part with dagre. It gets frames only if it spans data sources.
 * @param {Box[]} boxes
 * @param {Link[]} allLinks
 * @returns {Layout}
 */
function layOutPart(boxes, allLinks) {
	if (boxes.length === 1) {
		const [{ id, width, height }] = boxes;
		return { width, height, boxes: [[id, { x: 0, y: 0, width, height }]], frames: [], lines: [] };
	}
	const ids = new Set(boxes.map((box) => box.id));
	const links = allLinks.filter((link) => ids.has(link.from));
	const sites = [...new Set(boxes.map((box) => box.site))];
	const frames = sites.length > 1 ? sites : [];
	const graph = new dagre.graphlib.Graph({ compound: frames.length > 0 });

	graph.setGraph({ rankdir: 'LR', nodesep: frames.length > 0 ? 30 : 14, edgesep: frames.length > 0 ? 34 : 10,
		ranksep: 54 });
	for (const site of frames) graph.setNode(`site ${site}`, {});
	for (const { id, site, width, height } of [...boxes].sort((a, b) => byName(b.id, a.id))) {
		graph.setNode(id, { width, height });
		if (frames.length > 0) graph.setParent(id, `site ${site}`);
	}
	for (const { from, to } of links) graph.setEdge(from, to, {});
	dagre.layout(graph);

	/** @param {string} id */
	const areaOf = (id) => {
		const { x, y, width, height } = graph.node(id);
		return { x: x - width / 2, y: y - height / 2, width, height };
	};
	return trimmed({
		width: 0,
		height: 0,
		boxes: boxes.map(({ id }) => [id, areaOf(id)]),
		frames: frames.map((site) => [site, areaOf(`site ${site}`)]),
		lines: links.map((link) => [linkKey(link), graph.edge(link.from, link.to).points]),
	});
}

/**
 * @param {Layout} layout
 * @param {number} dx
 * @param {number} dy
 * @returns {Layout}
 */
function moved(layout, dx, dy) {
	/** @type {<T extends Point>(point: T) => T} */
	const move = (point) => ({ ...point, x: point.x + dx, y: point.y + dy });
	return {
		...layout,
		boxes: layout.boxes.map(([id, area]) => [id, move(area)]),
		frames: layout.frames.map(([id, area]) => [id, move(area)]),
		lines: layout.lines.map(([id, points]) => [id, points.map(move)]),
	};
}

/**
 * Moves a layout to the origin, and sets its size to just hold its content.
 * @param {Layout} layout
 * @returns {Layout}
 */
function trimmed(layout) {
	const corners = [...layout.boxes, ...layout.frames]
		.flatMap(([, area]) => [area, { x: area.x + area.width, y: area.y + area.height }])
		.concat(layout.lines.flatMap(([, points]) => points));
	const [xs, ys] = [corners.map(({ x }) => x), corners.map(({ y }) => y)];
	const [left, top] = [Math.min(...xs), Math.min(...ys)];
	return { ...moved(layout, -left, -top), width: Math.max(...xs) - left, height: Math.max(...ys) - top };
}

/**
 * Sets the parts side by side, and starts a new row when `room` is used up.
 * @param {Layout[]} parts
 * @param {number} room
 * @returns {Layout}
 */
function inRows(parts, room) {
	/** @type {Layout} */
	const whole = { width: 0, height: 0, boxes: [], frames: [], lines: [] };
	let [x, y, wasSingle] = [0, 0, false];
	for (const part of parts) {
		// Beside a route, a queue that stands alone would look like a part of it.
		const isSingle = part.boxes.length === 1 && part.frames.length === 0;
		if (x > 0 && (x + part.width > room || isSingle !== wasSingle)) [x, y] = [0, whole.height + GAP];
		wasSingle = isSingle;
		const { boxes, frames, lines } = moved(part, x, y);
		whole.boxes.push(...boxes);
		whole.frames.push(...frames);
		whole.lines.push(...lines);
		whole.width = Math.max(whole.width, x + part.width);
		whole.height = Math.max(whole.height, y + part.height);
		x += part.width + GAP;
	}
	return whole;
}

/**
 * Puts a data source's frame around a layout.
 * @param {string} site
 * @param {Layout} content
 * @returns {Layout}
 */
function framed(site, content) {
	const width = Math.max(content.width, 200) + 2 * FRAME.side;
	const height = content.height + FRAME.top + (content.height > 0 ? FRAME.side : 0);
	return { ...moved(content, FRAME.side, FRAME.top), width, height, frames: [[site, { x: 0, y: 0, width, height }]] };
}

/**
 * @param {Box[]} boxes
 * @param {Link[]} links
 * @param {string[]} sites the data sources that get a frame
 * @param {number} room the width to fill
 */
export function layOut(boxes, links, sites, room) {
	const parts = connectedParts(boxes, links).map((part) => ({ site: part[0].site, ...layOutPart(part, links) }));
	if (sites.length === 0) return inRows(parts, room);

	const spanning = parts.filter((part) => part.frames.length > 0);
	const shown = new Set(spanning.flatMap((part) => part.frames.map(([site]) => site)));
	return inRows([...spanning, ...sites.flatMap((site) => {
		const own = parts.filter((part) => part.frames.length === 0 && part.site === site);
		return own.length === 0 && shown.has(site) ? [] : [framed(site, inRows(own, room - 2 * FRAME.side))];
	})], room);
}
