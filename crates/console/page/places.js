// Where a result belongs on the map. Only its fields tell, so this serves any rules.

/** @import { Point } from "./camera.js" */
/** @import { Shape } from "./shapes.js" */
/** @import { Fields, LatLon, Mark, Result } from "./types.js" */
import { project, shortest } from "./camera.js";
import { onFloor } from "./floor.js";
import { isFields, isShape } from "./format.js";
import { shapesOf } from "./shapes.js";

/**
 * What a mark says: its own place, its shapes, and all its text, any of which may name a node or a fence.
 * @typedef {{mark: Mark, own: Point | null, shapes: Shape[], names: string[]}} Clues
 * @typedef {{node(id: string): Point | null, shape(name: string): Shape | undefined}} Atlas
 * @typedef {{mark: Mark, point: Point, shapes: Shape[], nodes: Point[]}} Placed
 */

/**
 * The events in a result that have a position, or else the result itself.
 * @param {Result} result
 * @returns {Mark[]}
 */
export function marksOf({ type, at, event }) {
  /**
   * @param {unknown} value
   * @returns {Fields[]}
   */
  const within = (value) => {
    if (Array.isArray(value)) return value.flatMap(within);
    if (!isFields(value) || isShape(value)) return [];
    return (placeOf(value) ?? placeOf(value, true)) ? [value] : Object.values(value).flatMap(within);
  };
  const placed = within(event);
  return (placed.length > 0 ? placed : [event]).map((fields) => ({ type, at, fields }));
}

/**
 * @param {Fields} fields
 * @returns {LatLon | null}
 */
export function placeOf({ lat, lon, x, y, loc }, isIndoors = false) {
  if (!isIndoors) return typeof lat === "number" && typeof lon === "number" ? [lat, lon] : null;
  const [east, north] = Array.isArray(loc) ? loc : [x, y];
  return typeof east === "number" && typeof north === "number" ? onFloor(east, north) : null;
}

/**
 * Leaves out each mark whose subject has a later one of its type. A subject is an `id`, or else each member of a list,
 * or else all the text together.
 * @param {Mark[]} marks
 */
export function latest(marks) {
  /** @type {Map<string, number>} */
  const times = new Map();
  const subjects = marks.map(({ type, at, fields }) => {
    const values = Object.values(fields);
    const [members, texts] = [values.filter(Array.isArray).flat().filter(isText), values.filter(isText)];
    const own =
      (fields.id ?? null) !== null ? [fields.id] : members.length > 0 ? members : texts.length > 0 ? [texts] : [];
    const keys = own.map((subject) => `${type} ${subject}`);
    for (const key of keys) times.set(key, Math.max(at, times.get(key) ?? at));
    return keys;
  });
  return marks.filter(({ at }, n) => subjects[n].every((key) => times.get(key) === at));
}

/**
 * @param {Mark} mark
 * @param {boolean} isIndoors
 * @returns {Clues}
 */
export function cluesOf(mark, isIndoors) {
  const [own, values] = [placeOf(mark.fields, isIndoors), Object.values(mark.fields).flat()];
  const outlines = values.filter(isShape).filter(({ planar = false }) => planar === isIndoors);
  const names = values.map((value) => (isFields(value) ? value.id : value)).filter(isText);
  if (typeof mark.fields.id === "number" && isIndoors) names.push(String(mark.fields.id));
  const shapes = outlines.flatMap((outline) => shapesOf(outline, isIndoors));
  return { mark, own: own && project(...own), shapes, names: [...new Set(names)] };
}

/**
 * At its own place; else amid its shapes; else with the nodes that it names; else in a fence or room that it names.
 * @param {Clues} clues
 * @param {Atlas} atlas
 * @returns {Placed[]} One or none.
 */
export function place({ mark, own, shapes, names }, atlas) {
  const nodes = names.map(atlas.node).filter((point) => point !== null);
  const named = () => names.flatMap((name) => atlas.shape(name) ?? []).slice(0, 1);
  const point = own ?? middle(shapes.map(centreOf)) ?? middle(nodes) ?? middle(named().map(centreOf));
  return point ? [{ mark, point, shapes, nodes }] : [];
}

/**
 * @param {Point[]} points
 * @returns {Point | null}
 */
export function middle(points) {
  if (points.length === 0) return null;
  const [[first]] = points;
  const [east, south] = points.reduce(([east, south], [x, y]) => [east + shortest(x - first), south + y], [0, 0]);
  return [first + east / points.length, south / points.length];
}

/**
 * @param {Shape} shape
 * @returns {Point}
 */
function centreOf({ left, top, right, bottom }) {
  return [(left + right) / 2, (top + bottom) / 2];
}

/**
 * @param {unknown} value
 * @returns {value is string}
 */
function isText(value) {
  return typeof value === "string";
}
