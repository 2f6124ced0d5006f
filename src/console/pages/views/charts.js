// The charts of a queue or a service.

import { get } from '../common/api.js';
import { h } from '../common/dom.js';
import { short } from '../common/format.js';
import { offset, time, timeOfDay } from '../common/time.js';

// A longer gap between samples breaks the line.
const LONGEST_STEP_SECONDS = 10;
const SHORTEST_SPAN_SECONDS = 60;

/**
 * @typedef {(number | null)[]} Sample the time, and then the figures of queries/sample.sql
 * @typedef {(sample: Sample, previous: Sample | undefined) => number | null} Measure
 * @typedef {{title: string, series: [label: string, color: string, measure: Measure][]}} Design
 */

/** @type {(place: number) => Measure} */
const level = (place) => (sample) => sample[place] ?? null;

/** @type {(place: number) => Measure} A counter that has gone down means that the server has restarted. */
const growth = (place) => (sample, previous) => {
	const [from, to] = [previous?.[place], sample[place]];
	if (!previous || typeof from !== 'number' || typeof to !== 'number' || to < from) return null;
	return Math.round(10 * (to - from) / (Number(sample[0]) - Number(previous[0]))) / 10;
};

/** @type {Design} */
const FLOW = { title: 'Messages a second', series: [['in', 'accent', growth(4)], ['out', 'good', growth(5)]] };
/** @type {Design['series']} */
const HELD = [['ready', 'accent', level(1)], ['leased', 'good', level(3)]];

/** @type {Record<string, Design[]>} */
const DESIGNS = {
	source: [{ title: 'Messages kept', series: [['kept', 'accent', level(1)]] }, FLOW],
	target: [{ title: 'Messages held', series: [...HELD, ['delayed', 'minor', level(2)]] }, FLOW],
	jobs: [
		// The server counts a message that waits for a retry among the delayed ones.
		{ title: 'Messages held', series: [...HELD,
			['delayed', 'minor', (sample) => Math.max(0, Number(sample[2]) - Number(sample[6]))], ['retrying', 'warning', level(6)]] },
		FLOW,
		{ title: 'Failures a second', series: [['failed attempts', 'warning', growth(7)], ['dead letters', 'error', growth(8)]] },
	],
	reader: [
		{ title: 'Backlog', series: [['messages', 'accent', level(1)]] },
		{ title: 'Lag', series: [['seconds', 'warning', level(2)]] },
		{ title: 'Messages a second', series: [['delivered', 'good', growth(3)]] },
	],
};

/** @param {string} name */
function color(name) {
	return getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
}

/**
 * @param {Design} design
 * @param {Sample[]} samples
 */
function configuration({ series }, samples) {
	const end = samples.at(-1)?.[0] ?? Date.now() / 1000;
	const grid = { color: color('line'), drawBorder: false };
	const ticks = { color: color('minor'), maxRotation: 0 };
	return {
		datasets: series.map(([label, name, measure]) => ({
			label, borderColor: color(name), backgroundColor: color(name), borderWidth: 2, pointRadius: 0,
			spanGaps: LONGEST_STEP_SECONDS,
			data: samples.map((sample, place) => ({ x: sample[0], y: measure(sample, samples[place - 1]) })),
		})),
		options: {
			animation: false,
			maintainAspectRatio: false,
			interaction: { mode: 'index', intersect: false },
			scales: {
				x: {
					type: 'linear', grid, min: Math.min(samples[0]?.[0] ?? end, end - SHORTEST_SPAN_SECONDS), max: end,
					ticks: { ...ticks, callback: timeOfDay, stepSize: 15, maxTicksLimit: 5, includeBounds: false },
				},
				y: { min: 0, suggestedMax: 4, grid, ticks: { ...ticks, callback: short, maxTicksLimit: 5, precision: 0 } },
			},
			plugins: {
				legend: { align: 'start', labels: { color: color('text'), boxWidth: 10, boxHeight: 10 } },
				tooltip: { callbacks: { title: (/** @type {{parsed: {x: number}}[]} */ [item]) => time(item.parsed.x) } },
			},
		},
	};
}

/** @param {Design} design */
function lineChart(design) {
	const canvas = h('canvas', { role: 'img', 'aria-label': design.title });
	const zone = h('small');
	const element = h('div', { class: 'card chart' }, h('header', {}, h('h3', {}, design.title), zone), h('div', {}, canvas));
	const { datasets, options } = configuration(design, []);
	const chart = new Chart(canvas, { type: 'line', data: { datasets }, options });
	return {
		element,
		destroy: () => chart.destroy(),

		/**
		 * Sets the colours and the zone anew too, since either may have changed.
		 * @param {Sample[]} samples
		 */
		show(samples) {
			const fresh = configuration(design, samples);
			chart.data.datasets.forEach((dataset, place) => Object.assign(dataset, fresh.datasets[place]));
			chart.options = fresh.options;
			chart.update();
			zone.textContent = `times in ${offset()}`;
		},
	};
}

/**
 * @param {string} kind a key of DESIGNS
 * @param {Record<string, string>} query for /api/history
 * @returns {Charts}
 */
export function charts(kind, query) {
	if (typeof Chart === 'undefined') {
		return { element: h('p', {}, 'This build has no charts: Chart.js was missing.'), async refresh() {}, destroy() {} };
	}

	const each = DESIGNS[kind].map(lineChart);
	const element = h('div', { class: 'charts' }, each.map((chart) => chart.element));
	const darkness = matchMedia('(prefers-color-scheme: dark)');
	/** @type {Sample[]} */
	let samples = [];
	let isDestroyed = false;
	const draw = () => each.forEach((chart) => chart.show(samples));
	darkness.addEventListener('change', draw);
	return {
		element,
		async refresh() {
			samples = await get('history', query).catch(() => samples);
			if (!isDestroyed) draw();
		},
		destroy() {
			isDestroyed = true;
			darkness.removeEventListener('change', draw);
			each.forEach((chart) => chart.destroy());
		},
	};
}
