// The tables of tenants: how full each namespace is, what is granted, and what is used of that.

import { CLUSTER, LONG, OPTIONAL, TENANT, WIDE, column, inUnit, named, number, outOf, resource } from "../columns.js";
import { tables } from "../data.js";
import { amount, bytes, cores, decimal, plain } from "../format.js";
import { meter, muted, name, note, utilization } from "../marks.js";
import { tableIfAny, tableSection } from "../table.js";

/** Rounded down, so that only a full quota shows 100%. */
const fullness = (value) => [
  `${Math.floor(value)}%`,
  meter(value, value > 100 ? "critical" : value >= 90 ? "warning" : ""),
];
const fullestFirst = (rows, field, waiting) =>
  [...rows].sort((a, b) => (b[field] ?? -1) - (a[field] ?? -1) || Boolean(b[waiting]) - Boolean(a[waiting]));

const quotas = new Map(tables.quotas.map((row) => [`${row.cluster} ${row.namespace} ${row.resource}`, row]));

function nearest(value, { cluster, namespace }) {
  const row = quotas.get(`${cluster} ${namespace} ${value}`);
  if (!row) return value;
  const waiting = row.waiting > 0 && ` + ${amount(row.waiting, row)} waiting`;
  return [
    resource(value, row),
    " ",
    muted([amount(row.held ?? row.requested, row), waiting, ` of ${amount(row.quota, row)}`]),
  ];
}

export function addNamespaces() {
  const unlimited = { none: (row) => row.fullest_resource === null && (row.pods !== null || !row.quotas.length) };
  const columns = [
    named("namespace", "Namespace"),
    ...CLUSTER,
    TENANT,
    number("fullest_percent", "Nearest quota", fullness, unlimited),
    column("fullest_resource", "Resource", nearest, { ...LONG, ...OPTIONAL }),
    number("cards_held", "Cards held", decimal),
    number("cards_waiting", "Cards waiting", decimal),
    number("gpu_utilization_percent", "Utilization", utilization, { none: (row) => row.cards_held === 0 }),
    outOf("cpu_live_millis", "cpu_requested_millis", "CPU used of asked", cores),
    outOf("memory_live_bytes", "memory_requested_bytes", "Memory used of asked", bytes),
    number("pods", "Pods"),
  ];
  tableSection(
    "namespaces",
    "Namespaces",
    fullestFirst(tables.namespaces, "fullest_percent", "cards_waiting"),
    columns,
    {
      empty: "There is none.",
      only: { label: "Hide system namespaces", ticked: true, keeps: (row) => !row.system },
      wasRead: (cluster) => cluster.namespaces !== null,
    },
  );
  const ofPods = { none: (row) => row.resource === "storage" };
  const ofQuotas = [
    named("namespace", "Namespace"),
    ...CLUSTER,
    TENANT,
    column("resource", "Resource", resource, LONG),
    number("percent", "Full", fullness),
    inUnit("held", "Held"),
    inUnit("waiting", "Waiting", amount, ofPods),
    inUnit("quota", "Quota"),
    inUnit("borrowed", "Borrowed", amount, ofPods),
  ];
  tableIfAny("quotas", "Use of quotas", fullestFirst(tables.quotas, "percent", "waiting"), ofQuotas, {
    short: "Quotas",
    wasRead: (cluster) => cluster.namespaces !== null,
    remark: () => note("A pod that waits for a node fills its quota too, and one that borrows does not."),
  });
}

export function addGrants() {
  const wasRead = (cluster) => cluster.violations !== null;
  const holder = (level, row) => {
    if (level === "pool") return "the pool";
    return row.project ? name("namespace", row.project, row) : name("tenant", row.tenant, row);
  };
  const flavor = (unit, row) => (row.flavor ? name("flavor", row.flavor, row) : `all, in ${unit}`);
  const figure = (field) => inUnit(field, field[0].toUpperCase() + field.slice(1), decimal);
  const ofUse = [
    column("level", "Holder", holder, { by: (row) => row.project ?? row.tenant ?? "" }),
    ...CLUSTER,
    TENANT,
    column("unit", "Flavor", flavor, { ...LONG, by: (row) => row.flavor }),
    ...["granted", "used", "idle", "free", "borrowed", "waiting"].map(figure),
  ];
  // Under each flavor come its tenants, each with its projects. The totals come last.
  const key = (row) => `${row.flavor ? 0 : 1} ${row.flavor}\t${row.cluster}`;
  const byFlavor = [...tables.pool_use].sort((a, b) => (key(a) > key(b)) - (key(a) < key(b)));
  const remark = () =>
    note("Free is what the pool's nodes have left, and for a holder the part of that which is within its grant.");
  tableIfAny("pool_use", "Granted and used", byFlavor, ofUse, { short: "Use", wasRead, remark });

  const ofViolations = [named("pod", "Pod"), ...CLUSTER, named("project", "Namespace", {}, "namespace"), TENANT];
  tableIfAny(
    "violations",
    "Pods outside their grant",
    tables.violations,
    [...ofViolations, column("reason", "Why", plain, WIDE)],
    {
      short: "Violations",
      wasRead,
    },
  );

  const ofEnvelope = { none: (row) => row.project === null };
  const ofGrants = [
    named("tenant", "Tenant"),
    ...CLUSTER,
    column("level", "Level"),
    named("project", "Project", OPTIONAL, "namespace"),
    column("resource", "Resource", resource, LONG),
    inUnit("amount", "Amount"),
    inUnit(
      "used",
      "Given to projects",
      (value, row) => [amount(value, row), meter((100 * value) / row.amount)],
      OPTIONAL,
    ),
    column("synced", "Synced", plain, ofEnvelope),
    column("enforced", "Enforced", plain, ofEnvelope),
  ];
  tableIfAny("grants", "Envelopes and quotas", tables.grants, ofGrants, { short: "Grants" });
}
