// Builds and updates the page. A string only ever becomes a text node or an attribute.

import { notingMoves } from "./aim.js";

const SVG_TAGS = new Set(["svg", "path", "rect", "line"]);
const HANDLERS = ["onclick", "onsubmit", "oninput", "onchange", "onkeydown"];

/** `h("a.badge.good", {href}, ...children)`. Null, false and empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => isShown(child) && child !== ""));
  return element;
}

/** Gives `parent` these children by changing what differs, so focus and selection survive. */
export function paint(parent, ...children) {
  notingMoves(parent, () => patchChildren(parent, h("div", children)));
}

const isShown = (value) => value != null && value !== false;
const keyOf = (node) => node.dataset?.key;

function patchChildren(parent, wanted) {
  const nodes = [...wanted.childNodes];
  const keys = new Set(nodes.map(keyOf));
  for (const old of [...parent.children]) if (keyOf(old) && !keys.has(keyOf(old))) old.remove();
  nodes.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (old?.nodeName === node.nodeName && keyOf(old) === keyOf(node)) patch(old, node);
    else if (old && !keyOf(old) && !keyOf(node)) old.replaceWith(node);
    else parent.insertBefore(node, old ?? null);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}

function patch(old, node) {
  if (old instanceof Text) {
    if (node.data.startsWith(old.data)) old.appendData(node.data.slice(old.length));
    else old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames())
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = node[name];
  patchChildren(old, node);
}
