// Elements are first described, and built only when they are shown. So the search can read what a row would print.
// Text only ever becomes text nodes.

class Shape {
  constructor(tag, attributes, children, isSvg = false) {
    this.tag = tag;
    this.attributes = attributes;
    this.children = children;
    this.isSvg = isSvg;
  }
}

export const h = (tag, attributes = {}, ...children) => new Shape(tag, attributes, children);
export const svg = (tag, attributes, ...children) => new Shape(tag, attributes, children, true);

const isShown = (child) => Boolean(child) || child === 0;

export function build(shape) {
  if (!(shape instanceof Shape)) return shape;
  const { tag, attributes, children, isSvg } = shape;
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null) element.setAttribute(name, value);
  }
  return put(element, children);
}

export const make = (tag, attributes, ...children) => build(h(tag, attributes, children));

export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown).map(build));
  return element;
}

export function printed(child) {
  if (child instanceof Shape) return `${printed(child.children)} `;
  if (!Array.isArray(child)) return isShown(child) ? String(child) : "";
  return child.reduce((text, each) => text + printed(each), "");
}

export const byId = (id) => document.getElementById(id);
export const phone = matchMedia("screen and (max-width: 640px)");
