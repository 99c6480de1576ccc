// The report's tables, and sums over their rows.

import { byId } from "./dom.js";

export const report = JSON.parse(byId("data").textContent);
export const tables = Object.fromEntries(Object.entries(report.tables).map(([name, packed]) => [name, unpack(packed)]));
export const findings = new Map(report.attention.map((item) => [item.kind, item]));
export const isFleet = tables.clusters.length > 1;
export const isLive = tables.clusters.some((cluster) => cluster.live);

function unpack(packed) {
  const columns = Object.entries(packed);
  const blank = Object.fromEntries(columns.map(([name]) => [name, null]));
  const rows = packed.cluster[1].map(() => ({ ...blank }));
  for (const [name, [values, places]] of columns) places.forEach((place, index) => (rows[index][name] = values[place]));
  return rows;
}

export function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    groups.has(key) ? groups.get(key).push(row) : groups.set(key, [row]);
  }
  return groups;
}

export const known = (rows, name) => rows.map((row) => row[name]).filter((value) => value !== null);
/** Of nothing at all it is null, not 0. */
export const sum = (values) => (values.length ? values.reduce((a, b) => a + b) : null);
export const total = (rows, name) => sum(known(rows, name));
export const distinct = (values) => [...new Set(values)];

export const rowsOf = (found) => found.rows.map((place) => tables[findings.get(found.kind).table][place]);

const cases = new Map();
for (const found of tables.cases) for (const row of rowsOf(found)) cases.set(row, [...(cases.get(row) ?? []), found]);
/** What needs attention in a row, most urgent first. */
export const casesOf = (row) => cases.get(row) ?? [];

/** A figure of rows of `flavors`, with a slice or a replica as its share of a card. */
export const inCards = (rows, name) =>
  sum(rows.filter((row) => row[name] !== null && row.card_share).map((row) => row[name] * row.card_share));
