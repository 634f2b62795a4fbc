// Keeps the map showing what the server has in its view, at the time bar's time.

/** @import { Layer } from "./legend.js" */
/** @import { GeoJson, Scene, Session } from "./types.js" */
import { get } from "./api.js";
import { extent } from "./camera.js";
import { element, h, nothing, patch } from "./dom.js";
import { clock, count, dateTime, reason } from "./format.js";
import { MapView } from "./map.js";
import { Poller } from "./poller.js";
import { cornersOf, shapesOf } from "./shapes.js";
import { Tiles } from "./tiles.js";
import { TimeBar } from "./time-bar.js";

const PERIOD_MS = 1000;
/** Until the user takes over, the view is fitted again whenever it holds less than this share of the nodes. */
const LEAST_IN_VIEW = 0.95;
/** If as many are in view and none has a trail, the server has left the trails out. */
const MANY_NODES = 1000;

/** @type {Layer[]} */
const LAYERS = ["nodes", "names", "trails", "clusters", "results", "fences", "tables", "slices"];
/** @type {Layer[]} */
const FLOOR_LAYERS = ["nodes", "names", "trails", "results"];

export class LiveMap {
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
  #lacksPlan = true;

  /** @param {Session} session */
  constructor({ tiles, attribution, has_backdrop, has_floor_plan }) {
    const isIndoors = has_floor_plan && !new URLSearchParams(location.search).has("outdoors");
    this.map = new MapView(element("map", HTMLElement), isIndoors ? FLOOR_LAYERS : LAYERS);
    this.map.camera.isIndoors = isIndoors;
    this.#lacksBackdrop = has_backdrop && !isIndoors;
    if (tiles && !isIndoors) this.map.ground.tiles = new Tiles(tiles, () => this.map.redraw());
    patch(element("attribution", HTMLElement), !isIndoors && attribution);
    const [href, other] = isIndoors ? ["?outdoors", "Show the world"] : ["?", "Show the floor plan"];
    if (has_floor_plan) this.map.legend.element.append(h("a", { href }, other));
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
    if (this.#lacksPlan && camera.isIndoors) await this.#loadPlan();
    const { width, height, scale, isIndoors } = camera;
    const [trails, slices] = [legend.shows("trails"), legend.shows("slices")];
    const { at } = this.time;
    const view = { box: camera.box().join(","), width, height, trails, floor: isIndoors };
    /** @type {Scene} */
    const scene = await get("page/map", at === null ? { ...view, slices } : { ...view, at });
    this.time.reach(scene.present);
    this.map.show(scene, { glide: this.time.plays() || (at === null && this.#wasLive), scale });
    this.#wasLive = at === null;
    if (!isIndoors || this.map.ground.plan.length === 0) this.#keepInView(scene);
    this.#describe(scene);
    if (this.#lacksBackdrop) await this.#loadBackdrop();
    if (this.#lacksPlan) await this.#loadPlan();
  }

  /** @param {Scene} scene */
  #keepInView(scene) {
    this.map.extent = scene.extent;
    const hasStrayed = !this.#isUsers && scene.in_view < LEAST_IN_VIEW * scene.total;
    if (scene.extent && String(scene.extent) !== this.#fitted && (hasStrayed || !this.#fitted) && !this.map.tool) {
      this.#fitted = String(scene.extent);
      this.map.fit(scene.extent);
    }
  }

  /** The floor plan, or outdoors the places in the tables. */
  async #loadPlan() {
    const { camera, ground, legend } = this.map;
    ground.plan = shapesOf(await get(camera.isIndoors ? "page/floor" : "page/tables"), camera.isIndoors);
    this.#lacksPlan = false;
    legend.note("tables", count(ground.plan.length));
    this.map.redraw();
    if (!camera.isIndoors) return;
    this.map.extent = extent(cornersOf(ground.plan));
    this.map.fit(this.map.extent);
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
    // The inputs on a floor need have no places, and still make results that do.
    const isEmpty = total === 0 && !this.map.camera.isIndoors;
    if (!this.#wasLive && at !== null) {
      patch(element("clock", HTMLElement), h("span", { class: "tag warn" }, `Map of ${dateTime(at)} UTC`));
      const lack = missing.length > 0 && nothing("A part of history is missing", missing.join(" "));
      return patch(this.#notice, lack || (isEmpty && nothing("No node reported at this time")));
    }
    const time = at !== null && h("time", { title: `Event time has reached ${dateTime(at)}` }, `${clock(at)} UTC`);
    patch(element("clock", HTMLElement), time);
    const advice = ["Nodes appear here as they report. To simulate some, run ", h("code", {}, "throng sim attractor")];
    patch(this.#notice, isEmpty && nothing("No mobile nodes yet", ...advice));
  }
}
