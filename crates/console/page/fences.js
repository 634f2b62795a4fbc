// Lists the fences, and lets the user draw, name and delete them.

/** @import { MapView } from "./map.js" */
/** @import { GeoJson } from "./types.js" */
import { get, send } from "./api.js";
import { extent, unproject } from "./camera.js";
import { ask, field } from "./dialog.js";
import { action, element, h, iconButton, nothing, onAction, patch } from "./dom.js";
import { count, reason } from "./format.js";
import { Poller } from "./poller.js";
import { shapesOf } from "./shapes.js";
import { Sketch } from "./sketch.js";

/** Fences seldom change but from this page, and they can be large. */
const PERIOD_MS = 30_000;
/** The map shows them all, but a longer list would slow the page. */
const MAX_LISTED = 500;

export class Fences {
  #list = element("fence-list", HTMLElement);
  #poller = new Poller(
    PERIOD_MS,
    () => this.#refresh(),
    (error) => patch(this.#list, nothing("Fences cannot be read", reason(error))),
  );
  /** @type {Map<string, GeoJson | null>} */
  #shapes = new Map();
  /** @type {Sketch | null} */
  #sketch = null;
  #map;
  #mayChange;

  /**
   * @param {MapView} map
   * @param {boolean} mayChange
   * @param {(audience: "area", name: string) => void} compose
   */
  constructor(map, mayChange, compose) {
    this.#map = map;
    this.#mayChange = mayChange;
    const draw = element("fence-draw", HTMLButtonElement);
    draw.disabled = !mayChange;
    draw.addEventListener("click", () => this.#use(new Sketch(map, (shape) => this.#name(shape))));
    element("sketch-finish", HTMLElement).addEventListener("click", () => this.#sketch?.finish());
    element("sketch-cancel", HTMLElement).addEventListener("click", () => this.#use(null));
    map.surface.addEventListener("keydown", (event) => this.#press(event));
    onAction(this.#list, "show", (name) => this.#show(name));
    onAction(this.#list, "message", (name) => compose("area", name));
    onAction(this.#list, "delete", (name) => this.#delete(name));
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    this.#poller.turn(isOn);
  }

  /** @param {string} name */
  shape(name) {
    return this.#shapes.get(name) ?? null;
  }

  async #refresh() {
    /** @type {GeoJson} */
    const collection = await get("api/v1/fences");
    const features = collection.features ?? [];
    this.#shapes = new Map(
      features.flatMap(({ properties, geometry }) =>
        typeof properties?.name === "string" ? [[properties.name, geometry ?? null]] : [],
      ),
    );
    this.#map.ground.fences = shapesOf(collection);
    this.#map.legend.note("fences", count(features.length));
    this.#map.redraw();
    const disabled = !this.#mayChange;
    const rows = [...this.#shapes.keys()]
      .slice(0, MAX_LISTED)
      .map((name) =>
        h(
          "div",
          { class: "fence" },
          h("button", { class: "row", ...action("show", name) }, h("span", { class: "name" }, name)),
          iconButton("message", `Message the nodes in ${name}`, { ...action("message", name), disabled }),
          iconButton("trash", `Delete ${name}`, { ...action("delete", name), disabled }),
        ),
      );
    const unlisted = features.length - rows.length;
    patch(
      this.#list,
      ...rows,
      unlisted > 0 && h("p", { class: "tally" }, `The map has ${count(unlisted)} more`),
      features.length === 0 && nothing("No fences yet", "Rules can join them as the table ", h("code", {}, "fences")),
    );
  }

  /** @param {Sketch | null} sketch */
  #use(sketch) {
    this.#sketch = sketch;
    this.#map.tool = sketch;
    this.#map.surface.classList.toggle("drawing", sketch !== null);
    element("sketch-bar", HTMLElement).hidden = sketch === null;
    this.#map.surface.focus();
    this.#map.redraw();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { width, height } = this.#map.camera;
    if (!this.#sketch) return;
    if (event.key === " ") this.#sketch.click([width / 2, height / 2]);
    else if (event.key === "Backspace") this.#sketch.undo();
    else if (event.key === "Enter") this.#sketch.finish();
    else if (event.key === "Escape") this.#use(null);
    else return;
    event.preventDefault();
  }

  /** @param {GeoJson} shape */
  async #name(shape) {
    const input = h("input", { name: "fence", required: true, autocomplete: "off" });
    const act = async () => {
      const name = input.value.trim();
      // A browser would take a name of dots for a folder in the URL.
      if (/^\.*$/.test(name)) throw new Error("A name needs more than spaces and dots.");
      if (this.#shapes.has(name)) throw new Error("There is a fence of that name already.");
      await send("PUT", pathOf(name), shape);
    };
    if (!(await ask({ title: "Name the fence", content: [field("Name", input)], verb: "Save", act }))) return;
    this.#use(null);
    this.#poller.hurry();
  }

  /** @param {string} name */
  async #delete(name) {
    const content = [h("p", {}, `Rules will no longer see “${name}”.`)];
    await ask({ title: "Delete this fence?", content, verb: "Delete", act: () => send("DELETE", pathOf(name)) });
    this.#poller.hurry();
  }

  /** @param {string} name */
  #show(name) {
    this.#map.fit(extent(shapesOf(this.shape(name)).flatMap(({ paths }) => paths.flat().map(unproject))));
  }
}

/** @param {string} name */
function pathOf(name) {
  return `api/v1/fences/${encodeURIComponent(name)}`;
}
