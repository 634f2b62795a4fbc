// The map's legend, whose entries also switch their layers on and off.

import { h, patch } from "./dom.js";
import { HUES } from "./pen.js";

/** @typedef {keyof typeof LAYERS} Layer */

const LAYERS = {
  nodes: "Nodes",
  names: "Names",
  trails: "Trails",
  clusters: "Clusters",
  results: "Other results",
  fences: "Fences",
  tables: "Tables",
  slices: "Slices",
};

export class Legend {
  /** @type {Map<Layer, {box: HTMLInputElement, note: HTMLElement}>} */
  #entries = new Map();
  #owners = h("ul", { class: "owners", "aria-label": "Owners of slices" });

  /**
   * @param {Layer[]} layers
   * @param {() => void} change
   */
  constructor(layers, change) {
    const rows = layers.map((layer) => {
      const box = h("input", { type: "checkbox", name: layer, checked: true, change });
      const note = h("span", { class: "note", "data-layer": layer });
      this.#entries.set(layer, { box, note });
      return h("label", {}, box, h("span", { class: `swatch ${layer}` }), LAYERS[layer], note);
    });
    const open = matchMedia("(min-width: 760px)").matches;
    this.element = h("details", { class: "legend float", open }, h("summary", {}, "Layers"), ...rows, this.#owners);
  }

  /** @param {Layer} layer */
  shows(layer) {
    return this.#entries.get(layer)?.box.checked ?? false;
  }

  /**
   * @param {Layer} layer
   * @param {string} text
   */
  note(layer, text) {
    const entry = this.#entries.get(layer);
    if (entry) patch(entry.note, text);
  }

  /**
   * @param {string[]} owners In the order of their hues.
   * @param {string[]} inView
   */
  showOwners(owners, inView) {
    patch(this.#owners, ...inView.map((owner) => h("li", { class: `hue-${owners.indexOf(owner) % HUES}` }, owner)));
  }
}
