// Results on the map: a ring for each cluster, and a diamond for any other result that has a position.

/** @import { Camera, Point } from "./camera.js" */
/** @import { Pen } from "./pen.js" */
/** @import { Mark, Result } from "./types.js" */
import { clamp } from "./camera.js";
import { count, isFields } from "./format.js";
import { distance } from "./gestures.js";
import { circle, isInView, paint } from "./pen.js";

/** More badges than this would hide the map. The largest clusters get them. */
const MAX_BADGES = 60;
const RINGS = [
  { reach: 1.5, fill: 0.07 },
  { reach: 1, fill: 0.14, stroke: 0.95, width: 1.5 },
];

/** @param {Mark} mark */
export function isCluster(mark) {
  return typeof mark.fields.neighbors === "number";
}

/**
 * The places in a result: its own, or else those of the events and lists inside it.
 * @param {Result} result
 */
export function marksOf({ type, at, event }) {
  /**
   * @param {unknown} value
   * @returns {Mark[]}
   */
  const within = (value) => {
    if (Array.isArray(value)) return value.flatMap(within);
    if (!isFields(value)) return [];
    const { lat, lon, ...fields } = value;
    if (typeof lat === "number" && typeof lon === "number") return [{ type, at, lat, lon, fields }];
    return Object.values(fields).flatMap(within);
  };
  return within(event);
}

/**
 * @param {Pen} pen
 * @param {Mark[]} marks
 */
export function drawMarks(pen, marks) {
  const { context, camera, palette } = pen;
  /** @type {Point[]} */
  const badges = [];
  const shown = marks
    .map((mark) => ({ mark, pixel: camera.pixel(mark.lat, mark.lon), radius: radiusOf(mark, marks.length) }))
    .filter(({ pixel, radius }) => isInView(camera, ...pixel, 2 * radius));
  const clusters = shown.filter(({ mark }) => isCluster(mark));
  // In one path each, so that where rings overlap they do not darken and hide the nodes.
  for (const { reach, ...opacities } of RINGS) {
    context.beginPath();
    for (const { pixel, radius } of clusters) circle(context, ...pixel, radius * reach);
    paint(context, palette.cluster, { ...opacities, rule: "nonzero" });
  }
  for (const { mark, pixel, radius } of shown) if (!isCluster(mark)) diamond(pen, pixel, radius);
  context.font = `600 11px ${palette.font}`;
  for (const { mark, pixel, radius } of clusters) {
    const [x, y] = [pixel[0], pixel[1] - radius - 13];
    if (badges.length >= MAX_BADGES) break;
    if (badges.some((other) => Math.abs(other[0] - x) < 36 && Math.abs(other[1] - y) < 22)) continue;
    badges.push([x, y]);
    badge(pen, count(Number(mark.fields.neighbors)), x, y);
  }
}

/**
 * @param {Camera} camera
 * @param {Mark[]} marks
 * @param {Point} pixel
 */
export function findMark(camera, marks, pixel) {
  return marks.find((mark) => distance(camera.pixel(mark.lat, mark.lon), pixel) <= radiusOf(mark, marks.length) + 2);
}

/**
 * @param {Mark} mark
 * @param {number} among
 */
function radiusOf(mark, among) {
  const radius = isCluster(mark) ? clamp(9 + 1.7 * Math.sqrt(Number(mark.fields.neighbors)), 10, 34) : 5.5;
  return among > MAX_BADGES ? radius * 0.65 : radius;
}

/**
 * @param {Pen} pen
 * @param {Point} pixel
 * @param {number} radius
 */
function diamond({ context, palette }, [x, y], radius) {
  context.beginPath();
  context.moveTo(x, y - radius);
  context.lineTo(x + radius, y);
  context.lineTo(x, y + radius);
  context.lineTo(x - radius, y);
  context.closePath();
  paint(context, palette.result, { fill: 0.35, stroke: 1, width: 1.25 });
}

/**
 * @param {Pen} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 */
function badge({ context, palette }, text, x, y) {
  const width = context.measureText(text).width + 14;
  context.beginPath();
  context.roundRect(x - width / 2, y - 9, width, 18, 9);
  paint(context, palette.cluster, { fill: 1 });
  context.textAlign = "center";
  context.textBaseline = "middle";
  context.fillStyle = palette.panel;
  context.fillText(text, x, y + 0.5);
}
