// The map of the console and of reports: it shows what it is given, and knows nothing of where that comes from.

/** @import { Point } from "./camera.js" */
/** @import { Layer } from "./legend.js" */
/** @import { Pen } from "./pen.js" */
/** @import { Atlas, Clues, Placed } from "./places.js" */
/** @import { Shape } from "./shapes.js" */
/** @import { Box, Density, LatLon, Mark, MobileNode, Slice } from "./types.js" */
import { drawDensity, drawSlices, ownersOf } from "./areas.js";
import { Camera, extent, unproject } from "./camera.js";
import { Crowd } from "./crowd.js";
import { h, iconButton, patch } from "./dom.js";
import { clock, count, summary } from "./format.js";
import { steer } from "./gestures.js";
import { drawGraticule, scaleBar } from "./graticule.js";
import { Legend } from "./legend.js";
import { drawMarks, findMark, isCluster } from "./marks.js";
import { drawBox, drawTrack } from "./overlay.js";
import { readPalette } from "./pen.js";
import { cluesOf, latest, place } from "./places.js";
import { cornersOf, drawBackdrop, drawFences, drawPlan } from "./shapes.js";

/**
 * Takes the clicks while the user draws.
 * @typedef {{click(pixel: Point): void, hover(pixel: Point | null): void, finish(): void, draw(pen: Pen): void}} Tool
 */

/** Where frames take longer, gliding gets only a third of the time, and the rest is left for the user's input. */
const SLOW_FRAME_MS = 25;
const MAX_FRAME_COST_MS = 300;
const INSTRUCTIONS = "Map. Arrow keys pan, plus and minus zoom, and 0 shows everything.";

/** It sends the events `view` when the view or its layers change, and `pick` when a click has set `chosen`. */
export class MapView extends EventTarget {
  camera = new Camera();
  /** @type {Box | null} What "show everything" shows. */
  extent = null;
  /** @type {string | null} The id of the node that stands out. */
  chosen = null;
  follows = false;
  /** @type {Tool | null} */
  tool = null;
  /** @type {{tiles: {draw(pen: Pen): void} | null, backdrop: Shape[], plan: Shape[], fences: Shape[]}} */
  ground = { tiles: null, backdrop: [], plan: [], fences: [] };
  /** @type {{track: LatLon[], box: Box | null, marks: Mark[] | null}} Its marks take the place of the scene's. */
  overlay = { track: [], box: null, marks: null };
  /** Nodes move on the upper canvas, so the lower is drawn only when the view or its data changes. */
  surface = h("canvas", { tabindex: 0, role: "application", "aria-label": INSTRUCTIONS });
  #lower = h("canvas", { "aria-hidden": "true" });
  #scale = h("div", { class: "scale" });
  #tip = h("div", { class: "tip float", hidden: true });
  #palette = readPalette();
  #crowd = new Crowd();
  /** @type {{marks: Mark[], slices: Slice[], owners: string[], density: Density | null, scale: number}} */
  #scene = { marks: [], slices: [], owners: [], density: null, scale: 1 };
  /** @type {Clues[]} Of the marks that are shown. */
  #clues = [];
  /** @type {Map<string, Shape>} */
  #shapes = new Map();
  #frame = { isAsked: false, isStale: true, at: 0, cost: 0 };

  /**
   * @param {HTMLElement} parent
   * @param {Layer[]} layers
   */
  constructor(parent, layers) {
    super();
    this.legend = new Legend(layers, () => this.moved());
    const buttons = h(
      "div",
      { class: "zoom float" },
      iconButton("plus", "Zoom in", { click: () => this.#zoom(2) }),
      iconButton("minus", "Zoom out", { click: () => this.#zoom(0.5) }),
      iconButton("fit", "Show everything", { click: () => this.fit(this.extent) }),
    );
    parent.prepend(this.#lower, this.surface, this.legend.element, buttons, this.#scale, this.#tip);
    steer(this.surface, this.camera, {
      moved: (isPan) => {
        this.follows &&= !isPan;
        this.moved();
      },
      clicked: (pixel) => (this.tool ? this.tool.click(pixel) : this.#pick(pixel)),
      doubleClicked: (pixel) => (this.tool ? this.tool.finish() : this.#zoom(2, pixel)),
      hovered: (pixel) => (this.tool ? this.tool.hover(pixel) : this.#explain(pixel)),
    });
    this.surface.addEventListener("keydown", ({ key }) => key === "0" && this.fit(this.extent));
    new ResizeObserver(() => this.measure()).observe(parent);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.#palette = readPalette();
      this.redraw();
    });
    this.measure();
  }

  /**
   * @param {{nodes: MobileNode[], marks: Mark[], slices?: Slice[] | null, density?: Density | null}} scene
   * @param {{glide?: boolean, scale?: number}} how `scale` is the camera's when the scene was asked for.
   */
  show({ nodes, marks, slices, density = null }, { glide = false, scale = this.camera.scale } = {}) {
    const glides = glide && !matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.#crowd.update(nodes, glides ? performance.now() : null);
    // An owner keeps its hue when others leave the view.
    const inView = ownersOf(slices ?? []);
    const owners = [...new Set([...this.#scene.owners, ...inView])];
    this.#scene = { marks: latest(marks), slices: slices ?? [], owners, density, scale };
    this.legend.showOwners(owners, inView);
    this.redraw();
  }

  /** @param {string} id */
  has(id) {
    return this.#crowd.place(id, 0) !== null;
  }

  /**
   * The box round some marks. Null if none has a place.
   * @param {Mark[]} marks
   */
  boxOf(marks) {
    const atlas = this.#atlas(performance.now());
    const placed = marks.flatMap((mark) => place(cluesOf(mark, this.camera.isIndoors), atlas));
    return extent(placed.flatMap(({ point, shapes }) => [unproject(point), ...cornersOf(shapes)]));
  }

  /** @param {Box | null} box */
  fit(box) {
    if (!box) return;
    this.follows = false;
    this.camera.fit(box);
    const { open, offsetLeft, offsetWidth } = this.legend.element;
    const covered = offsetLeft + offsetWidth;
    const isCovered = open && 3 * covered < this.camera.width && this.camera.pixel(box[3], box[0])[0] < covered;
    if (isCovered) this.camera.fit(box, covered);
    this.moved();
  }

  /** Takes the size that the page gives it, unless it is hidden. */
  measure() {
    const { clientWidth, clientHeight } = this.surface;
    if (clientWidth === 0 || clientHeight === 0) return;
    this.camera.resize(clientWidth, clientHeight);
    this.moved();
  }

  moved() {
    this.#tip.hidden = true;
    this.redraw();
    this.dispatchEvent(new Event("view"));
  }

  redraw() {
    this.#frame.isStale = true;
    this.#ask();
  }

  #ask() {
    if (!this.#frame.isAsked) requestAnimationFrame(() => this.#draw(performance.now()));
    this.#frame.isAsked = true;
  }

  /** @param {number} now */
  #draw(now) {
    const frame = this.#frame;
    frame.isAsked = false;
    // The browser paints after this returns, so a frame's cost shows only in when the next one may begin.
    frame.cost ||= Math.min(now - frame.at, MAX_FRAME_COST_MS);
    const pause = Math.max(this.#crowd.frameTime(this.camera), frame.cost > SLOW_FRAME_MS ? 3 * frame.cost : 0);
    if (!frame.isStale && now - frame.at < pause) return this.#ask();
    const followed = this.follows && this.chosen !== null && this.#crowd.place(this.chosen, now);
    if (followed) this.camera.centre(followed);
    if (frame.isStale) this.#study();
    if (frame.isStale || followed) this.#drawLower(this.#pen(this.#lower));
    const pen = this.#pen(this.surface);
    if (this.legend.shows("trails")) this.#crowd.drawTrails(pen, now);
    if (this.legend.shows("nodes")) this.#crowd.drawDots(pen, now);
    drawMarks(pen, this.#placed(now));
    if (this.legend.shows("nodes") && this.legend.shows("names")) this.#crowd.drawNames(pen, now);
    if (this.chosen !== null) this.#crowd.drawChosen(pen, this.chosen, now);
    this.tool?.draw(pen);
    Object.assign(frame, { isStale: false, at: now, cost: 0 });
    if (this.#crowd.isMoving(now)) this.#ask();
  }

  /** @param {Pen} pen */
  #drawLower(pen) {
    const { slices, owners, density, scale } = this.#scene;
    this.ground.tiles?.draw(pen);
    drawBackdrop(pen, this.ground.backdrop);
    if (this.legend.shows("slices")) drawSlices(pen, slices, owners);
    drawGraticule(pen);
    if (this.camera.isIndoors || this.legend.shows("tables")) drawPlan(pen, this.ground.plan);
    if (density && this.legend.shows("nodes")) drawDensity(pen, density, scale);
    if (this.legend.shows("fences")) drawFences(pen, this.ground.fences);
    if (this.overlay.box) drawBox(pen, this.overlay.box);
    drawTrack(pen, this.overlay.track);
    const bar = scaleBar(this.camera);
    patch(this.#scale, bar.text);
    this.#scale.style.width = `${bar.pixels}px`;
  }

  /**
   * Clears the canvas.
   * @param {HTMLCanvasElement} canvas
   * @returns {Pen}
   */
  #pen(canvas) {
    const [width, height] = [this.camera.width, this.camera.height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.camera.width + 1, this.camera.height + 1);
    context.lineJoin = "bevel";
    return { context, camera: this.camera, palette: this.#palette, taken: [] };
  }

  /** Does for the marks what need not be done again while nodes glide. */
  #study() {
    const [marks, source] = this.overlay.marks ? [this.overlay.marks, " of the query"] : [this.#scene.marks, ""];
    this.#clues = marks.map((mark) => cluesOf(mark, this.camera.isIndoors));
    const named = marks.length > 0 ? [...this.ground.plan, ...this.ground.fences] : [];
    this.#shapes = new Map(named.filter(({ name }) => name).map((shape) => [shape.name, shape]));
    const placed = this.#placeAll(0);
    const clusters = placed.filter(({ mark }) => isCluster(mark)).length;
    this.legend.note("clusters", count(clusters) + source);
    this.legend.note("results", count(placed.length - clusters) + source);
  }

  /**
   * A query's results are of other times, when the nodes were elsewhere.
   * @param {number} now
   * @returns {Atlas}
   */
  #atlas(now) {
    const node = (/** @type {string} */ id) => (this.overlay.marks ? null : this.#crowd.place(id, now));
    return { node, shape: (name) => this.#shapes.get(name) };
  }

  /**
   * @param {number} now
   * @returns {Placed[]}
   */
  #placeAll(now) {
    const atlas = this.#atlas(now);
    return this.#clues.flatMap((clues) => place(clues, atlas));
  }

  /** @param {number} now */
  #placed(now) {
    return this.#placeAll(now).filter(({ mark }) => this.legend.shows(isCluster(mark) ? "clusters" : "results"));
  }

  /**
   * @param {number} factor
   * @param {Point} [pixel]
   */
  #zoom(factor, pixel) {
    this.camera.zoom(factor, pixel);
    this.moved();
  }

  /** @param {Point} pixel */
  #under(pixel) {
    const mark = findMark(this.camera, this.#placed(performance.now()), pixel);
    const node = this.legend.shows("nodes") ? this.#crowd.find(this.camera, pixel, performance.now()) : null;
    return { mark, id: node ?? (typeof mark?.fields.id === "string" ? mark.fields.id : null) };
  }

  /** @param {Point} pixel */
  #pick(pixel) {
    this.chosen = this.#under(pixel).id;
    this.follows = false;
    this.redraw();
    this.dispatchEvent(new Event("pick"));
  }

  /** @param {Point | null} pixel */
  #explain(pixel) {
    const { mark, id } = pixel ? this.#under(pixel) : { mark: undefined, id: null };
    this.#tip.hidden = !mark && id === null;
    if (!pixel || this.#tip.hidden) return;
    const result =
      mark &&
      h("p", {}, `${mark.type} at ${clock(mark.at)}`, h("br"), summary({ ...mark.fields, lat: null, lon: null }));
    patch(this.#tip, id !== null && h("strong", {}, id), result);
    this.#tip.style.left = `${Math.min(pixel[0] + 14, this.camera.width - this.#tip.offsetWidth - 8)}px`;
    this.#tip.style.top = `${Math.min(pixel[1] + 14, this.camera.height - this.#tip.offsetHeight - 8)}px`;
  }
}
