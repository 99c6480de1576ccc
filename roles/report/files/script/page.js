// The list of sections: drawing them for a view, and keeping the reader's place and history as that changes.

import { byId, h, make } from "./dom.js";
import { address, changed, isNarrowed, readAddress, view } from "./view.js";

export const sections = new Map();
const [header, main] = ["header", "main"].map((tag) => document.querySelector(tag));
const watchers = [];
// Where the page itself has last scrolled to. Any other place is the reader's doing.
let placed = 0;

/**
 * `draw` fills the body. It returns how many rows it has found.
 * A section that returns nothing is a summary, which a search hides. `short` is its name in the navigation.
 */
export function addSection({ id, title, short = title, tools, draw, parent = main }) {
  const body = make("div", { class: "body" });
  const head = h("div", { class: "head" }, h("h2", { id: `${id}-title` }, title), tools);
  const element = make("section", { id, tabindex: -1, "aria-labelledby": `${id}-title` }, head, body);
  parent.append(element);
  sections.set(id, { id, short, element, draw: () => draw(body), found: undefined });
}

/** Its sections lie side by side on a wide screen. */
export const addGroup = (kind, parent = main) => parent.appendChild(make("div", { class: `group ${kind}` }));

/** `watcher` is called whenever the view or the reader's place has changed. */
export const watch = (watcher) => watchers.push(watcher);

export function drawSections(which = sections.values()) {
  const narrowed = isNarrowed();
  for (const section of which) {
    const found = (section.found = section.draw());
    section.element.hidden = narrowed && (found === undefined || (!found && section.id !== view.section));
  }
  main.classList.toggle("narrowed", narrowed);
  watchers.forEach((watcher) => watcher());
}

const shown = (id) => (sections.get(id)?.element.hidden === false ? byId(id) : null);
/** On a phone the title scrolls away, and the rest of the header stays. */
export const headerHeight = () => header.offsetHeight + parseFloat(getComputedStyle(header).top);

function scrollToSection(top = headerHeight() + 8) {
  const element = shown(view.section);
  scrollTo(0, element ? scrollY + element.getBoundingClientRect().top - top : 0);
  placed = scrollY;
}

function noteSection() {
  if (scrollY === placed) return;
  placed = scrollY;
  const line = headerHeight() + 60;
  const isRead = ({ element }) => element.getBoundingClientRect().bottom > line;
  view.section = (scrollY > 60 && [...sections.values()].find(isRead)?.id) || "";
}

function record(how) {
  history[how]({ top: shown(view.section)?.getBoundingClientRect().top }, "", address());
}

/** Changes the view, and shows `section`, or else the one that is being read. Back undoes each `step`. */
export function go(changes, { section, step = true, focus = false } = {}) {
  noteSection();
  if (step) record("replaceState");
  Object.assign(view, { section: section ?? view.section, choices: changed(changes) });
  drawSections();
  scrollToSection();
  record(step ? "pushState" : "replaceState");
  if (focus) (shown(view.section) ?? main).focus({ preventScroll: true });
}

/** For a choice that concerns one section, such as its page. Its first row ends up in view. */
export function adjust(id, changes) {
  Object.assign(view, { section: id, choices: changed(changes) });
  drawSections([sections.get(id)]);
  const { top } = byId(id).getBoundingClientRect();
  top < headerHeight() || top > innerHeight - 200 ? scrollToSection() : (placed = scrollY);
  record("replaceState");
}

/** The attributes of a link to the view with those changes. Without a `section`, the reader stays in the link's. */
export function linkTo(changes, section) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes, { section: section ?? event.currentTarget.closest("section").id, focus: true });
  };
  return { href: address(section ?? "", changed(changes)), click };
}

export function openPage() {
  const restore = () => {
    readAddress();
    drawSections();
    scrollToSection(history.state?.top);
  };
  let pause;
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => {
    restore();
    if (!header.contains(document.activeElement)) shown(view.section)?.focus({ preventScroll: true });
  });
  addEventListener("scroll", () => {
    clearTimeout(pause);
    // Browsers limit how often a page may change its address.
    pause = setTimeout(() => (noteSection(), record("replaceState"), watchers.forEach((watcher) => watcher())), 150);
  });
  restore();
}
