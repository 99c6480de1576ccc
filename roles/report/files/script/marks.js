// The small things that all sections show: tags, meters, notes and names.

import { casesOf, findings, isFleet } from "./data.js";
import { h } from "./dom.js";
import { percent, spaced } from "./format.js";
import { linkTo } from "./page.js";
import { SEARCH, FINDING } from "./view.js";

export const muted = (text) => h("span", { class: "muted" }, text);
export const note = (text) => h("p", { class: "note" }, text);
export const tag = (tone, text) => h("span", { class: `tag ${tone}` }, text);
export const unknown = () => h("span", { class: "unknown" }, "unknown");
export const orUnknown = (value, show) => (value === null ? unknown() : show(value));
export const meter = (share, tone = "") =>
  h("span", { class: `meter ${tone}` }, h("span", { style: { width: `${Math.min(share || 0, 100)}%` } }));
export const utilization = (value) => [percent(value), meter(value)];
export const joined = (parts, between = ", ") =>
  parts.filter(Boolean).map((part, index) => [index > 0 && between, part]);

const TONES = new Map(
  Object.entries({
    good: ["Connected", "Ready", "Running", "Applied", "up_to_date"],
    use: ["busy", "allocated"],
    warning: ["Cordoned", "Pending", "Applying", "Rebooting", "idle", "outdated", "missing", "unwanted", "not_ours"],
    critical: ["Disconnected", "Error", "Not ready", "No Node", "Gone", "Failed", "broken"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone])),
);
export const state = (value) => tag(TONES.get(value) ?? "", spaced(value));

const SIGNS = { critical: "\u2715", warning: "\u25B2", notice: "\u25CF" };
export const severity = (item) => tag(item.severity, `${SIGNS[item.severity]} ${item.severity}`);
export const remedy = (item) => h("p", { class: "remedy" }, "\u2192 ", item.remedy);

/** A sign for the most urgent finding that the row is a case of. */
export function mark(row) {
  const items = casesOf(row).map(({ kind }) => findings.get(kind));
  if (!items.length) return null;
  const label = items.map(({ title }) => title).join(". ");
  const attributes = { class: `tag ${items[0].severity}`, title: label, role: "img", "aria-label": label };
  return h("span", attributes, SIGNS[items[0].severity]);
}

/** A node's or pod's name may be used again elsewhere. */
function exactly(filter, value, row) {
  const changes = { [SEARCH]: null, [FINDING]: null, [filter]: value };
  if (isFleet && (filter === "node" || filter === "pod")) changes.cluster = row.cluster;
  if (filter === "pod") changes.namespace = row.namespace ?? row.project;
  return changes;
}

/** A click leaves only the rows of exactly that thing. */
export const name = (filter, value, row, text = value) =>
  h("a", () => ({ class: "name", ...linkTo(exactly(filter, value, row)) }), text);
