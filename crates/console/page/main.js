// Starts the console, and switches between its views by the address's fragment.

/** @import { Network, Status } from "./types.js" */
import { get } from "./api.js";
import { element } from "./dom.js";
import { showHealth } from "./health.js";
import { NetworkView } from "./network.js";
import { Poller } from "./poller.js";
import { RulesView } from "./rules.js";
import { openSession } from "./session.js";
import { Station } from "./station.js";

const STATUS_PERIOD_MS = 2000;

const session = await openSession();
const views = { map: new Station(session), network: new NetworkView(), rules: new RulesView(session.may_change) };

async function refresh() {
  /** @type {Status} */
  const status = await get("api/v1/status");
  showHealth({ status });
  views.network.showStatus(status);
  views.rules.showStatus(status);
  /** @type {Network} */
  const network = await get("api/v1/network");
  views.network.showAgents(network);
  views.map.feed.picker.offer(network);
}

function route() {
  const [wanted, query] = location.hash.slice(1).split("?");
  const current = Object.hasOwn(views, wanted) ? wanted : "map";
  for (const [name, view] of Object.entries(views)) {
    element(`${name}-view`, HTMLElement).hidden = name !== current;
    element(`${name}-link`, HTMLElement).ariaCurrent = name === current ? "page" : null;
    view.turn(name === current);
  }
  element("clock", HTMLElement).hidden = current !== "map";
  const file = new URLSearchParams(query).get("file");
  if (file) views.rules.open(file);
}

addEventListener("hashchange", route);
route();
new Poller(STATUS_PERIOD_MS, refresh, (error) => showHealth({ error })).turn(true);
