// The tables of GPUs, and of the pods that ask for them.

import { CLUSTER, LONG, OPTIONAL, WIDE, column, named, number, outOf } from "../columns.js";
import { distinct, tables } from "../data.js";
import { mebibytes, plain, plural, watts } from "../format.js";
import { joined, name, note, state, utilization } from "../marks.js";
import { tableSection } from "../table.js";

function pods(names, row) {
  const links = names.map((full) => {
    const [namespace, pod] = full.split("/");
    return [name("namespace", namespace, row), "/", name("pod", pod, { cluster: row.cluster, namespace })];
  });
  return joined(links);
}

function counted(rows) {
  const slices = rows.filter((row) => row.instance !== null);
  const carved = distinct(slices.map((row) => `${row.cluster} ${row.node} ${row.card}`)).length;
  const ofSlices = slices.length > 0 && ` and ${plural(slices.length, "MIG slice")} of ${plural(carved, "card")}`;
  return note(["These rows are ", plural(rows.length - slices.length, "whole card"), ofSlices, "."]);
}

export function addGpus() {
  const isWhole = (row) => row.instance === null && row.dcgm_profile === null;
  const model = (value, row) => (row.flavor ? name("flavor", row.flavor, row, value) : value);
  const columns = [
    named("node", "Node"),
    ...CLUSTER,
    number("card", "Card"),
    column("product", "Model", model, LONG),
    column("profile", "MIG slice", plain, { none: isWhole }),
    column("use", "Use", state),
    number("utilization_percent", "Utilization", utilization),
    outOf("vram_used_mib", "vram_total_mib", "VRAM", mebibytes),
    number("power_watts", "Card's power", watts),
    column("pods", "Pods", pods, WIDE),
  ];
  tableSection("gpus", "GPUs", tables.gpus, columns, {
    empty: "There is none.",
    remark: counted,
    only: { label: "Slices only", keeps: (row) => row.instance !== null },
    wasRead: (cluster) => cluster.gpus !== null || (cluster.live && cluster.gpu_nodes === 0),
  });
}

export function addWorkloads() {
  const unmeasurable = { none: (row) => ["not_running", "not_nvidia", "not_measurable"].includes(row.live_reason) };
  const status = (value, row) =>
    joined([state(value), row.borrows && state("borrowed"), row.idle && state("idle")], " ");
  const columns = [
    named("pod", "Pod"),
    ...CLUSTER,
    named("namespace", "Namespace"),
    column("status", "Status", status),
    named("node", "Node", OPTIONAL),
    column("requests", "Asks for", plain, LONG),
    number("utilization_percent", "Utilization", utilization, unmeasurable),
    number("vram_used_mib", "VRAM", mebibytes, unmeasurable),
    column("reason", "Held up by", (value, row) => row.no_room ?? value, OPTIONAL),
  ];
  tableSection("workloads", "Workloads", tables.workloads, columns, {
    empty: "There is none.",
    wasRead: (cluster) => cluster.workloads !== null,
  });
}
