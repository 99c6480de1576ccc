// For each resource, the pool against the tenants' envelopes and the projects' quotas.

import { boardSection } from "../boards.js";
import { resource } from "../columns.js";
import { grouped, isFleet, tables } from "../data.js";
import { h } from "../dom.js";
import { amount, count } from "../format.js";
import { joined, muted, name, note, orUnknown, tag } from "../marks.js";

const MOST_NAMED = 8;
const resourceKey = (row) => `${row.cluster} ${row.resource}`;
const grantsByResource = grouped(tables.grants, resourceKey);
const grantsOf = (row) => grantsByResource.get(resourceKey(row)) ?? [];
const holderOf = (grant) => grant.project ?? grant.tenant;

function board(row) {
  const scale = Math.max(row.pool ?? 0, row.envelopes) || 1;
  const segment = (text, value) =>
    h("span", { title: `${text} ${amount(value, row)}`, style: { width: `${(100 * value) / scale}%` } }, text);
  const level = (label, field, segments, below) => {
    const figure = h(
      "b",
      {},
      orUnknown(row[field], (value) => amount(value, row)),
    );
    return h(
      "div",
      { class: "level" },
      h("span", {}, label),
      h("div", { class: `bar ${field}` }, segments),
      figure,
      below,
    );
  };
  const granted = (label, field, kind, filter) => {
    const grants = grantsOf(row).filter((each) => each.level === kind && each.amount);
    const names = grants
      .slice(0, MOST_NAMED)
      .map((each) => [name(filter, holderOf(each), row), ` ${amount(each.amount, row)}`]);
    const more = grants.length > MOST_NAMED && ` and ${count(grants.length - MOST_NAMED)} more`;
    const segments = grants.map((each) => segment(holderOf(each), each.amount));
    return level(label, field, segments, grants.length > 0 && h("small", {}, joined(names), more));
  };
  const free = row.free !== null && muted(`${amount(row.free, row)} not granted`);
  const balance = row.short ? tag("critical", `${amount(row.short, row)} short`) : free;
  const title = h("h3", {}, row.unit === "cores" ? "CPU" : resource(row.resource, row));
  return h(
    "div",
    { class: "board" },
    h("div", {}, title, isFleet && name("cluster", row.cluster, row), balance),
    level("Pool", "pool", row.pool > 0 && segment("", row.pool)),
    granted("Envelopes", "envelopes", "envelope", "tenant"),
    granted("Quotas", "quotas", "quota", "namespace"),
  );
}

export function addCapacity() {
  const urgency = (row) => (row.short ? 2 : row.envelopes > 0);
  const resources = [...tables.capacity].sort((a, b) => urgency(b) - urgency(a));
  boardSection("capacity", "Pool, envelopes and quotas", resources, board, {
    short: "Capacity",
    empty: "No node is in a pool. serving_pool puts them in.",
    remark: () => note("What is not granted can go to a new envelope. The pool also counts nodes that are down."),
    partsOf: (row) => [row, ...grantsOf(row)],
  });
}
