// Which rows the search and the exact filters leave.

import { casesOf, findings, isFleet, tables } from "./data.js";
import { FINDING, filters, words } from "./view.js";

const tenants = new Map(tables.grants.map((row) => [`${row.cluster} ${row.project}`, row.tenant]));
const listed = (value) => (Array.isArray(value) ? value : []);
const ofPods = (row, part) => listed(row.pods).map((pod) => pod.split("/")[part]);
const namespacesOf = (row) => [row.namespace ?? row.project, ...ofPods(row, 0)];

/** By filter, the names that a row goes by. For any other filter, that is its field of the same name. */
const NAMES = {
  [FINDING]: (row) => row.attention,
  node: (row) => [row.node ?? row.machine, ...listed(row.nodes)],
  namespace: namespacesOf,
  tenant: (row) => [row.tenant, ...namespacesOf(row).map((name) => name && tenants.get(`${row.cluster} ${name}`))],
  pod: (row) => [row.pod, ...ofPods(row, 1)],
  flavor: (row) => [row.flavor ?? row.resource, ...listed(row.flavors), ...Object.keys(row.offers ?? {})],
};

/** `partsOf` gives the rows that one stands for, as a node's drawing stands for its GPUs. */
export function filtered(rows, partsOf = (row) => [row]) {
  return filters().reduce((left, [name, value]) => {
    const namesOf = NAMES[name] ?? ((row) => [row[name]]);
    return left.filter((row) => partsOf(row).some((part) => namesOf(part).includes(value)));
  }, rows);
}

/** A row's texts, also those that only its details show. A lone cluster's name would be in all. */
export function fieldsOf(row) {
  let text = "";
  for (const name in row) {
    const value = row[name];
    if (typeof value === "string" ? isFleet || name !== "cluster" : Array.isArray(value)) text += ` ${value}`;
  }
  return text;
}

export function caseText({ kind, subject, detail }) {
  const { severity, title, remedy } = findings.get(kind);
  return `${severity} ${title} ${remedy} ${subject} ${detail}`;
}

export const rowText = (row) => [fieldsOf(row), ...NAMES.tenant(row), ...casesOf(row).map(caseText)].join(" ");

const unread = [];

/** Gives a function that keeps the rows whose text has every word of the search. */
export function searcher(rows, describe) {
  const texts = new WeakMap();
  const textOf = (row) => texts.get(row) ?? texts.set(row, describe(row).toLowerCase()).get(row);
  unread.push({ rows: rows.values(), textOf });
  return (some) => {
    const wanted = words();
    return wanted.length ? some.filter((row) => wanted.every((word) => textOf(row).includes(word))) : some;
  };
}

/** Makes the texts in short turns, so that the first letter of a search need not wait for a large fleet's. */
export function readAhead() {
  const until = performance.now() + 15;
  while (unread.length && performance.now() < until) {
    const { done, value } = unread[0].rows.next();
    done ? unread.shift() : unread[0].textOf(value);
  }
  if (unread.length) setTimeout(readAhead);
}
