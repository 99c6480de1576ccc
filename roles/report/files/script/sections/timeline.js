// The recorded samples of one cluster, as a chart.

import { grouped, tables } from "../data.js";
import { build, h, make, put, svg } from "../dom.js";
import { percent, watts, when } from "../format.js";
import { note, orUnknown } from "../marks.js";
import { addSection, adjust } from "../page.js";
import { chosen } from "../view.js";

const RANGES = { 1: "Last day", 7: "Last week", 31: "Last month", Infinity: "All" };

/** A line breaks at a missing figure, and at a pause much longer than the steps on both sides of it. */
function runsOf(points, valueOf) {
  const step = (index) => (points[index] && points[index - 1] ? points[index].at - points[index - 1].at : 0);
  const runs = [[]];
  points.forEach((point, index) => {
    const usual = Math.max(step(index - 1), step(index + 1));
    if (valueOf(point) === null || step(index) > Math.max(4 * usual, 15 * 60e3)) runs.push([]);
    if (valueOf(point) !== null) runs.at(-1).push(point);
  });
  return runs.filter((run) => run.length);
}

function chart(cluster, points) {
  const [first, last] = [points[0].at, points.at(-1).at];
  const x = (point) => (last > first ? (100 * (point.at - first)) / (last - first) : 50);
  const busy = (point) => point.utilization_percent;
  const ratio = (some, all) => (all && some !== null ? (100 * some) / all : null);
  // Samples of an earlier release have no figures in cards.
  const held = (point) =>
    point.cards ? ratio(point.cards_allocated, point.cards) : ratio(point.allocated, point.gpus);
  const line = (run, valueOf) => `M${run.map((point) => `${x(point)},${100 - valueOf(point)}`).join("L")}`;
  const path = (kind, parts) => svg("path", { class: kind, d: parts.join("") });
  const runs = runsOf(points, busy);
  const dots = runs.filter((run) => points.length <= 40 || run.length === 1).flat();
  const partial = runs.flat().filter((point) => point.partial);
  const stamp = (at) => (last - first < 3600e3 ? `${new Date(at).toISOString().slice(11, 19)} UTC` : when(at));
  const cursor = build(path("cursor", []));
  const readout = make("p", { class: "muted", "aria-live": "polite" });
  let selected;
  function choose(index) {
    const point = points[(selected = Math.min(Math.max(index, 0), points.length - 1))];
    cursor.setAttribute("d", `M${x(point)},0V100`);
    put(
      readout,
      [`${cluster}, ${stamp(point.at)}: `, h("b", {}, orUnknown(busy(point), percent)), " used (solid), "],
      [orUnknown(held(point), percent), " allocated (dashed), ", orUnknown(point.power_watts, watts)],
      point.partial && ", partial: GPU nodes are left out",
    );
  }
  const pointermove = ({ clientX, currentTarget }) => {
    const box = currentTarget.getBoundingClientRect();
    const distances = points.map((point) => Math.abs(x(point) - (100 * (clientX - box.left)) / box.width));
    choose(distances.indexOf(Math.min(...distances)));
  };
  const keydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -points.length, End: points.length }[event.key];
    if (step) (event.preventDefault(), choose(selected + step));
  };
  const drawing = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
    path(
      "grid",
      [0, 25, 50, 75, 100].map((y) => `M0,${y}H100`),
    ),
    path(
      "area",
      runs.map((run) => `${line(run, busy)}V100H${x(run[0])}Z`),
    ),
    path(
      "held",
      runsOf(points, held).map((run) => `${line(run, held)}h0`),
    ),
    path(
      "busy",
      runs.map((run) => line(run, busy)),
    ),
    cursor,
    path(
      "dots",
      dots.map((point) => `${line([point], busy)}h0`),
    ),
    path(
      "partial",
      partial.map((point) => `${line([point], busy)}h0`),
    ),
  );
  const labels = [
    [0, 50, 100].map((value) => h("span", { class: "y", style: { top: `${100 - value}%` } }, percent(value))),
    h("span", { class: "x", style: { left: 0 } }, stamp(first)),
    h("span", { class: "x", style: { right: 0 } }, stamp(last)),
  ];
  choose(points.length);
  const label = "Recorded GPU utilization. The arrow keys step through the samples.";
  const attributes = { class: "chart", tabindex: 0, role: "group", "aria-label": label, pointermove, keydown };
  const key = partial.length ? note("Amber points are partial: they leave GPU nodes out.") : null;
  return [h("div", attributes, drawing, labels), readout, key];
}

function choice(name, label, options) {
  const change = () => adjust("timeline", { [name]: select.value });
  const select = make(
    "select",
    { "aria-label": label, change },
    options.map(([value, text]) => h("option", { value }, text)),
  );
  /** An address may name what this report does not have. */
  const read = (usual) => (select.value = options.some(([value]) => value === chosen(name)) ? chosen(name) : usual);
  return { select, read };
}

export function addTimeline(parent) {
  const histories = grouped(tables.timeline, (row) => row.cluster);
  const names = [...histories.keys()];
  const which = choice(
    "timeline.cluster",
    "Cluster of the timeline",
    names.map((name) => [name, name]),
  );
  const range = choice("timeline.days", "Range of the timeline", Object.entries(RANGES));
  const draw = (body) => {
    const [cluster, days] = [chosen("cluster") || which.read(names[0]), range.read(7)];
    const all = (histories.get(cluster) ?? []).map((row) => ({ ...row, at: Date.parse(row.time) }));
    const points = all.filter((point) => point.at >= all.at(-1).at - days * 86400e3);
    const advice = "No sample is recorded. Schedule the discover playbook with discover_record_telemetry=true.";
    which.select.hidden = names.length < 2 || Boolean(chosen("cluster"));
    range.select.hidden = !points.length;
    put(body, points.length ? chart(cluster, points) : note(advice));
  };
  addSection({
    id: "timeline",
    title: "GPU utilization",
    short: null,
    tools: [which.select, range.select],
    draw,
    parent,
  });
}
