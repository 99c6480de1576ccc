// The search box, the choice of a cluster, the navigation, and the filters that are on.

import { findings, isFleet, report, sum, tables } from "./data.js";
import { byId, h, make, put } from "./dom.js";
import { count, when } from "./format.js";
import { go, headerHeight, linkTo, sections, watch } from "./page.js";
import { FILTERS, FINDING, SEARCH, address, chosen, filters, isNarrowed, view } from "./view.js";

const [search, clusterChoice, nav] = ["search", "cluster", "sections"].map(byId);

/** In the section that is being read, or else in the first that has one. */
function goToFirstMatch() {
  const first = [sections.get(view.section), ...sections.values()].find((section) => section?.found);
  if (first) go({}, { section: first.id, step: first.id !== view.section, focus: true });
}

function navigation() {
  const entries = [...sections.values()]
    .filter(({ short }) => short)
    .map((section) => {
      const counter = make("span");
      return { section, counter, element: make("a", linkTo({}, section.id), section.short, counter) };
    });
  put(
    nav,
    entries.map(({ element }) => element),
  );
  return () => {
    for (const { section, counter, element } of entries) {
      counter.textContent = isNarrowed() ? count(section.found ?? 0) : "";
      element.hidden = section.element.hidden;
      element.href = address(section.id);
      element.ariaCurrent = section.id === view.section ? "location" : null;
    }
    const current = nav.querySelector("[aria-current]");
    nav.scrollLeft = current ? current.offsetLeft - nav.clientWidth / 3 : 0;
  };
}

function activeFilters() {
  const clear = (names) => () => go(Object.fromEntries(names.map((name) => [name, null])), { focus: true });
  const chip = ([name, value]) => {
    const text = name === FINDING ? (findings.get(value)?.title ?? value) : `${name}: ${value}`;
    return h("button", { class: "chip", "aria-label": `Clear ${text}`, click: clear([name]) }, h("span", {}, text));
  };
  let drawn;
  return () => {
    const found = sum([...sections.values()].map((section) => section.found ?? 0));
    const matches = found ? `${count(found)} match${found === 1 ? "" : "es"}` : "Nothing matches";
    const status = isNarrowed() ? matches : "";
    byId("filters").hidden = !isNarrowed() && !filters().length;
    if (byId("status").textContent !== status) byId("status").textContent = status;
    // Drawing them anew would take the focus from one.
    if (drawn === JSON.stringify(filters())) return;
    drawn = JSON.stringify(filters());
    const all = h("button", { class: "link", click: clear([SEARCH, ...FILTERS]) }, "Clear all");
    put(byId("chips"), filters().map(chip), all);
  };
}

export function addHeader() {
  byId("skip").addEventListener("click", () => go({}, { step: false, focus: true }));
  byId("generated").textContent = when(report.generated);
  clusterChoice.append(...tables.clusters.map(({ cluster }) => make("option", { value: cluster }, cluster)));
  clusterChoice.hidden = !isFleet;
  clusterChoice.addEventListener("change", () => go({ cluster: clusterChoice.value }));
  search.addEventListener("input", () => go({ [SEARCH]: search.value }, { step: !chosen(SEARCH) }));
  search.addEventListener("keydown", (event) => event.key === "Enter" && goToFirstMatch());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus({ preventScroll: true });
    search.select();
  });
  watch(navigation());
  watch(activeFilters());
  watch(() => {
    if (search.value !== (chosen(SEARCH) ?? "")) search.value = chosen(SEARCH) ?? "";
    clusterChoice.value = chosen("cluster") ?? "";
    document.documentElement.style.setProperty("--header", `${headerHeight()}px`);
  });
}
