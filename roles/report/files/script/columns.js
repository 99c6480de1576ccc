// What a table's column is, and the kinds that many tables have.

import { isFleet } from "./data.js";
import { amount, count, plain } from "./format.js";
import { muted, name } from "./marks.js";

/**
 * `none` says of a row that a missing value does not apply to it. Any other missing value is unknown.
 * `within` gives what two rows must share for their values to compare, `kind` what keeps rows together, and `by` what
 * sorts in the value's place.
 */
export const column = (field, label, show = plain, more = {}) => ({ field, label, show, ...more });
export const number = (field, label, show = count, more = {}) =>
  column(field, label, show, { class: "number", ...more });

export const OPTIONAL = { none: () => true };
/** On a phone, these take two of a row's three places, or all. */
export const LONG = { class: "long" };
export const WIDE = { class: "wide", ...OPTIONAL };

/** `filter` is what a click on the name filters by. */
export const named = (field, label, more = {}, filter = field) =>
  column(field, label, (value, row) => name(filter, value, row), more);
export const CLUSTER = isFleet ? [named("cluster", "Cluster")] : [];
export const TENANT = named("tenant", "Tenant", OPTIONAL);

export const outOf = (field, limit, label, show) =>
  number(field, label, (value, row) => [show(value), row[limit] !== null && muted(` of ${show(row[limit])}`)]);

/** Of a table whose rows have several units, and devices of several kinds. */
export const inUnit = (field, label, show = amount, more = {}) =>
  number(field, label, show, { within: (row) => row.unit, kind: (row) => row.resource ?? row.flavor, ...more });

export const resource = (value, row) => (row.unit === "devices" ? name("flavor", value, row) : value);
