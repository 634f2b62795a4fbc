// Raster tiles from a URL template.

/** @import { Pen } from "./pen.js" */
import { clamp } from "./camera.js";

const TILE_PIXELS = 256;
/** The closest level that common tile servers have. Closer views enlarge it. */
const MAX_LEVEL = 19;
/** Several screenfuls, in about 130 MB once decoded. */
const MAX_CACHED = 512;

export class Tiles {
  /** @type {Map<string, HTMLImageElement>} The least recently drawn comes first. */
  #images = new Map();
  #template;
  #loaded;

  /**
   * @param {string} template With {z}, {x} and {y}.
   * @param {() => void} loaded
   */
  constructor(template, loaded) {
    this.#template = template;
    this.#loaded = loaded;
  }

  /** @param {Pen} pen */
  draw({ context, camera }) {
    const level = clamp(Math.round(Math.log2(camera.scale / TILE_PIXELS)), 0, MAX_LEVEL);
    const across = 2 ** level;
    const size = camera.scale / across;
    const [left, top] = camera.world([0, 0]).map((part) => part * across);
    // Faded, so that the nodes stand out.
    context.globalAlpha = 0.45;
    for (let row = Math.max(0, Math.floor(top)); (row - top) * size < camera.height && row < across; row++) {
      for (let column = Math.floor(left); (column - left) * size < camera.width; column++) {
        const found = this.#nearest(level, (column + across) % across, row);
        if (!found) continue;
        const [x, y] = [Math.round((column - left) * size), Math.round((row - top) * size)];
        const [right, bottom] = [Math.round((column + 1 - left) * size), Math.round((row + 1 - top) * size)];
        context.drawImage(found.image, found.x, found.y, found.side, found.side, x, y, right - x, bottom - y);
      }
    }
    context.globalAlpha = 1;
  }

  /**
   * The tile, or while that loads, its part of a coarser one.
   * @param {number} level
   * @param {number} column
   * @param {number} row
   */
  #nearest(level, column, row) {
    this.#request(this.#url(level, column, row));
    for (let up = 0; up <= Math.min(level, 5); up++) {
      const image = this.#images.get(this.#url(level - up, column >> up, row >> up));
      if (!image?.complete || image.naturalWidth === 0) continue;
      const side = image.naturalWidth / 2 ** up;
      return { image, side, x: (column % 2 ** up) * side, y: (row % 2 ** up) * side };
    }
    return null;
  }

  /** @param {string} url */
  #request(url) {
    // Public tile servers refuse requests that do not say which site asks.
    const image = this.#images.get(url) ?? Object.assign(new Image(), { referrerPolicy: "origin", src: url });
    image.onload = this.#loaded;
    this.#images.delete(url);
    this.#images.set(url, image);
    const [oldest] = this.#images.keys();
    if (this.#images.size > MAX_CACHED) this.#images.delete(oldest);
  }

  /**
   * @param {number} level
   * @param {number} column
   * @param {number} row
   */
  #url(level, column, row) {
    return this.#template.replace("{z}", `${level}`).replace("{x}", `${column}`).replace("{y}", `${row}`);
  }
}
