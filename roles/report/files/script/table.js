// A list as a table: its head sorts, and a row opens to show all its fields.

import { casesOf, findings, grouped } from "./data.js";
import { h, make, printed, put } from "./dom.js";
import { field, plain } from "./format.js";
import { listSection } from "./list.js";
import { mark, muted, orUnknown, remedy, severity } from "./marks.js";
import { adjust } from "./page.js";
import { rowText } from "./search.js";
import { FINDING, chosen } from "./view.js";

const { compare } = new Intl.Collator("en", { numeric: true });

/** What is unknown comes last in both directions. The rows of a kind follow the first of them. */
function sorted(rows, { field, by = (row) => row[field], within, kind }, direction) {
  const keyed = rows.map((row) => {
    const value = by(row);
    return { row, group: within?.(row), key: value && typeof value === "object" ? plain(value) : value };
  });
  keyed.sort((a, b) => {
    if (a.key === null || b.key === null) return (a.key === null) - (b.key === null);
    if (a.group !== b.group) return compare(a.group, b.group);
    return a.key === b.key ? 0 : direction * (typeof a.key === "string" ? compare(a.key, b.key) : a.key - b.key);
  });
  const kinds = kind && grouped(keyed, ({ row, group, key }) => key !== null && `${group} ${kind(row)}`);
  return (kinds ? [...kinds.values()].flat() : keyed).map(({ row }) => row);
}

const isEmpty = (value) => value !== null && typeof value !== "number" && plain(value) === "";
const isNone = (row, { field, none }) => (row[field] === null ? Boolean(none?.(row)) : isEmpty(row[field]));
const valueIn = (row, { field, show }) => orUnknown(row[field], (value) => show(value, row));

/** A column's label finds the rows that have something in it: "waiting" those with a pod that waits. */
function cellText(row, column) {
  return isNone(row, column) ? "" : `${row[column.field] ? column.label : ""} ${printed(valueIn(row, column))}`;
}

function details(row) {
  const fields = Object.keys(row).filter((name) => name !== "attention" && row[name] !== null && !isEmpty(row[name]));
  const entry = ([label, text]) => h("div", {}, h("dt", {}, label), h("dd", {}, text));
  const problem = ({ kind, detail }) => {
    const item = findings.get(kind);
    return h("div", { class: "banner" }, severity(item), " ", h("b", {}, item.title), " ", detail, remedy(item));
  };
  return [
    casesOf(row).map(problem),
    h(
      "dl",
      {},
      fields.map((name) => entry(field(name, row))),
    ),
  ];
}

function tableRows(row, columns, opens) {
  const below = (kind, content) => make("tr", { class: kind }, h("td", { colspan: columns.length }, content));
  let opened = null;
  const click = ({ currentTarget: button }) => {
    opened?.remove();
    opened = opened ? null : below("details", details(row));
    if (opened) button.closest("tr").after(opened);
    button.ariaExpanded = Boolean(opened);
  };
  const label = `Details of ${printed([valueIn(row, columns[0])]).trim()}`;
  const opener = opens && h("button", { class: "opener", "aria-expanded": false, "aria-label": label, click });
  const cells = columns.map((column, index) => {
    const none = isNone(row, column);
    const attributes = { class: `${column.class ?? ""} ${none && index ? "none" : ""}`, "data-label": column.label };
    const content = none ? muted("\u2013") : valueIn(row, column);
    return h("td", attributes, index ? content : h("div", { class: "subject" }, opener, content, mark(row)));
  });
  const cause = casesOf(row).find(({ kind }) => kind === chosen(FINDING));
  return [h("tr", { class: row.level ?? null }, cells), cause && below("cause", cause.detail)];
}

/** It takes a list's options too. A `compact` table has no details, and stays a table on a phone. */
export function tableSection(id, title, rows, columns, { compact = false, ...options }) {
  const choice = `${id}.sort`;
  const heads = columns.map(({ field, label, class: kind = null }) => {
    // Of a figure, the highest is what one looks for.
    const [first, second] = kind === "number" ? [`-${field}`, field] : [field, `-${field}`];
    const click = () => adjust(id, { [choice]: chosen(choice) === first ? second : first, [`${id}.page`]: null });
    return make("th", { scope: "col", class: kind }, h("button", { class: "plain", click }, label));
  });
  const order = (found) => {
    const directions = columns.map(({ field }) => (chosen(choice) === field) - (chosen(choice) === `-${field}`));
    heads.forEach((head, index) => (head.ariaSort = ["descending", null, "ascending"][directions[index] + 1]));
    const index = directions.findIndex(Boolean);
    return index < 0 ? found : sorted(found, columns[index], directions[index]);
  };
  const tbody = make("tbody");
  const table = h("table", { class: compact ? "compact" : "full" }, h("thead", {}, h("tr", {}, heads)), tbody);
  listSection({
    id,
    title,
    rows,
    order,
    sizes: [15, 5],
    content: make("div", { class: "scroll" }, table),
    describe: (row) => `${rowText(row)} ${columns.map((column) => cellText(row, column)).join(" ")}`,
    drawPage: (shown) =>
      put(
        tbody,
        shown.map((row) => tableRows(row, columns, !compact)),
      ),
    ...options,
  });
}

/** For a table that many fleets have no row of. */
export function tableIfAny(id, title, rows, columns, options = {}) {
  if (rows.length) tableSection(id, title, rows, columns, { empty: "This cluster has none.", ...options });
}
