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

/** `attributes` may be a function, which is called only if the element is built. */
export const h = (tag, attributes = {}, ...children) => new Shape(tag, attributes, children);
export const svg = (tag, attributes, ...children) => new Shape(tag, attributes, children, true);

const isShown = (child) => Boolean(child) || child === 0;

export function build(shape) {
  if (!(shape instanceof Shape)) return shape;
  const { tag, attributes, children, isSvg } = shape;
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "function" ? attributes() : attributes)) {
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
  if (typeof child !== "object" || !child) return isShown(child) ? child : "";
  let text = "";
  for (const each of child.children ?? child) text += printed(each);
  return child instanceof Shape ? `${text} ` : text;
}

export const byId = (id) => document.getElementById(id);
export const phone = matchMedia("screen and (max-width: 640px)");
