// The network's view: figures for the whole deployment, its agents, its members, and who changed what.

/** @import { Change, Member, Network, Status } from "./types.js" */
import { get } from "./api.js";
import { element, h, nothing, patch, svg } from "./dom.js";
import { count, dateTime, duration, reason, rough, version } from "./format.js";
import { Graph } from "./graph.js";
import { problemsOf } from "./health.js";
import { memberTables, table } from "./members.js";
import { Poller } from "./poller.js";
import { Rates } from "./rates.js";

const AUDIT_PERIOD_MS = 5000;
const CHANGES_SHOWN = 12;
/** Two minutes of readings. */
const HISTORY = 60;

export class NetworkView {
  #graph = new Graph(element("graph", HTMLElement));
  #changes = element("changes", HTMLElement);
  #rates = new Rates();
  /** @type {Map<string, number[]>} By the figure's title. */
  #histories = new Map();
  #poller = new Poller(
    AUDIT_PERIOD_MS,
    () => this.#showChanges(),
    (error) => patch(this.#changes, nothing("The changes cannot be read", reason(error))),
  );

  /** @param {boolean} isOn */
  turn(isOn) {
    this.#poller.turn(isOn);
  }

  /** @param {Network} network */
  showAgents(network) {
    this.#graph.show(network);
  }

  /** @param {Status} status */
  showStatus(status) {
    const { gateways, sources, nodes, rules } = status;
    this.#rates.read(status, performance.now());
    const rate = (/** @type {string} */ counter) =>
      sum([...gateways, ...sources].map((one) => this.#rates.of(one, counter)));
    const lags = numbers(nodes, "lag_ms").filter((lag) => lag !== null);
    patch(
      element("figures", HTMLElement),
      this.#figure("Connections", sum(numbers(gateways, "connections")), count),
      this.#figure("Events on time", rate("on_time"), (value) => `${rough(value)}/s`),
      this.#figure("Late events", rate("late"), (value) => `${rough(value)}/s`),
      this.#figure("Load of the rules", sum(numbers(nodes, "load")), (value) => `${value.toFixed(2)} cores`),
      this.#figure("Greatest lag", lags.length > 0 ? Math.max(...lags) : null, duration),
    );
    patch(element("problems", HTMLElement), ...problemsOf(status).map((problem) => h("li", {}, problem)));
    patch(element("members", HTMLElement), ...memberTables(status, this.#rates));
    patch(
      element("rules-version", HTMLElement),
      rules && `Version ${version(rules.version)}, since ${dateTime(rules.since)} UTC`,
      rules?.next && `; changing to ${version(rules.next)}`,
    );
  }

  /**
   * @param {string} title
   * @param {number | null} value
   * @param {(value: number) => string} spell
   */
  #figure(title, value, spell) {
    const history = [...(this.#histories.get(title) ?? []), ...(value === null ? [] : [value])].slice(-HISTORY);
    this.#histories.set(title, history);
    const most = Math.max(...history) || 1;
    const points = history.map(
      (past, n) => `${(100 * n) / Math.max(history.length - 1, 1)},${23 - (20 * past) / most}`,
    );
    const line = svg("polyline", { points: points.join(" ") });
    return h(
      "div",
      { class: "figure card" },
      h("span", { class: "note" }, title),
      h("strong", {}, value === null ? "–" : spell(value)),
      svg("svg", { viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": "true" }, line),
    );
  }

  async #showChanges() {
    /** @type {{changes: Change[]}} */
    const { changes } = await get("api/v1/audit", { limit: CHANGES_SHOWN });
    const rows = changes.map(({ at, user, address, action, detail, failure }) => [
      dateTime(at),
      user,
      address,
      action,
      failure ? h("span", { class: "error" }, `${detail}: ${failure}`) : detail,
    ]);
    const empty = nothing("No changes yet", "Each change through the console or its API is listed here.");
    patch(this.#changes, rows.length > 0 ? table(["Time (UTC)", "Who", "From", "Action", "Detail"], rows) : empty);
  }
}

/**
 * @param {Member[]} members
 * @param {string} field
 */
function numbers(members, field) {
  return members.map((member) => (typeof member[field] === "number" ? member[field] : null));
}

/**
 * Null if none is known.
 * @param {(number | null)[]} values
 */
function sum(values) {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? known.reduce((total, value) => total + value) : null;
}
