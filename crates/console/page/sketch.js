// The outline of a fence while the user draws it.

/** @import { Point } from "./camera.js" */
/** @import { MapView } from "./map.js" */
/** @import { Pen } from "./pen.js" */
/** @import { GeoJson } from "./types.js" */
import { shortest, unproject } from "./camera.js";
import { distance } from "./gestures.js";
import { circle, paint } from "./pen.js";

/** In pixels: a click this near to a corner means that corner. */
const REACH = 8;

export class Sketch {
  /** @type {Point[]} In the world. Each x is the nearest to the one before, so it may pass the antimeridian. */
  #corners = [];
  /** @type {Point | null} */
  #pointer = null;
  #map;
  #finished;

  /**
   * @param {MapView} map
   * @param {(shape: GeoJson) => void} finished
   */
  constructor(map, finished) {
    this.#map = map;
    this.#finished = finished;
  }

  /** @param {Point} pixel */
  click(pixel) {
    const pixels = this.#pixels();
    const near = pixels.findIndex((corner) => distance(corner, pixel) <= REACH);
    if (near === 0) this.finish();
    if (near >= 0) return;
    const [x, y] = this.#map.camera.world(pixel);
    const before = this.#corners.at(-1)?.[0] ?? x - Math.floor(x);
    this.#corners.push([before + shortest(x - before), y]);
    this.#map.redraw();
  }

  /** @param {Point | null} pixel */
  hover(pixel) {
    this.#pointer = pixel;
    this.#map.redraw();
  }

  undo() {
    this.#corners.pop();
    this.#map.redraw();
  }

  finish() {
    if (this.#corners.length < 3) return;
    /** @type {Point[]} */
    const ring = this.#corners.map(([x, y]) => [(x - 0.5) * 360, unproject([x, y])[0]]);
    // Edges are straight in longitude, so the antimeridian must cut the shape.
    const parts = [-360, 0, 360]
      .map((turn) => ring.map(([lon, lat]) => /** @type {Point} */ ([lon + turn, lat])))
      .map((turned) => cut(cut(turned, 180), -180))
      .filter((part) => part.length >= 3)
      .map((part) => [[...part, part[0]].map((corner) => corner.map((degrees) => Number(degrees.toFixed(7))))]);
    this.#finished(
      parts.length === 1 ? { type: "Polygon", coordinates: parts[0] } : { type: "MultiPolygon", coordinates: parts },
    );
  }

  /** @param {Pen} pen */
  draw({ context, camera, palette }) {
    const pixels = this.#pixels();
    context.beginPath();
    for (const [x, y] of this.#pointer ? [...pixels, this.#pointer] : pixels) context.lineTo(x, y);
    paint(context, palette.fence, { fill: 0.14, stroke: 1, width: 1.5 });
    context.beginPath();
    for (const [x, y] of pixels) circle(context, x, y, 4);
    paint(context, palette.fence, { fill: 1 });
    // Where the space bar puts a corner.
    context.beginPath();
    context.rect(camera.width / 2 - 8, camera.height / 2, 16, 0);
    context.rect(camera.width / 2, camera.height / 2 - 8, 0, 16);
    paint(context, palette.text, { stroke: 0.7 });
  }

  /** @returns {Point[]} */
  #pixels() {
    const { camera } = this.#map;
    return this.#corners.map(([x, y], _, [[first]]) => [
      camera.screenX(first) + (x - first) * camera.scale,
      camera.screenY(y),
    ]);
  }
}

/**
 * The part of a ring of longitudes and latitudes that is on Greenwich's side of a meridian.
 * @param {Point[]} ring
 * @param {number} meridian
 * @returns {Point[]}
 */
function cut(ring, meridian) {
  const isKept = (/** @type {Point} */ [lon]) => lon / meridian <= 1;
  return ring.flatMap((from, place) => {
    const to = ring[(place + 1) % ring.length];
    /** @type {Point} */
    const crossing = [meridian, from[1] + ((to[1] - from[1]) * (meridian - from[0])) / (to[0] - from[0])];
    return [...(isKept(from) ? [from] : []), ...(isKept(from) === isKept(to) ? [] : [crossing])];
  });
}
