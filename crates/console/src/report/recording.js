// What a report holds, and what of it is on the map at a given time.

/** @import { LatLon, Mark, MobileNode, Result } from "../../page/types.js" */
import { clamp, extent, shortest } from "../../page/camera.js";
import { marksOf, placeOf } from "../../page/places.js";

/**
 * @typedef {{title: string, notes: string[], reports: number, events: number, tracks: [string, number[]][],
 *   results: [Result, number | null][]}} Data
 * @typedef {{id: string, times: number[], places: LatLon[]}} Track
 */

/** In milliseconds: the least time for which a silent node, or a result at one place, stays on the map. */
const LEAST_PATIENCE = 60_000;
/** In fixes: of one trail, and of all together. */
const MAX_TRAIL = 12;
const MAX_TRAILS = 16_000;
/** More would hide the nodes. The newest are shown. */
const MAX_MARKS = 2000;

export class Recording {
  /** @type {Map<string, {at: number, until: number, marks: Mark[]}[]>} Streams whose events list places. */
  #lists = new Map();
  /** @type {Mark[]} Of the other results. */
  #marks = [];

  /** @param {Data} data */
  constructor({ tracks, results }) {
    this.tracks = new Map(tracks.map(([id, steps]) => [id, decode(id, steps)]));
    this.results = results.map(([result]) => result);
    const all = [...this.tracks.values()];
    this.fixTimes = Float64Array.from(all.flatMap(({ times }) => times)).sort();
    const gaps = Float64Array.from(all.flatMap(({ times }) => times.slice(1).map((time, n) => time - times[n]))).sort();
    this.patience = Math.max(LEAST_PATIENCE, 4 * (gaps[gaps.length >> 1] ?? 0));
    const listing = new Set(this.results.filter(listsPlaces).map(({ type }) => type));
    for (const type of listing) this.#lists.set(type, []);
    for (const [result, ends] of results) {
      const marks = marksOf(result);
      const list = this.#lists.get(result.type);
      if (list) list.push({ at: result.at, until: ends ?? Number.POSITIVE_INFINITY, marks });
      else this.#marks.push(...marks);
    }
  }

  /** Round all but the strays, of which real files have some on other continents. */
  extent() {
    const places = [...this.tracks.values()].flatMap(({ places }) => places);
    if (places.length === 0) return extent(this.results.flatMap(placesIn));
    const [, lon] = places[places.length >> 1];
    const isUsualLat = usual(places.map((place) => place[0]));
    const isUsualLon = usual(places.map((place) => eastOf(lon, place[1])));
    return extent(places.filter((place) => isUsualLat(place[0]) && isUsualLon(eastOf(lon, place[1]))));
  }

  /** @param {number} time */
  scene(time) {
    const steps = clamp(Math.floor(MAX_TRAILS / this.tracks.size), 1, MAX_TRAIL);
    const nodes = [...this.tracks.values()].flatMap((track) => this.node(track, time, steps) ?? []);
    const listed = [...this.#lists.values()].flatMap((lists) => {
      const latest = lists[countUpTo(lists.length, (n) => lists[n].at, time) - 1];
      return latest && time < latest.until ? latest.marks : [];
    });
    const [first, end] = [time - this.patience, time].map((limit) =>
      countUpTo(this.#marks.length, (n) => this.#marks[n].at, limit),
    );
    return { nodes, marks: [...listed, ...this.#marks.slice(Math.max(first, end - MAX_MARKS), end)] };
  }

  /**
   * Between two fixes it is on the line that joins them. Null if it is silent then.
   * @param {Track} track
   * @param {number} time
   * @param {number} steps Of its trail.
   * @returns {MobileNode | null}
   */
  node({ id, times, places }, time, steps) {
    const last = countUpTo(times.length, (n) => times[n], time) - 1;
    if (last < 0 || time - times[last] > this.patience) return null;
    const gap = times[last + 1] - times[last];
    const [from, to] = [places[last], gap <= this.patience ? places[last + 1] : places[last]];
    const share = to === from ? 0 : (time - times[last]) / gap;
    let first = last;
    while (first > 0 && last - first + 1 < steps && times[first] - times[first - 1] <= this.patience) first -= 1;
    const [lat, lon] = [from[0] + (to[0] - from[0]) * share, from[1] + eastOf(from[1], to[1]) * share];
    return { id, lat, lon, trail: places.slice(first, last + 1) };
  }
}

/**
 * How many of some sorted values are at most `limit`.
 * @param {number} length
 * @param {(place: number) => number} valueAt
 * @param {number} limit
 */
export function countUpTo(length, valueAt, limit) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (valueAt(middle) <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @param {string} id
 * @param {number[]} steps
 * @returns {Track}
 */
function decode(id, steps) {
  /** @type {Track} */
  const track = { id, times: [], places: [] };
  let [time, lat, lon] = [0, 0, 0];
  for (let n = 0; n < steps.length; n += 3) {
    [time, lat, lon] = [time + steps[n], lat + steps[n + 1], lon + steps[n + 2]];
    track.times.push(time);
    track.places.push([lat / 1e6, lon / 1e6]);
  }
  return track;
}

/** @param {Result} result */
export function placesIn(result) {
  return marksOf(result)
    .map(({ fields }) => placeOf(fields))
    .filter((place) => place !== null);
}

/** @param {Result} result */
function listsPlaces(result) {
  const lists = Object.values(result.event).filter(Array.isArray);
  return !("lat" in result.event) && placesIn({ ...result, event: { lists } }).length > 0;
}

/**
 * In degrees, by the shorter way.
 * @param {number} from
 * @param {number} to
 */
function eastOf(from, to) {
  return shortest((to - from) / 360) * 360;
}

/**
 * Gives a test for being no further from the bulk of the values than half of its own width.
 * @param {number[]} values
 */
function usual(values) {
  const sorted = Float64Array.from(values).sort();
  const strays = Math.floor(sorted.length / 100);
  const [low, high] = [sorted[strays], sorted[sorted.length - 1 - strays]];
  return (/** @type {number} */ value) => value >= low - (high - low) / 2 && value <= high + (high - low) / 2;
}
