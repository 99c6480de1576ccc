// Each node's cards, as they are carved and used, and as a saved plan would carve them.

import { boardSection } from "../boards.js";
import { grouped, isFleet, tables } from "../data.js";
import { h } from "../dom.js";
import { percent, plain } from "../format.js";
import { muted, name, note, state, tag } from "../marks.js";

const nodeKey = (row) => `${row.cluster} ${row.node}`;
const [cardsByNode, gpusByNode] = [tables.cards, tables.gpus].map((rows) => grouped(rows, nodeKey));
const cardsOf = (node) => cardsByNode.get(nodeKey(node));
const gpusOf = (node) => gpusByNode.get(nodeKey(node)) ?? [];
const isCarved = (node) => cardsOf(node).some((card) => card.now !== "whole");

function slice(text, kind, start, size, { title = text, use } = {}) {
  const attributes = { class: `slice ${kind} ${size === 1 ? "narrow" : ""}`, title };
  // A narrow one may break after its dot.
  const label = size === 1 ? text.split(/(?=\+)|(?<=\.)/).map((part) => [part, h("wbr")]) : text;
  const style = { gridColumn: `${start + 1} / span ${size}` };
  return h("div", { ...attributes, style }, h("span", {}, label), use && h("i", {}, use));
}

/** DCGM does not say which slot an instance has, so those of one profile are handed out in order. A plan has no GPUs. */
function strip(card, words, placements, gpus) {
  const slots = card.slots ?? 8;
  const unclaimed = [...(gpus ?? [])];
  const drawn = (text, profile, start, size) => {
    if (!gpus) return slice(text, "plan", start, size);
    const index = unclaimed.findIndex((gpu) => gpu.profile === profile && (profile || gpu.instance === null));
    const [gpu] = index < 0 ? [] : unclaimed.splice(index, 1);
    if (!gpu?.use) return slice(text, "unmeasured", start, size, { title: `${text}: its use is unknown` });
    const use = gpu.use === "busy" ? percent(gpu.utilization_percent) : gpu.use === "allocated" ? "held" : gpu.use;
    const kind = ["broken", "unavailable"].includes(gpu.use) ? "unmeasured" : gpu.use;
    const short = size === 1 && kind === "unmeasured" ? "off" : use;
    return slice(text, kind, start, size, { use: short, title: [text, use, ...gpu.pods].join(", ") });
  };
  const undrawn = words === "nothing" ? "no slice" : (words ?? "layout unknown");
  let parts;
  if (words === "whole") parts = drawn("whole card", null, 0, slots);
  else if (placements?.length)
    parts = placements.map(({ profile, start, size }) => drawn(profile, profile, start, size));
  else parts = slice(undrawn, gpus ? "unmeasured" : "plan", 0, slots);
  return h("div", { class: "slots", style: { gridTemplateColumns: `repeat(${slots}, minmax(0, 1fr))` } }, parts);
}

function board(node) {
  const [cards, gpus] = [cardsOf(node), grouped(gpusOf(node), (gpu) => gpu.card)];
  const row = (kind, label, drawing) => h("div", { class: `card ${kind}` }, h("span", {}, label), drawing);
  const totals = cards.some((card) => card.now === null) && plain(node.mig_slices ?? {});
  const tags = [
    plain(node.mig_slices ?? {}) && tag("", "MIG"),
    node.status !== "Ready" && state(node.status),
    node.mig_state && node.mig_state !== "Applied" && state(node.mig_state),
    node.drift && tag("warning", "Drifted"),
    node.plan_id && (node.plan_stale ? tag("warning", "Plan is stale") : tag("plan", "Plan saved")),
  ];
  const title = h("h3", {}, name("node", node.node, node));
  return h(
    "div",
    { class: "board" },
    h("div", {}, title, isFleet && name("cluster", node.cluster, node), muted(node.gpu_model), tags),
    cards.map((card) => [
      row("", `card ${card.card}`, strip(card, card.now, card.placements_now, gpus.get(card.card) ?? [])),
      card.planned && row("planned", "\u21B3 plan", strip(card, card.planned, card.placements_planned)),
    ]),
    totals && note(`The node has ${totals}.`),
  );
}

export function addCards() {
  // Those with a plan come first, then those that are carved.
  const interest = (node) => (node.plan_id ? 2 : isCarved(node));
  const nodes = tables.nodes.filter(cardsOf).sort((a, b) => interest(b) - interest(a));
  const kinds = { busy: "busy", idle: "held, idle", free: "free", unmeasured: "use unknown", plan: "planned" };
  const keys = Object.entries(kinds).map(([kind, text]) => h("span", { class: `slice ${kind}` }, text));
  boardSection("cards", "Cards, as carved and as planned", nodes, board, {
    short: "Carving",
    tools: h("div", { class: "legend" }, keys, h("span", { class: "slice unsliced" }, "in no slice")),
    empty: "No GPU card was discovered.",
    partsOf: (node) => [node, ...gpusOf(node)],
    moreText: (node) =>
      `${cardsOf(node).map((card) => [card.now, card.planned])} ${gpusOf(node).map((gpu) => [gpu.pods, gpu.use])}`,
  });
}
