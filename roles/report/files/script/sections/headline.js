// The first screen's answers: what is wrong, what is free, what it costs, and how hard the cards work.

import { inCards, report, tables, total } from "../data.js";
import { h, put } from "../dom.js";
import { count, decimal, percent, plural } from "../format.js";
import { joined, muted, unknown } from "../marks.js";
import { addSection, linkTo } from "../page.js";
import { chosen, inCluster } from "../view.js";
import { THIS_MONTH, LAST_MONTH, costOfMonth, inMoney } from "./cost.js";
import { leftOut, meanUtilization } from "./totals.js";

function answer(section, label, tone, figure, ...lines) {
  const sentences = lines.map((line) => line && h("span", {}, line));
  const content = [h("span", {}, label), h("b", {}, figure ?? unknown()), h("small", {}, joined(sentences, " "))];
  return h("a", { class: `answer ${figure === null ? "" : tone}`, ...linkTo({}, section) }, content);
}

const figure = (value, unit) => (value === null ? null : [value, muted(` ${unit}`)]);

function wrong(clusters) {
  const items = report.attention.filter(
    (item) => !chosen("cluster") || Object.hasOwn(item.clusters, chosen("cluster")),
  );
  const [critical, warnings, notices] = ["critical", "warning", "notice"].map(
    (severity) => items.filter((item) => item.severity === severity).length,
  );
  const counts = [critical && `${critical} critical`, warnings && plural(warnings, "warning")].filter(Boolean);
  const unread = clusters.filter((cluster) => !cluster.live).length;
  const rest = [...counts.slice(1), notices && plural(notices, "notice")].filter(Boolean).join(" and ");
  return answer(
    "attention",
    "What is wrong",
    critical ? "critical" : warnings ? "warning" : "good",
    counts[0] ?? (unread ? null : "Nothing"),
    counts.length > 0 && `${items[0].title}: ${count(items[0].clusters[chosen("cluster")] ?? items[0].count)}.`,
    rest && `${counts.length ? "Also " : ""}${rest}.`,
    unread > 0 && `${plural(unread, "cluster")} not read.`,
  );
}

function free(clusters, flavors) {
  const say = (...parts) => answer("free", "What is free", ...parts);
  const fpgas = flavors.filter((row) => row.kind === "fpga");
  const [freeFpgas, cards] = [total(fpgas, "free"), total(clusters, "gpu_cards")];
  if (cards === 0 && fpgas.length)
    return say("good", figure(freeFpgas, `of ${plural(total(fpgas, "devices"), "FPGA")}`));
  if (cards === 0) return say("", "No GPU", "No node has a card.");
  const [left, held] = [inCards(flavors, "free"), inCards(flavors, "held")];
  if (left === null) return say("", null, cards && `The use of ${plural(cards, "card")} was not read.`);
  const unread = flavors.filter((row) => row.free === null);
  const lost = inCards(flavors, "devices") - inCards(unread, "devices") - left - held;
  // Such as the part of a MIG card that is in no slice.
  const unoffered =
    flavors.every((row) => row.card_share || row.kind === "fpga") && cards - inCards(flavors, "devices");
  const waiting = inCluster(tables.workloads).filter((row) => row.node === null).length;
  const others = [
    `${decimal(held)} held`,
    lost >= 0.05 && `${decimal(lost)} unavailable`,
    unoffered >= 0.05 && `${decimal(unoffered)} not offered`,
    inCards(unread, "devices") > 0 && `${decimal(inCards(unread, "devices"))} not read`,
  ];
  return say(
    left ? "good" : "warning",
    figure(decimal(left), `of ${plural(cards, "card")}`),
    [joined(others), "."],
    waiting > 0 && `${plural(waiting, "pod")} waiting.`,
    freeFpgas > 0 && `${plural(freeFpgas, "FPGA")} free.`,
  );
}

/** The GPUs' prices are the fleet's own and the machines' a cloud's, so the two are never added up. */
function cost(flavors) {
  const say = (...parts) => answer("cost", "What it costs", "", ...parts);
  const [machines, usage] = [tables.machines, tables.usage].map(inCluster);
  const held = flavors.filter((row) => row.held);
  // With nothing held the cost is 0, and with nothing priced it is unknown.
  const paidFor = (held.length ? held : flavors.filter((row) => row.held === 0)).filter((row) => row.currency);
  const ofMonth = (month) => costOfMonth(usage, month).replace(/^at/, "At");
  const ofHeld = inMoney(paidFor, (row) => row.held * row.hourly_price);
  const ofMachines = inMoney(machines, (row) => row.hourly_cost);
  const unpriced = [
    [
      inCards(
        held.filter((row) => !row.currency),
        "held",
      ),
      "held card",
    ],
    [machines.filter((row) => row.hourly_cost === null).length, "machine"],
  ].flatMap(([many, noun]) => (many ? [plural(many, noun)] : []));
  const [first, ...others] = [
    [ofHeld, "an hour", "held GPUs"],
    [ofMachines, "an hour", "cloud machines"],
    [ofMonth(THIS_MONTH), "this month"],
    [ofMonth(LAST_MONTH), "last month"],
  ].filter(([value]) => value);
  if (!first)
    return say(
      null,
      flavors.some((row) => row.currency) ? "No priced use was read." : "No price is set: see gpu_flavor.",
    );
  return say(
    figure(first[0], first[1]),
    first[2] && `For ${first[2]}.`,
    unpriced.length > 0 && `${unpriced.join(" and ")} unpriced.`,
    ...others.map(([value, period, what]) => `${value} ${period}${what ? ` for ${what}` : ""}.`),
  );
}

function busy(clusters, flavors) {
  const [mean, idle] = [meanUtilization(clusters), inCards(flavors, "idle")];
  return answer(
    "totals",
    "How busy it is",
    "use",
    mean === null ? null : percent(mean),
    mean === null ? "No card was measured." : `The mean of ${plural(total(clusters, "cards_measured"), "card")}.`,
    mean !== null && leftOut(clusters) && `Left out: ${leftOut(clusters)}.`,
    idle >= 0.05 && `Held but idle: ${plural(idle, "card")}.`,
  );
}

export function addHeadline() {
  const draw = (body) => {
    const [clusters, flavors] = [tables.clusters, tables.flavors].map(inCluster);
    put(body, wrong(clusters), free(clusters, flavors), cost(flavors), busy(clusters, flavors));
  };
  addSection({ id: "headline", title: "At a glance", short: null, draw });
}
