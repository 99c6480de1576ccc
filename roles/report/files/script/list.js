// A section of rows, as the search and the filters leave them, a page at a time.

import { findings, tables } from "./data.js";
import { h, make, phone, put } from "./dom.js";
import { count } from "./format.js";
import { note, remedy, severity } from "./marks.js";
import { addSection, adjust, drawSections } from "./page.js";
import { filtered, searcher } from "./search.js";
import { FINDING, chosen, inCluster, isNarrowed, words } from "./view.js";

const MOST_PRINTED = 500;
let isPrinting = false;
addEventListener("beforeprint", () => ((isPrinting = true), drawSections()));
addEventListener("afterprint", () => ((isPrinting = false), drawSections()));
phone.addEventListener("change", () => drawSections());

/** There is one above the rows and one below. The upper never moves, so it gets the keyboard's focus. */
function pagers(id) {
  let page, last;
  const turn = (step, label) => {
    if (page + step < 1 || page + step > last) return;
    adjust(id, { [`${id}.page`]: page + step > 1 && page + step });
    above.buttons[label].focus({ preventScroll: true });
  };
  const [above, below] = ["above", "below"].map((place) => {
    const where = make("span", { "aria-live": place === "above" ? "polite" : null });
    const button = (label, step) => [label, make("button", { click: () => turn(step, label) }, label)];
    const buttons = Object.fromEntries([button("Previous", -1), button("Next", 1)]);
    return { where, buttons, element: make("div", { class: `pager ${place}` }, where, Object.values(buttons)) };
  });
  function pageOf(rows, size) {
    last = Math.max(Math.ceil(rows.length / size), 1);
    page = isPrinting ? 1 : Math.min(Math.max(parseInt(chosen(`${id}.page`)) || 1, 1), last);
    const [start, end] = [(page - 1) * size, Math.min(page * size, rows.length)];
    const rest = isPrinting ? ". Filter the page to print others." : "";
    for (const { where, buttons, element } of [above, below]) {
      where.textContent = `${count(start + 1)}\u2013${count(end)} of ${count(rows.length)}${rest}`;
      buttons.Previous.ariaDisabled = page === 1;
      buttons.Next.ariaDisabled = page === last;
      element.hidden = last === 1;
    }
    return rows.slice(start, end);
  }
  return { above: above.element, below: below.element, pageOf };
}

/** One that starts ticked gives way to a search, unless the reader has ticked it. */
function checkbox(id, { label, ticked = false, keeps }) {
  const tick = (isOn) => adjust(id, { [`${id}.only`]: isOn ? "yes" : "no", [`${id}.page`]: null });
  const box = make("input", { type: "checkbox", change: () => tick(box.checked) });
  function narrow(rows) {
    const choice = chosen(`${id}.only`);
    box.checked = choice ? choice === "yes" : ticked && !isNarrowed();
    return box.checked ? rows.filter(keeps) : rows;
  }
  const hint = (hidden) => note(`The box \u201C${label}\u201D hides ${count(hidden)} more.`);
  return { element: h("label", {}, box, ` ${label}`), narrow, hint };
}

function banner(kind) {
  const item = findings.get(kind);
  return item && h("div", { class: "banner" }, severity(item), " ", h("b", {}, item.title), remedy(item));
}

/**
 * `drawPage` fills `content`. `sizes` are a page's on a desktop and on a phone. `describe` gives a row's text.
 * `combine` sums the filtered rows up, `order` sorts those that are found, and `only` is a checkbox.
 * `wasRead` says of a cluster that its rows are known, and `remark` gives a note on the rows that are found.
 */
export function listSection(options) {
  const { id, title, short, parent, tools, rows, partsOf, describe, content, drawPage, sizes, empty, remark } = options;
  const { combine = (all) => all, order = (all) => all, wasRead = () => true } = options;
  const [searched, pages] = [searcher(options.combine ? [] : rows, describe), pagers(id)];
  const box = options.only && checkbox(id, options.only);
  const [before, after] = [make("div"), make("div")];
  const isAskedFor = () => [title, short].some((name) => name?.toLowerCase() === words().join(" "));
  const whyEmpty = () => (inCluster(tables.clusters).every(wasRead) ? empty : "Unknown: see What is missing.");
  const draw = (body) => {
    const left = combine(filtered(rows, partsOf));
    const matching = isAskedFor() ? left : searched(left);
    const found = box ? box.narrow(matching) : matching;
    const hidden = matching.length - found.length;
    if (!body.firstChild) body.append(before, content, after, pages.below);
    put(
      before,
      found.length ? banner(chosen(FINDING)) : note(isNarrowed() || hidden ? "Nothing matches." : whyEmpty()),
    );
    put(after, found.length > 0 && remark?.(found), hidden > 0 && isNarrowed() && box.hint(hidden));
    content.hidden = !found.length;
    drawPage(pages.pageOf(order(found), isPrinting ? MOST_PRINTED : sizes[Number(phone.matches)]));
    return matching.length;
  };
  addSection({ id, title, short, parent, tools: [tools, box?.element, pages.above], draw });
}
