// GeoJSON on the map: the backdrop, the fences, a floor plan, and the outlines of results.

/** @import { Point } from "./camera.js" */
/** @import { Pen } from "./pen.js" */
/** @import { GeoJson, LatLon } from "./types.js" */
import { metresPerWorld, project, unproject } from "./camera.js";
import { DEGREES_IN_METRE, onFloor } from "./floor.js";
import { circle, LETTER_WIDTH, label, labelIfClear, paint } from "./pen.js";

/**
 * One polygon with its holes, one line or one point, in the world's x and y.
 * @typedef {{name: string, isArea: boolean, paths: Point[][], left: number, top: number, right: number,
 *   bottom: number}} Shape
 */

/** A circle is drawn with this many corners. */
const CORNERS = 48;

/**
 * @param {GeoJson | null | undefined} json
 * @param {boolean} isPlanar Whether it is in metres on a floor.
 * @returns {Shape[]}
 */
export function shapesOf(json, isPlanar = false, name = "") {
  if (!json) return [];
  if (json.type === "Feature") return shapesOf(json.geometry, isPlanar, String(json.properties?.name ?? ""));
  const members = json.features ?? json.geometries;
  if (members) return members.flatMap((member) => shapesOf(member, isPlanar, name));
  if (!Array.isArray(json.coordinates)) return [];
  const parts = json.type.startsWith("Multi") ? json.coordinates : [json.coordinates];
  const isArea = json.type.endsWith("Polygon");
  const point = (/** @type {number[]} */ [x, y]) => (isPlanar ? project(...onFloor(x, y)) : project(y, x));
  if (json.type === "Point" && json.radius) {
    const centre = point(json.coordinates);
    const radius = json.radius / (isPlanar ? 360 / DEGREES_IN_METRE : metresPerWorld(centre[1]));
    return [shape(name, true, [ring(centre, radius)])];
  }
  return parts.map((part) => {
    /** @type {number[][][]} */
    const lines = isArea ? part : [json.type.endsWith("Point") ? [part] : part];
    const paths = lines.map((line) => line.map(point));
    return shape(name, isArea, paths);
  });
}

/**
 * The corners of the shapes' boxes.
 * @param {Shape[]} shapes
 * @returns {LatLon[]}
 */
export function cornersOf(shapes) {
  return shapes.flatMap(({ left, top, right, bottom }) => [unproject([left, top]), unproject([right, bottom])]);
}

/**
 * A floor plan, or the places in the tables, with the names that there is room for.
 * @param {Pen} pen
 * @param {Shape[]} shapes
 */
export function drawPlan(pen, shapes) {
  const { context, camera, palette } = pen;
  /** @type {[string, number, number][]} */
  const names = [];
  for (const { name, isArea, x, y, width, height } of traced(pen, shapes)) {
    const isPoint = width + height === 0;
    if (isArea && camera.isIndoors) paint(context, palette.land, { fill: 0.8 });
    const [fill, stroke] = isPoint ? [1, 1] : [isArea ? 0.04 : 0, camera.isIndoors ? 0.7 : 0.4];
    paint(context, palette.muted, { fill, stroke, width: isArea ? 1 : 2 });
    if (isPoint) names.unshift([name, x + 7, y]);
    else if (!isArea) names.push([name, x + 6, y - 8]);
    else if (width > LETTER_WIDTH * name.length) names.push([name, x - width / 2 + 6, y - height / 2 + 11]);
  }
  for (const [name, x, y] of names) if (name) labelIfClear(pen, name, x, y, palette.muted);
}

/**
 * @param {Pen} pen
 * @param {Shape[]} shapes
 */
export function drawOutlines(pen, shapes) {
  for (const { isArea } of traced(pen, shapes)) {
    paint(pen.context, pen.palette.result, { fill: isArea ? 0.1 : 0, stroke: 0.75, width: 1.25 });
  }
}

/**
 * @param {Pen} pen
 * @param {Shape[]} shapes
 */
export function drawBackdrop(pen, shapes) {
  for (const { isArea } of traced(pen, shapes)) {
    paint(pen.context, pen.palette.land, { fill: isArea ? 0.75 : 0 });
    paint(pen.context, pen.palette.muted, { stroke: 0.3 });
  }
}

/**
 * @param {Pen} pen
 * @param {Shape[]} shapes
 */
export function drawFences(pen, shapes) {
  for (const { name, x, y, width } of traced(pen, shapes)) {
    paint(pen.context, pen.palette.fence, { fill: 0.07, stroke: 0.8, width: 1.25 });
    if (width > 20 + 6 * Math.min(name.length, 40)) label(pen, name, x, y, pen.palette.fence, "center");
  }
}

/**
 * Makes each shape in view the context's path in turn, and gives its middle and its size in pixels.
 * @param {Pen} pen
 * @param {Shape[]} shapes
 */
function* traced({ context, camera }, shapes) {
  const { scale } = camera;
  const [[viewLeft, viewTop], [viewRight, viewBottom]] = [
    camera.world([0, 0]),
    camera.world([camera.width, camera.height]),
  ];
  for (const { name, isArea, paths, left, top, right, bottom } of shapes) {
    if (bottom < viewTop || top > viewBottom) continue;
    for (let turn = Math.ceil(viewLeft - right); turn <= viewRight - left; turn++) {
      const origin = viewLeft - turn;
      context.beginPath();
      for (const path of paths) {
        trace(context, path, origin, viewTop, scale);
        if (isArea) context.closePath();
      }
      const [x, y] = [((left + right) / 2 - origin) * scale, ((top + bottom) / 2 - viewTop) * scale];
      yield { name, isArea, x, y, width: (right - left) * scale, height: (bottom - top) * scale };
    }
  }
}

/**
 * Leaves out the corners that fall on the pixel of the last, as most of a detailed outline do from afar.
 * @param {CanvasRenderingContext2D} context
 * @param {Point[]} path
 * @param {number} left
 * @param {number} top
 * @param {number} scale
 */
function trace(context, path, left, top, scale) {
  let [lastX, lastY] = [0, 0];
  path.forEach((point, place) => {
    const [x, y] = [(point[0] - left) * scale, (point[1] - top) * scale];
    if (path.length === 1) circle(context, x, y, 2);
    else if (place === 0) context.moveTo(x, y);
    else if (Math.abs(x - lastX) + Math.abs(y - lastY) >= 1) context.lineTo(x, y);
    else return;
    [lastX, lastY] = [x, y];
  });
}

/**
 * @param {Point} centre
 * @param {number} radius
 * @returns {Point[]}
 */
function ring([x, y], radius) {
  const angles = Array.from({ length: CORNERS }, (_, n) => (2 * Math.PI * n) / CORNERS);
  return angles.map((angle) => [x + radius * Math.cos(angle), y + radius * Math.sin(angle)]);
}

/**
 * @param {string} name
 * @param {boolean} isArea
 * @param {Point[][]} paths
 * @returns {Shape}
 */
function shape(name, isArea, paths) {
  const bounds = { left: 1, top: 1, right: 0, bottom: 0 };
  for (const point of paths.flat()) {
    bounds.left = Math.min(bounds.left, point[0]);
    bounds.right = Math.max(bounds.right, point[0]);
    bounds.top = Math.min(bounds.top, point[1]);
    bounds.bottom = Math.max(bounds.bottom, point[1]);
  }
  return { name, isArea, paths, ...bounds };
}
