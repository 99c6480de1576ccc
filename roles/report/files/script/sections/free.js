// What a pod could get now, by flavor.

import { column, number } from "../columns.js";
import { grouped, isFleet, known, tables, total } from "../data.js";
import { count, decimal } from "../format.js";
import { meter, muted, name, tag } from "../marks.js";
import { tableSection } from "../table.js";
import { chosen } from "../view.js";

function summed(rows) {
  const most = known(rows, "most_free_on_a_node");
  return {
    flavor: rows[0].flavor,
    kind: rows[0].kind,
    card_share: rows[0].card_share,
    ...Object.fromEntries(["devices", "held", "idle", "free", "waiting"].map((field) => [field, total(rows, field)])),
    most_free_on_a_node: most.length ? Math.max(...most) : null,
    clusters: isFleet ? known(rows, "cluster") : [],
  };
}

/** Once a flavor is chosen, the question is in which cluster it is free. */
function combine(rows) {
  const cards = (row) => (row.free ?? 0) * (row.card_share ?? 0);
  const groups = grouped(rows, (row) => (chosen("flavor") ? row : row.flavor));
  return [...groups.values()]
    .map(summed)
    .sort((a, b) => Boolean(b.waiting) - Boolean(a.waiting) || cards(b) - cards(a));
}

export function addFree(parent) {
  // Such a row is of pods that wait for a resource, and name no flavor that a node has.
  const ofNoNode = { none: (row) => row.devices === null };
  const free = (value, row) => [
    count(value),
    muted(` of ${count(row.devices)}`),
    meter((100 * value) / row.devices, "good"),
  ];
  const some = (tone) => (value) => (value ? tag(tone, decimal(value)) : muted("0"));
  const where = (row) => chosen("flavor") && row.clusters.map((each) => [muted("in"), name("cluster", each, row)]);
  const columns = [
    column("flavor", "Flavor", (value, row) => [name("flavor", value, row), where(row)]),
    number("free", "Free", free, ofNoNode),
    number("most_free_on_a_node", "Most on a node", count, ofNoNode),
    number("idle", "Idle", some("warning"), { none: (row) => row.devices === null || row.kind === "fpga" }),
    number("waiting", "Waiting", some("warning")),
  ];
  tableSection("free", "Free now", tables.flavors, columns, {
    short: "Free",
    parent,
    compact: true,
    sizes: [12, 12],
    empty: "No node offers a GPU or an FPGA.",
    combine,
    wasRead: (cluster) => cluster.nodes !== null,
  });
}
