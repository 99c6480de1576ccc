// The fleet's totals. Those of GPUs are in cards, since slices and whole cards do not add up.

import { isLive, known, sum, tables, total } from "../data.js";
import { h, put } from "../dom.js";
import { count, decimal, mebibytes, percent, plural, watts } from "../format.js";
import { joined, note, orUnknown } from "../marks.js";
import { addSection } from "../page.js";
import { inCluster } from "../view.js";

export function meanUtilization(clusters) {
  const cards = total(clusters, "cards_measured");
  return cards ? sum(clusters.map((cluster) => cluster.utilization_percent * cluster.cards_measured)) / cards : null;
}

/** In words, what the measured figures lack. */
export function leftOut(clusters) {
  const nodes = total(clusters, "gpu_nodes_left_out") + total(clusters, "gpu_nodes_not_measurable");
  const unread = clusters.filter((cluster) => cluster.gpu_nodes_left_out === null).length;
  return [nodes && plural(nodes, "GPU node"), unread && plural(unread, "cluster")].filter(Boolean).join(" and ");
}

function draw(body) {
  const clusters = inCluster(tables.clusters);
  const all = (name) => total(clusters, name);
  const some = (name, text) => all(name) > 0 && `${decimal(all(name))} ${text}`;
  const tile = (label, value, show, ...parts) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, h("b", {}, orUnknown(value, show)), h("small", {}, joined(parts))));
  const allocated = all("cards_allocation_unknown") && !all("cards_allocated") ? null : all("cards_allocated");
  const isMeasured = known(clusters, "gpus").length > 0;
  const ofMeasured = isMeasured && `of ${plural(all("cards"), "measured card")}`;
  const tiles = [
    tile("Nodes", all("nodes"), count, some("gpu_nodes", "with GPUs")),
    tile(
      "GPU cards",
      all("gpu_cards"),
      count,
      some("cards", "measured"),
      some("cards_broken", "broken"),
      some("gpu_nodes_with_unknown_cards", "nodes uncounted"),
      all("fpgas") > 0 && `and ${plural(all("fpgas"), "FPGA")}`,
    ),
    tile(
      "Held",
      allocated,
      decimal,
      ofMeasured,
      some("cards_allocation_unknown", "unknown"),
      some("cards_idle", "idle"),
    ),
    tile("Utilization", meanUtilization(clusters), percent, isMeasured && "mean of the measured cards"),
    tile(
      "VRAM in use",
      all("vram_used_mib"),
      mebibytes,
      all("vram_total_mib") && `of ${mebibytes(all("vram_total_mib"))}`,
    ),
    tile("Power draw", all("power_watts"), watts),
  ];
  const remarks = [
    "A MIG slice or a time-sliced replica counts as its share of a card.",
    isMeasured && leftOut(clusters) && `Measured figures leave out ${leftOut(clusters)}: see What is missing.`,
  ];
  put(body, h("dl", { class: "tiles" }, tiles), remarks.filter(Boolean).map(note));
}

export function addTotals(parent) {
  addSection({ id: "totals", title: isLive ? "Right now" : "As last discovered", short: "Totals", draw, parent });
}
