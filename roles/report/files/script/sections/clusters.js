// The tables of clusters, sites and nodes, of their health, and of what could not be read.

import { CLUSTER, LONG, OPTIONAL, WIDE, column, named, number, outOf } from "../columns.js";
import { grouped, inCards, sum, tables } from "../data.js";
import { h } from "../dom.js";
import { count, decimal, mebibytes, plain, spaced, when } from "../format.js";
import { muted, name, orUnknown, state, tag, utilization } from "../marks.js";
import { tableIfAny, tableSection } from "../table.js";

const flavorsOf = grouped(tables.flavors, (row) => row.cluster);

export function addClusters() {
  const free = (row) => inCards(flavorsOf.get(row.cluster) ?? [], "free");
  const cards = (value, row) => [value > 0 && [orUnknown(free(row), decimal), muted(" of ")], muted(count(value))];
  const columns = [
    named("cluster", "Cluster"),
    column("status", "Status", state),
    column("platform", "Platform"),
    column("version", "Version"),
    number("nodes", "Nodes", (value, row) => [
      (row.nodes_ready ?? value) < value && `${count(row.nodes_ready)} of `,
      count(value),
    ]),
    number("gpu_nodes", "GPU nodes"),
    number("gpu_cards", "Free cards", cards, { by: free }),
    number("utilization_percent", "Utilization", utilization),
    column("last_discovered", "Discovered", when),
  ];
  tableSection("clusters", "Clusters", tables.clusters, columns, { empty: "The report has no such cluster." });
}

export function addSites() {
  const readiness = (value) => (value ? tag("good", "Ready") : tag("critical", "Not ready"));
  const why = column("reason", "Why not", plain, WIDE);
  const ofCatalog = (field, label) =>
    number(field, label, (value, row) => {
      const isReady = row[`${field}_ready`];
      if (isReady === null) return muted("\u2013");
      return row.enabled ? [count(value), " ", readiness(isReady)] : count(value);
    });
  tableIfAny("sites", "Sites", tables.sites, [
    named("site", "Site"),
    named("cluster", "Cluster"),
    column("ready", "State", readiness),
    column("region", "Region", plain, OPTIONAL),
    column("gateways", "Gateways", plain, LONG),
    number("devices", "Devices", count, OPTIONAL),
    outOf("nodes_ready", "nodes", "Nodes ready", count),
    number("gpu_cards", "Cards"),
    why,
  ]);
  const ofProfiles = [
    named("provider", "Profile"),
    column("ready", "State", (value, row) => (row.enabled ? readiness(value) : tag("", "Disabled"))),
    column("platform", "Platform"),
    column("region", "Region"),
    number("devices", "Devices"),
    ofCatalog("instance_types", "Instance types"),
    ofCatalog("images", "Images"),
    column("discovered", "Catalog of", when, OPTIONAL),
    why,
  ];
  tableIfAny("providers", "Provider profiles", tables.providers, ofProfiles, {
    short: "Profiles",
    empty: "Profiles belong to no cluster.",
  });
}

function offers(byFlavor, node) {
  return Object.entries(byFlavor).map(([flavor, devices]) => {
    const short = flavor === node.gpu_model ? "whole" : flavor.replace(`${node.gpu_model}/`, "");
    const figures = [orUnknown(node.free[flavor], count), muted([" of ", orUnknown(devices, count), " "])];
    return h("div", { class: "offer" }, figures, name("flavor", flavor, node, short));
  });
}

export function addNodes() {
  const shares = new Map(tables.flavors.map((row) => [`${row.cluster} ${row.flavor}`, row.card_share]));
  const freeCards = ({ cluster, free }) => {
    const counted = Object.entries(free ?? {}).filter(([, many]) => many !== null);
    return sum(counted.map(([flavor, many]) => many * shares.get(`${cluster} ${flavor}`)));
  };
  const hasFpgas = tables.nodes.some((row) => row.fpgas !== 0 && row.status !== "Gone");
  const columns = [
    named("node", "Node"),
    ...CLUSTER,
    column("status", "Status", state),
    column("managed", "In pool"),
    column("gpu_model", "GPU", plain, { ...LONG, none: (row) => row.gpu_node === false }),
    number("gpu_cards", "Cards"),
    column("offers", "Free", offers, { ...LONG, by: freeCards }),
    ...(hasFpgas ? [column("fpga_boards", "FPGA boards", plain, { ...LONG, ...OPTIONAL })] : []),
    column("mig_state", "MIG", (value, row) => [state(value), " ", muted(row.partitioning)], { ...LONG, ...OPTIONAL }),
    number("vcpus", "vCPUs"),
    number("memory_mib", "Memory", mebibytes),
  ];
  const troubledFirst = [...tables.nodes].sort((a, b) => (b.attention.length > 0) - (a.attention.length > 0));
  tableSection("nodes", "Nodes", troubledFirst, columns, {
    empty: "No node was discovered. Run the discover playbook.",
    only: { label: "GPU nodes only", keeps: (row) => row.gpu_node !== false },
  });
}

export function addHealth() {
  const wasRead = (cluster) => cluster.live;
  const problem = column("problem", "Problem", plain, WIDE);
  const ofFaults = [
    named("node", "Node"),
    ...CLUSTER,
    number("card", "Card", count, OPTIONAL),
    column("action", "Needs", (value, row) => tag(row.serious ? "critical" : "", spaced(value))),
    column("message", "Fault", plain, WIDE),
  ];
  tableIfAny("gpu_faults", "GPU faults", tables.gpu_faults, ofFaults, { short: "Faults", wasRead });
  tableIfAny(
    "addons",
    "Add-ons",
    tables.addons,
    [
      named("addon", "Add-on"),
      ...CLUSTER,
      column("version", "Version", plain, OPTIONAL),
      column("ready", "Ready"),
      column("change", "Last change", spaced),
      problem,
    ],
    { wasRead },
  );
  const ofPods = [named("pod", "Pod"), ...CLUSTER, named("namespace", "Namespace"), problem];
  tableIfAny("system_pods", "Pods of the system that fail", tables.system_pods, ofPods, {
    short: "System pods",
    wasRead,
  });
}

export function addGaps() {
  const columns = [
    column("part", "Part"),
    ...CLUSTER,
    named("node", "Node", OPTIONAL),
    column("reason", "Reason", spaced),
    column("message", "Why", plain, WIDE),
  ];
  tableSection("gaps", "What is missing", tables.gaps, columns, { empty: "Everything was read.", short: "Missing" });
}
