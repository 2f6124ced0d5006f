// A queue's charts of depth and rate.

import { get } from '../common/api.js';
import { h } from '../common/dom.js';
import { short } from '../common/format.js';

// A longer gap between samples breaks the line.
const LONGEST_STEP_SECONDS = 10;
const SHORTEST_SPAN_SECONDS = 60;

/** @typedef {[time: number, ready: number, delayed: number, leased: number, enqueued: number, dequeued: number]} Sample */

/** @param {string} name */
function color(name) {
	return getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
}

/** @param {number} seconds */
function clock(seconds) {
	return new Date(seconds * 1000).toLocaleTimeString('sv');
}

/**
 * @param {string} title
 * @param {[label: string, color: string][]} series
 */
function lineChart(title, series) {
	const canvas = h('canvas', { role: 'img', 'aria-label': title });
	const element = h('div', { class: 'card chart' }, h('h3', {}, title), h('div', {}, canvas));
	const grid = { color: color('line'), drawBorder: false };
	const ticks = { color: color('minor'), maxRotation: 0 };
	const chart = new Chart(canvas, {
		type: 'line',
		data: {
			datasets: series.map(([label, name]) => ({
				label, data: [], borderColor: color(name), backgroundColor: color(name), borderWidth: 2,
				pointRadius: 0, spanGaps: LONGEST_STEP_SECONDS,
			})),
		},
		options: {
			animation: false,
			maintainAspectRatio: false,
			interaction: { mode: 'index', intersect: false },
			scales: {
				x: { type: 'linear', grid, ticks: { ...ticks, callback: clock, stepSize: 15, maxTicksLimit: 6, includeBounds: false } },
				y: { min: 0, suggestedMax: 4, grid, ticks: { ...ticks, callback: short, maxTicksLimit: 5, precision: 0 } },
			},
			plugins: {
				legend: { align: 'end', labels: { color: color('text'), boxWidth: 10, boxHeight: 10 } },
				tooltip: { callbacks: { title: (/** @type {{parsed: {x: number}}[]} */ [item]) => clock(item.parsed.x) } },
			},
		},
	});

	/**
	 * @param {Sample[]} samples
	 * @param {(series: number, place: number) => number | null} valueAt
	 */
	function show(samples, valueAt) {
		const end = samples.at(-1)?.[0] ?? Date.now() / 1000;
		chart.data.datasets.forEach((dataset, series) => {
			dataset.data = samples.map(([x], place) => ({ x, y: valueAt(series, place) }));
		});
		Object.assign(chart.options.scales.x,
			{ min: Math.min(samples[0]?.[0] ?? end, end - SHORTEST_SPAN_SECONDS), max: end });
		chart.update();
	}
	return { element, show, destroy: () => chart.destroy() };
}

/** @param {string} queue */
export function queueCharts(queue) {
	if (typeof Chart === 'undefined') {
		const element = h('p', {}, 'This build has no charts: Chart.js was missing.');
		return { element, async refresh() {}, destroy() {} };
	}

	const depth = lineChart('Messages held', [['ready', 'accent'], ['delayed', 'warning'], ['leased', 'good']]);
	const rate = lineChart('Messages a second', [['in', 'accent'], ['out', 'good']]);
	let isDestroyed = false;
	return {
		element: h('div', { class: 'charts' }, depth.element, rate.element),
		async refresh() {
			/** @type {Sample[] | null} */
			const samples = await get('history', { queue }).catch(() => null);
			if (!samples || isDestroyed) return;
			depth.show(samples, (series, place) => samples[place][1 + series]);
			rate.show(samples, (series, place) => {
				const [from, to] = [samples[place - 1], samples[place]];
				const gain = from ? to[4 + series] - from[4 + series] : -1;
				return gain < 0 ? null : Math.round(10 * gain / (to[0] - from[0])) / 10;
			});
		},
		destroy() {
			isDestroyed = true;
			depth.destroy();
			rate.destroy();
		},
	};
}
