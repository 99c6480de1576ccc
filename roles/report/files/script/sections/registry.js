// The tables of where images and models come from.

import { CLUSTER, OPTIONAL, WIDE, column, named, number } from "../columns.js";
import { tables } from "../data.js";
import { bytes, count, plain, spaced, when } from "../format.js";
import { muted, state, tag } from "../marks.js";
import { tableIfAny } from "../table.js";

const isOfAccess = (name) => /^(cluster$|registry|pull_secrets|internet)/.test(name);

/** A cluster's other fields and problems are in its own table. */
function accessOf(cluster) {
  const fields = Object.entries(cluster).filter(([name]) => isOfAccess(name));
  return { ...Object.fromEntries(fields), attention: cluster.attention.filter(isOfAccess) };
}

export function addRegistry() {
  const attempt = (value, row) => [
    tag("warning", "did not start"),
    ` ${when(row.internet_not_started_at)} `,
    muted(value),
  ];
  const ofAccess = [
    named("cluster", "Cluster"),
    column("registry", "Registry", plain, OPTIONAL),
    column("registry_tested_at", "Tested", when, OPTIONAL),
    column("pull_secrets_up_to_date", "Pull secrets", (value) => state(value ? "up_to_date" : "outdated"), OPTIONAL),
    column("internet_declared", "Internet, declared", spaced),
    column("internet_measured", "Measured", (value, row) =>
      tag(row.internet_disagreement ? "warning" : "", spaced(value)),
    ),
    column("internet_checked_at", "Checked", when, OPTIONAL),
    column("internet_not_started", "Last attempt", attempt, WIDE),
  ];
  tableIfAny("access", "Registry and internet", tables.clusters.map(accessOf), ofAccess, { short: "Registry" });
  tableIfAny("pull_secrets", "Pull secrets", tables.pull_secrets, [
    named("namespace", "Namespace"),
    ...CLUSTER,
    column("state", "State", state),
    column("last_written", "Written", when, OPTIONAL),
    column("live", "As of", (value) => (value ? "now" : "when last seen")),
  ]);
  tableIfAny("models", "Models", tables.models, [
    named("model", "Model"),
    ...CLUSTER,
    column("revision", "Revision", (value) => value.slice(0, 12), OPTIONAL),
    number("size", "Size", bytes),
    column("license", "Licence"),
    column("where", "Last seen", (_, row) =>
      row.nodes ? `on ${count(row.nodes.length)} of its nodes` : "in its registry",
    ),
    column("imported_at", "Imported", when),
  ]);
}
