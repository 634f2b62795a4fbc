// GeoJSON on the map: the backdrop and the fences.

/** @import { Point } from "./camera.js" */
/** @import { Pen } from "./pen.js" */
/** @import { GeoJson } from "./types.js" */
import { project } from "./camera.js";
import { circle, label, paint } from "./pen.js";

/**
 * One polygon with its holes, one line or one point, in the world's x and y.
 * @typedef {{name: string, isArea: boolean, paths: Point[][], left: number, top: number, right: number,
 *   bottom: number}} Shape
 */

/**
 * @param {GeoJson | null | undefined} json
 * @returns {Shape[]}
 */
export function shapesOf(json, name = "") {
  if (!json) return [];
  if (json.type === "Feature") return shapesOf(json.geometry, String(json.properties?.name ?? ""));
  const members = json.features ?? json.geometries;
  if (members) return members.flatMap((member) => shapesOf(member, name));
  if (!Array.isArray(json.coordinates)) return [];
  const parts = json.type.startsWith("Multi") ? json.coordinates : [json.coordinates];
  const isArea = json.type.endsWith("Polygon");
  return parts.map((part) => shape(name, isArea, isArea ? part : [json.type.endsWith("Point") ? [part] : part]));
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
 * Makes each shape in view the context's path in turn, and gives its middle and its width in pixels.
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
      yield { name, isArea, x, y, width: (right - left) * scale };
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
 * @param {string} name
 * @param {boolean} isArea
 * @param {number[][][]} lines Of longitudes and latitudes.
 * @returns {Shape}
 */
function shape(name, isArea, lines) {
  const paths = lines.map((line) => line.map(([lon, lat]) => project(lat, lon)));
  const bounds = { left: 1, top: 1, right: 0, bottom: 0 };
  for (const point of paths.flat()) {
    bounds.left = Math.min(bounds.left, point[0]);
    bounds.right = Math.max(bounds.right, point[0]);
    bounds.top = Math.min(bounds.top, point[1]);
    bounds.bottom = Math.max(bounds.bottom, point[1]);
  }
  return { name, isArea, paths, ...bounds };
}
