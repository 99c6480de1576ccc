// Money: each project's GPU hours, and the cloud machines.

import { CLUSTER, LONG, TENANT, WIDE, column, named, number } from "../columns.js";
import { distinct, grouped, report, sum, tables, total } from "../data.js";
import { decimal, money, price, when } from "../format.js";
import { muted, note, state } from "../marks.js";
import { filtered } from "../search.js";
import { tableIfAny, tableSection } from "../table.js";
import { words } from "../view.js";

const now = new Date(report.generated);
const monthOf = (back) => new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back)).toJSON().slice(0, 7);
export const THIS_MONTH = monthOf(0);
export const LAST_MONTH = monthOf(1);

const IN_CURRENCY = { within: (row) => row.currency };
const withCurrency = (show) => (value, row) => [show(value), " ", muted(row.currency)];
const PROJECT = named("project", "Project", {}, "namespace");

/** The sum in each currency, in words. It is empty if no row has a cost. */
export function inMoney(rows, costOf) {
  const priced = grouped(
    rows.filter((row) => costOf(row) !== null),
    (row) => row.currency ?? "",
  );
  return [...priced].map(([currency, its]) => `${money(sum(its.map(costOf)))} ${currency}`.trim()).join(" + ");
}

function byProject(rows) {
  const projects = grouped(
    rows.filter((row) => row.currency),
    (row) => `${row.tenant} ${row.project} ${row.currency}`,
  );
  const summed = [...projects.values()].map((its) => {
    const [last, current] = [LAST_MONTH, THIS_MONTH].map((month) => its.filter((row) => row.month === month));
    const { project, tenant, currency } = its[0];
    const costs = { last_month: total(last, "cost"), this_month: total(current, "cost") };
    return { project, tenant, currency, ...costs, months: distinct(its.map((row) => row.month)) };
  });
  return summed.sort((a, b) => b.this_month + b.last_month - (a.this_month + a.last_month));
}

const isUnpriced = (row) => row.cost === null && row.device_hours > 0;
const isUnsampled = (row) => row.uncovered_hours >= 1 || row.unwatched_hours > 0;

/** Of rows of `usage`, in words. It is empty if none of that month has a cost. */
export function costOfMonth(rows, month) {
  const its = rows.filter((row) => row.month === month);
  const cost = inMoney(its, (row) => row.cost);
  return cost && its.some((row) => isUnpriced(row) || isUnsampled(row)) ? `at least ${cost}` : cost;
}

/** `found` are the projects that the search has left. */
function totals(found) {
  const keyOf = (row) => `${row.tenant} ${row.project}`;
  const shown = new Set(found.map(keyOf));
  const rows = filtered(tables.usage).filter((row) => !words().length || shown.has(keyOf(row)));
  const months = [
    [costOfMonth(rows, LAST_MONTH), "last month"],
    [costOfMonth(rows, THIS_MONTH), "this month"],
  ].filter(([cost]) => cost);
  const unpriced = distinct(rows.filter(isUnpriced).map((row) => row.flavor));
  const names = `${unpriced.slice(0, 3).join(", ")}${unpriced.length > 3 ? " and others" : ""}`;
  const said = [
    months.length > 0 && `In all, ${months.map((each) => each.join(" ")).join(", and ")}.`,
    unpriced.length > 0 && `No price is set for ${names}.`,
    rows.some(isUnsampled) && "Samples are missing, so pods that came and went in that time are not counted.",
  ];
  return note(said.filter(Boolean).join(" "));
}

export function addCost(parent) {
  const month = (field, label, name) =>
    number(field, label, withCurrency(money), { ...IN_CURRENCY, none: (row) => !row.months.includes(name) });
  const columns = [
    PROJECT,
    TENANT,
    month("last_month", "Last month", LAST_MONTH),
    month("this_month", "This month", THIS_MONTH),
  ];
  tableSection("cost", "Cost of GPU hours", tables.usage, columns, {
    short: "Cost",
    parent,
    compact: true,
    sizes: [5, 5],
    combine: byProject,
    remark: totals,
    empty: "Unknown. It needs prices from gpu_flavor, and samples from gpu_telemetry_record.",
  });
}

export function addHours() {
  const hours = (field, label) =>
    number(field, label, (value) => (value > 0 && value < 0.05 ? "< 0.1" : decimal(value)));
  const uncovered = (row) => row.uncovered_hours >= 1 && muted(` ${decimal(row.uncovered_hours)} h not sampled`);
  const unwatched = (row) => row.unwatched_hours > 0 && muted(" deleted pods are missed");
  const columns = [
    PROJECT,
    ...CLUSTER,
    TENANT,
    column("month", "Month", (value, row) => [value, uncovered(row), unwatched(row)], LONG),
    named("flavor", "Flavor", LONG),
    hours("granted_hours", "Granted"),
    hours("held_hours", "Held"),
    hours("busy_hours", "Busy"),
    hours("borrowed_hours", "Borrowed"),
    hours("device_hours", "Device hours"),
    number("hourly_price", "Price", price, IN_CURRENCY),
    number("cost", "Cost", withCurrency(money), IN_CURRENCY),
  ];
  const remark = () => note("The cost is device hours, in which a slice counts as one, times their price.");
  tableIfAny("usage", "Card hours and cost", tables.usage, columns, { short: "Hours", remark });
}

export function addMachines() {
  const columns = [
    named("machine", "Machine", {}, "node"),
    named("cluster", "Cluster"),
    column("instance_type", "Type", (value, row) => [value, row.spot && muted(" spot")]),
    column("zone", "Zone"),
    number("hourly_cost", "An hour", withCurrency(price), IN_CURRENCY),
    column("status", "Node", state),
    column("reason", "Why it stays", (value, row) => [value, row.as_of && muted(` As of ${when(row.as_of)}`)], WIDE),
  ];
  tableIfAny("machines", "Cloud machines", tables.machines, columns, { short: "Machines" });
}
