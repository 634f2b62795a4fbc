// Searches for mobile nodes, and shows the state of the chosen one, at the map's time.

/** @import { MapView } from "./map.js" */
/** @import { Audience } from "./messages.js" */
/** @import { TimeBar } from "./time-bar.js" */
/** @import { NodeState, Positions } from "./types.js" */
import { get, Refusal, send } from "./api.js";
import { project } from "./camera.js";
import { ask } from "./dialog.js";
import { action, element, h, icon, iconButton, nothing, onAction, patch } from "./dom.js";
import { brief, clock, counted, dateTime, reason } from "./format.js";
import { Poller } from "./poller.js";
import { Track } from "./track.js";

const PERIOD_MS = 1000;
/** A longer list is better narrowed by typing. */
const MAX_FOUND = 50;
/** The world's width in pixels at which a node's street is in view. */
const STREET_SCALE = 2 ** 23;

export class Finder {
  #search = element("node-search", HTMLInputElement);
  #body = element("node-body", HTMLElement);
  #poller = new Poller(
    PERIOD_MS,
    () => (this.#map.chosen === null ? this.#list() : this.#describe(this.#map.chosen)),
    (error) => patch(this.#body, nothing("Nodes cannot be read", reason(error))),
  );
  /** Whether to bring the chosen node into view when its state comes. */
  #seeks = false;
  #map;
  #time;
  #track;
  #mayChange;

  /**
   * @param {MapView} map
   * @param {TimeBar} time
   * @param {boolean} mayChange
   * @param {(audience: Audience, name: string) => void} compose
   */
  constructor(map, time, mayChange, compose) {
    this.#map = map;
    this.#time = time;
    this.#track = new Track(map, time);
    this.#mayChange = mayChange;
    map.addEventListener("pick", () => {
      if (!this.#track.isShown()) this.#track.show(null);
      this.#poller.hurry();
    });
    time.addEventListener("time", () => this.#poller.hurry());
    this.#search.addEventListener("input", () => this.#choose(null));
    this.#search.addEventListener("keydown", ({ key }) => {
      if (key === "Enter" && map.chosen === null) this.#body.querySelector("button")?.click();
    });
    onAction(this.#body, "choose", (id) => this.#choose(id));
    onAction(this.#body, "back", () => this.#choose(null));
    onAction(this.#body, "node", (id) => compose("node", id));
    onAction(this.#body, "group", (name) => compose("group", name));
    onAction(this.#body, "forget", (id) => this.#forget(id));
    onAction(this.#body, "track", (id) => {
      this.#track.show(this.#track.isShown() ? null : id);
      this.#poller.hurry();
    });
    onAction(this.#body, "follow", () => {
      map.follows = !map.follows;
      this.#seeks = map.follows;
      this.#poller.hurry();
    });
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    this.#poller.turn(isOn);
  }

  /** @param {string | null} id */
  #choose(id) {
    this.#map.chosen = id;
    this.#map.follows = false;
    this.#track.show(null);
    this.#seeks = id !== null;
    this.#poller.hurry();
  }

  /** @param {string} id */
  #forget(id) {
    const warning = h("p", {}, "This erases all the stored reports of ", h("strong", {}, id), ". It cannot be undone.");
    const act = () => send("DELETE", `api/v1/history/nodes/${encodeURIComponent(id)}`).then(() => this.#choose(null));
    return ask({ title: "Forget this node?", content: [warning], verb: "Forget", act });
  }

  /** @returns {Record<string, number>} */
  #when() {
    return this.#time.at === null ? {} : { at: this.#time.at };
  }

  async #list() {
    const search = this.#search.value.trim();
    const query = { ...(search && { search }), ...this.#when(), limit: MAX_FOUND };
    /** @type {Positions} */
    const { total, positions } = await get("page/positions", query);
    if (this.#map.chosen !== null) return;
    if (positions.length === 0) {
      const stored =
        search && h("button", { class: "row fold", ...action("choose", search) }, "Look this id up in history");
      return patch(this.#body, nothing(search ? "No node matches" : "No mobile nodes yet"), stored);
    }
    const rows = positions.map(({ id, lat, lon }) =>
      h(
        "button",
        { class: "row", ...action("choose", id) },
        h("span", { class: "name" }, id),
        h("span", { class: "note" }, `${lat.toFixed(4)}, ${lon.toFixed(4)}`),
      ),
    );
    const tally = `${rows.length < total ? `${rows.length} of ` : ""}${counted(total, "node")}`;
    patch(this.#body, ...rows, h("p", { class: "tally" }, tally));
  }

  /** @param {string} id */
  async #describe(id) {
    /** @type {NodeState | null} */
    const state = await get(`api/v1/positions/${encodeURIComponent(id)}`, this.#when()).catch((error) => {
      if (error instanceof Refusal && error.status === 404) return null;
      throw error;
    });
    const track = await this.#track.refresh();
    if (this.#map.chosen !== id) return;
    if (state) this.#keepInView(state);
    const disabled = !this.#mayChange;
    const follow = { ...action("follow"), "aria-pressed": String(this.#map.follows), disabled: !state };
    const groups = (state?.groups ?? []).map((name) =>
      h("button", { ...action("group", name), disabled, title: "Message this group" }, icon("message"), name),
    );
    const card = h(
      "article",
      { class: "node-card" },
      h("header", {}, iconButton("back", "Back to the list", action("back")), h("h2", {}, id), connection(state)),
      h(
        "div",
        { class: "buttons" },
        h("button", follow, "Follow"),
        h("button", { ...action("track", id), "aria-pressed": String(this.#track.isShown()) }, "Track"),
        h("button", { ...action("node", id), disabled }, icon("message"), "Message"),
        iconButton("trash", "Forget this node", { ...action("forget", id), disabled }),
      ),
      track,
      state ? facts(state) : nothing("No recent position", "This node had been silent for long at the map's time."),
      groups.length > 0 && h("h3", {}, "Groups"),
      groups.length > 0 && h("div", { class: "buttons" }, ...groups),
    );
    patch(this.#body, card);
  }

  /**
   * The map follows a node that it draws. One that is out of its view, or within a density, needs this.
   * @param {NodeState} state
   */
  #keepInView({ report: { id, lat, lon } }) {
    const { camera } = this.#map;
    if (!this.#seeks && !(this.#map.follows && !this.#map.has(id))) return;
    if (this.#seeks) camera.zoom(Math.max(1, STREET_SCALE / camera.scale));
    this.#seeks = false;
    camera.centre(project(lat, lon));
    this.#map.moved();
  }
}

/** @param {NodeState | null} state */
function connection(state) {
  if (!state || state.connected === null) return null;
  return h("span", { class: state.connected ? "tag good" : "tag" }, state.connected ? "Connected" : "Away");
}

/** @param {NodeState} state */
function facts({ report: { id: _, ts, ...fields }, gateway }) {
  const known = Object.entries({ ...fields, gateway }).filter(([, value]) => value !== null);
  return h(
    "dl",
    {},
    h("dt", {}, "reported"),
    h("dd", { title: dateTime(ts) }, `${clock(ts)} UTC`),
    ...known.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, brief(value))]),
  );
}
