// Web Mercator. A point of the world has x and y from 0 to 1, from the north-west; x repeats round the globe.

/** @import { Box, LatLon } from "./types.js" */
import { DEGREES_IN_METRE } from "./floor.js";

/** @typedef {[x: number, y: number]} Point */

const EQUATOR_METRES = 40_030_229;
/** Where the square world ends. */
const MAX_LATITUDE = 85.051129;
/** The world's width in pixels at the closest view: 4 cm to a pixel, which is finer than any fix. */
const MAX_SCALE = 2 ** 30;
/** A fit to one point still shows its surroundings. */
const MAX_FIT_SCALE = 2 ** 25;

/** What part of the world a canvas shows. It is never wider than the world, so each point is on it at most once. */
export class Camera {
  x = 0.5;
  y = 0.45;
  /** The world's width in pixels. */
  scale = 1;
  width = 1;
  height = 1;
  /** Whether its world is a floor plan. */
  isIndoors = false;

  /**
   * @param {number} width
   * @param {number} height
   */
  resize(width, height) {
    this.width = width;
    this.height = height;
    this.#confine();
  }

  /** @param {number} x */
  screenX(x) {
    return this.width / 2 + shortest(x - this.x) * this.scale;
  }

  /** @param {number} y */
  screenY(y) {
    return this.height / 2 + (y - this.y) * this.scale;
  }

  /**
   * @param {number} lat
   * @param {number} lon
   * @returns {Point}
   */
  pixel(lat, lon) {
    return this.screen(project(lat, lon));
  }

  /**
   * @param {Point} point
   * @returns {Point}
   */
  screen([x, y]) {
    return [this.screenX(x), this.screenY(y)];
  }

  /**
   * The point of the world under a pixel. Its x may lie outside 0 to 1.
   * @param {Point} pixel
   * @returns {Point}
   */
  world([x, y]) {
    return [this.x + (x - this.width / 2) / this.scale, this.y + (y - this.height / 2) / this.scale];
  }

  /** @param {Point} point */
  centre([x, y]) {
    this.x = x;
    this.y = y;
    this.#confine();
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.centre([this.x + right / this.scale, this.y + down / this.scale]);
  }

  /**
   * @param {number} factor
   * @param {Point} pixel The one that stays in place.
   */
  zoom(factor, pixel = [this.width / 2, this.height / 2]) {
    const [x, y] = this.world(pixel);
    this.scale *= factor;
    this.#confine();
    this.centre([x - (pixel[0] - this.width / 2) / this.scale, y - (pixel[1] - this.height / 2) / this.scale]);
  }

  /**
   * @param {Box} box
   * @param {number} margin The pixels to keep free on the left.
   */
  fit([west, south, east, north], margin = 0) {
    const [left, top] = project(north, west);
    const [right, bottom] = project(south, west > east ? east + 360 : east);
    const tight = Math.min((this.width - margin) / (right - left), this.height / (bottom - top));
    this.scale = Math.min(0.88 * tight, MAX_FIT_SCALE);
    this.centre([(left + right - margin / this.scale) / 2, (top + bottom) / 2]);
  }

  /** @returns {Box} */
  box() {
    const [north, west] = unproject(this.world([0, 0]));
    const [south, east] = unproject(this.world([this.width, this.height]));
    return this.width / this.scale > 0.999 ? [-180, south, 180, north] : [west, south, east, north];
  }

  metresPerPixel() {
    return (this.isIndoors ? 360 / DEGREES_IN_METRE : metresPerWorld(this.y)) / this.scale;
  }

  #confine() {
    this.scale = clamp(this.scale, Math.max(this.width, this.height), MAX_SCALE);
    const margin = this.height / 2 / this.scale;
    this.x -= Math.floor(this.x);
    this.y = clamp(this.y, margin, 1 - margin);
  }
}

/**
 * @param {number} lat
 * @param {number} lon
 * @returns {Point}
 */
export function project(lat, lon) {
  const angle = (clamp(lat, -MAX_LATITUDE, MAX_LATITUDE) * Math.PI) / 180;
  return [lon / 360 + 0.5, 0.5 - Math.asinh(Math.tan(angle)) / (2 * Math.PI)];
}

/**
 * @param {Point} point
 * @returns {LatLon}
 */
export function unproject([x, y]) {
  return [(Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) * 180) / Math.PI, shortest(x - 0.5) * 360];
}

/**
 * A difference in x, by the shorter way round the globe.
 * @param {number} difference
 */
export function shortest(difference) {
  return difference - Math.round(difference);
}

/** @param {number} y */
export function metresPerWorld(y) {
  return EQUATOR_METRES / Math.cosh((0.5 - y) * 2 * Math.PI);
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/**
 * The narrowest box round the places, which may cross the antimeridian.
 * @param {LatLon[]} places
 * @returns {Box | null}
 */
export function extent(places) {
  if (places.length === 0) return null;
  const lats = Float64Array.from(places, ([lat]) => lat).sort();
  const lons = Float64Array.from(places, ([, lon]) => lon).sort();
  const last = places.length - 1;
  let [west, east, widestGap] = [lons[0], lons[last], lons[0] + 360 - lons[last]];
  for (let n = 0; n < last; n++) {
    if (lons[n + 1] - lons[n] > widestGap) [west, east, widestGap] = [lons[n + 1], lons[n], lons[n + 1] - lons[n]];
  }
  return [west, lats[0], east, lats[last]];
}
