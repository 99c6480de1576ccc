// The page, from top to bottom.

import { isLive, tables } from "./data.js";
import { byId, make, put } from "./dom.js";
import { addHeader } from "./header.js";
import { note, tag } from "./marks.js";
import { addGroup, addSection, openPage } from "./page.js";
import { readAhead } from "./search.js";
import { addAttention } from "./sections/attention.js";
import { addCapacity } from "./sections/capacity.js";
import { addCards } from "./sections/cards.js";
import { addClusters, addGaps, addHealth, addNodes, addSites } from "./sections/clusters.js";
import { addCost, addHours, addMachines } from "./sections/cost.js";
import { addFree } from "./sections/free.js";
import { addGpus, addWorkloads } from "./sections/gpus.js";
import { addGrants, addNamespaces } from "./sections/grants.js";
import { addHeadline } from "./sections/headline.js";
import { addRegistry } from "./sections/registry.js";
import { addTimeline } from "./sections/timeline.js";
import { addTotals } from "./sections/totals.js";

function addFleet() {
  const stored = "No cluster was read: this report is from the store alone, and live figures are unknown.";
  if (!isLive)
    document.querySelector("main").before(make("p", { id: "stored" }, tag("warning", "Not live"), " ", stored));
  addHeadline();
  const answers = addGroup("pair");
  addAttention(answers);
  const beside = addGroup("stack", answers);
  addFree(beside);
  addCost(beside);
  addCards();
  const figures = addGroup("pair");
  addTotals(figures);
  addTimeline(figures);
  addNamespaces();
  addCapacity();
  addGrants();
  addHours();
  addMachines();
  addClusters();
  addSites();
  addNodes();
  addHealth();
  addGpus();
  addWorkloads();
  addRegistry();
  addGaps();
}

function addEmpty() {
  const advice = [
    "Onboard devices with the playbook accelfleet.core.onboard, or register a cluster with accelfleet.core.cluster.",
    "If there should be clusters, this report was made from another store: check ACCELFLEET_STORE.",
  ];
  addSection({ id: "empty", title: "No cluster is registered", draw: (body) => void put(body, advice.map(note)) });
  addSites();
  addMachines();
  byId("search").hidden = !(tables.machines.length || tables.providers.length);
}

tables.clusters.length ? addFleet() : addEmpty();
addHeader();
openPage();
setTimeout(readAhead, 100);
