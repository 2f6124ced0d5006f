// Builds and updates elements. Text only ever becomes a text node, never markup.

const HANDLERS = /** @type {const} */ (['onchange', 'onclick', 'oninput', 'onsubmit']);

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * Flattens content into nodes. Null, undefined, false and the empty string give none.
 * @param {Child} child
 * @returns {Node[]}
 */
export function nodesOf(child) {
	if (Array.isArray(child)) return child.flatMap(nodesOf);
	if (child === null || child === undefined || child === false || child === '') return [];
	return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child} children
 */
function fill(element, attributes, children) {
	for (const [name, value] of Object.entries(attributes)) {
		if (typeof value === 'function') Reflect.set(element, name, value);
		else if (value === true) element.setAttribute(name, '');
		else if (value || value === 0 || value === '') element.setAttribute(name, String(value));
	}
	element.append(...nodesOf(children));
	return element;
}

/**
 * Makes an HTML element. An attribute that is a function becomes an event handler.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
	return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
	return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @type {WeakMap<Node, Element>} The element that each placeholder from `keep` stands for. */
const lasting = new WeakMap();

/**
 * Returns a placeholder for an element that has state of its own, such as a chart or a search box.
 * `update` puts the element there, and never changes it.
 * @param {Element} element
 */
export function keep(element) {
	const holder = h('slot');
	lasting.set(holder, element);
	return holder;
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function copyAttributes(old, fresh) {
	for (const name of old.getAttributeNames()) {
		if (!fresh.hasAttribute(name)) old.removeAttribute(name);
	}
	for (const { name, value } of fresh.attributes) {
		if (old.getAttribute(name) !== value) old.setAttribute(name, value);
	}
	for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
	if (old instanceof HTMLInputElement) old.checked = fresh.hasAttribute('checked');
}

/**
 * Two nodes can stand for one another only if this is the same for both.
 * @param {Node} node
 */
function identity(node) {
	return node instanceof Element ? `${node.tagName} ${node.getAttribute('data-key')}` : '';
}

/**
 * @param {Node} old
 * @param {Node} fresh of the same identity
 */
function patch(old, fresh) {
	const kept = lasting.get(fresh);
	if (old instanceof Element && fresh instanceof Element) {
		copyAttributes(old, fresh);
		if (!kept) update(old, [...fresh.childNodes]);
		else if (old.firstChild !== kept) old.replaceChildren(kept);
	} else if (old.nodeValue !== fresh.nodeValue) {
		old.nodeValue = fresh.nodeValue;
	}
}

/**
 * Changes an element's content in place, so that focus, selection and scrolling survive. An element
 * is never reused for one with another data-key, so that a click never lands on another row's button.
 * @param {Element} parent
 * @param {Child} content
 */
export function update(parent, content) {
	/** @type {Map<string, ChildNode[]>} */
	const olds = new Map();
	for (const old of parent.childNodes) {
		const peers = olds.get(identity(old));
		if (peers) peers.push(old);
		else olds.set(identity(old), [old]);
	}
	const pairs = nodesOf(content).map((fresh) => ({ fresh, old: olds.get(identity(fresh))?.shift() }));
	for (const surplus of [...olds.values()].flat()) surplus.remove();

	let next = parent.firstChild;
	for (const { fresh, old } of pairs) {
		if (old && old === next) next = old.nextSibling;
		else parent.insertBefore(old ?? fresh, next);
		if (old) {
			patch(old, fresh);
		} else if (fresh instanceof Element) {
			for (const holder of [fresh, ...fresh.querySelectorAll('slot')]) holder.append(...nodesOf(lasting.get(holder)));
		}
	}
}
