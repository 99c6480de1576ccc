// What needs attention: an item for each kind, with the first of its cases that the search and the filters leave.

import { findings, grouped, isFleet, isLive, rowsOf, tables } from "../data.js";
import { h, put } from "../dom.js";
import { count } from "../format.js";
import { muted, note, remedy, severity } from "../marks.js";
import { addSection, linkTo } from "../page.js";
import { caseText, fieldsOf, filtered, searcher } from "../search.js";
import { FINDING, isNarrowed } from "../view.js";

const MOST_EXAMPLES = 3;

function example({ cluster, subject, detail }) {
  const where = [(isFleet || !subject) && cluster, subject].filter(Boolean).join(" ");
  return h("li", { title: detail }, h("b", {}, where), " ", muted(detail));
}

/** Each cluster has an example before any has a second, so that a large one hides no other. */
function examples(cases) {
  const byCluster = [...grouped(cases, (each) => each.cluster).values()];
  const turns = Array.from({ length: MOST_EXAMPLES }, (_, turn) => byCluster.map((its) => its[turn]));
  return turns.flat().filter(Boolean).slice(0, MOST_EXAMPLES);
}

function finding([kind, cases]) {
  const item = findings.get(kind);
  const label = { "aria-label": `Show ${count(cases.length)}: ${item.title}` };
  const toRows = linkTo({ [FINDING]: kind, [`${item.table}.only`]: null }, item.table);
  const show = h("a", { ...label, ...toRows }, `show ${count(cases.length)}`);
  const parts = [h("h3", {}, item.title, " ", show), h("ul", {}, examples(cases).map(example)), remedy(item)];
  return h("li", { class: "finding" }, severity(item), parts);
}

export function addAttention(parent) {
  const searched = searcher(tables.cases, (found) => `${caseText(found)} ${rowsOf(found).map(fieldsOf).join(" ")}`);
  const draw = (body) => {
    const kinds = [...grouped(searched(filtered(tables.cases, rowsOf)), (found) => found.kind)];
    const nothing = isNarrowed() ? "Nothing matches." : `Nothing ${isLive ? "" : "in the store "}needs attention.`;
    put(body, kinds.length ? h("ol", {}, kinds.map(finding)) : note(nothing));
    return kinds.length;
  };
  addSection({ id: "attention", title: "Needs attention", short: "Attention", draw, parent });
}
