// Keeps the map showing what the server has in its view, at the time bar's time.

/** @import { GeoJson, Scene, Session } from "./types.js" */
import { get } from "./api.js";
import { element, h, nothing, patch } from "./dom.js";
import { clock, count, dateTime, reason } from "./format.js";
import { MapView } from "./map.js";
import { Poller } from "./poller.js";
import { shapesOf } from "./shapes.js";
import { Tiles } from "./tiles.js";
import { TimeBar } from "./time-bar.js";

const PERIOD_MS = 1000;
/** Until the user takes over, the view is fitted again whenever it holds less than this share of the nodes. */
const LEAST_IN_VIEW = 0.95;
/** If as many are in view and none has a trail, the server has left the trails out. */
const MANY_NODES = 1000;

export class LiveMap {
  map = new MapView(element("map", HTMLElement), ["nodes", "trails", "clusters", "results", "fences", "slices"]);
  time = new TimeBar();
  #notice = element("map-notice", HTMLElement);
  #poller = new Poller(
    PERIOD_MS,
    () => this.#refresh(),
    (error) => patch(this.#notice, nothing("The map is not current", reason(error))),
  );
  #isUsers = false;
  #wasLive = true;
  /** The extent that the view was last fitted to. */
  #fitted = "";
  #lacksBackdrop;

  /** @param {Session} session */
  constructor({ tiles, attribution, has_backdrop }) {
    this.#lacksBackdrop = has_backdrop;
    if (tiles) this.map.ground.tiles = new Tiles(tiles, () => this.map.redraw());
    patch(element("attribution", HTMLElement), attribution);
    this.map.addEventListener("view", () => this.#poller.hurry());
    this.time.addEventListener("time", () => this.#poller.hurry());
    for (const name of ["pointerdown", "wheel", "keydown"]) {
      element("map-view", HTMLElement).addEventListener(name, () => this.#leaveToUser(), { passive: true });
    }
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    if (isOn) this.map.measure();
    this.#poller.turn(isOn);
    this.time.turn(isOn);
  }

  #leaveToUser() {
    this.#isUsers = this.#fitted !== "";
  }

  async #refresh() {
    const { camera, legend } = this.map;
    const { width, height, scale } = camera;
    const [trails, slices] = [legend.shows("trails"), legend.shows("slices")];
    const { at } = this.time;
    const view = { box: camera.box().join(","), width, height, trails };
    /** @type {Scene} */
    const scene = await get("page/map", at === null ? { ...view, slices } : { ...view, at });
    this.time.reach(scene.present);
    this.map.extent = scene.extent;
    this.map.show(scene, { glide: this.time.plays() || (at === null && this.#wasLive), scale });
    this.#wasLive = at === null;
    const hasStrayed = !this.#isUsers && scene.in_view < LEAST_IN_VIEW * scene.total;
    if (scene.extent && String(scene.extent) !== this.#fitted && (hasStrayed || !this.#fitted) && !this.map.tool) {
      this.#fitted = String(scene.extent);
      this.map.fit(scene.extent);
    }
    this.#describe(scene);
    if (this.#lacksBackdrop) await this.#loadBackdrop();
  }

  async #loadBackdrop() {
    /** @type {GeoJson} */
    const backdrop = await get("page/backdrop");
    this.#lacksBackdrop = false;
    this.map.ground.backdrop = shapesOf(backdrop);
    this.map.redraw();
  }

  /** @param {Scene} scene */
  #describe({ at, total, in_view, nodes, slices, missing }) {
    const { legend } = this.map;
    legend.note("nodes", in_view === total ? count(total) : `${count(in_view)} of ${count(total)}`);
    const lacksTrails = in_view > MANY_NODES && nodes.every(({ trail }) => !trail?.length);
    legend.note("trails", lacksTrails ? "zoom in" : "");
    legend.note("slices", !this.#wasLive ? "live only" : slices || total === 0 ? "" : "none in view");
    if (!this.#wasLive && at !== null) {
      patch(element("clock", HTMLElement), h("span", { class: "tag warn" }, `Map of ${dateTime(at)} UTC`));
      const lack = missing.length > 0 && nothing("A part of history is missing", missing.join(" "));
      return patch(this.#notice, lack || (total === 0 && nothing("No node reported at this time")));
    }
    const time = at !== null && h("time", { title: `Event time has reached ${dateTime(at)}` }, `${clock(at)} UTC`);
    patch(element("clock", HTMLElement), time);
    const advice = ["Nodes appear here as they report. To simulate some, run ", h("code", {}, "throng sim attractor")];
    patch(this.#notice, total === 0 && nothing("No mobile nodes yet", ...advice));
  }
}
