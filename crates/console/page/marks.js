// Results on the map: a ring for each cluster, and a diamond for any other result that has a position.

/** @import { Camera, Point } from "./camera.js" */
/** @import { Pen } from "./pen.js" */
/** @import { Mark, Result } from "./types.js" */
import { clamp } from "./camera.js";
import { count, isFields } from "./format.js";
import { distance } from "./gestures.js";
import { circle, isInView, paint } from "./pen.js";

/** More would hide the map. The largest clusters get them, where there is room, and the others are dots. */
const MAX_RINGS = 60;
const BADGE_HEIGHT = 18;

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
  const shown = marks
    .map((mark) => ({ mark, pixel: camera.pixel(mark.lat, mark.lon), radius: radiusOf(mark) }))
    .filter(({ pixel, radius }) => isInView(camera, ...pixel, 2 * radius));
  const clusters = shown.filter(({ mark }) => isCluster(mark)).sort((a, b) => sizeOf(b.mark) - sizeOf(a.mark));
  /** @type {typeof shown} */
  const ringed = [];
  for (const cluster of clusters) {
    const isClear = (/** @type {typeof cluster} */ other) =>
      distance(other.pixel, cluster.pixel) > other.radius + cluster.radius + BADGE_HEIGHT;
    if (ringed.length < MAX_RINGS && ringed.every(isClear)) {
      ringed.push(cluster);
    } else {
      context.beginPath();
      circle(context, ...cluster.pixel, 2.5);
      paint(context, palette.cluster, { fill: 0.75 });
    }
  }
  for (const { mark, pixel, radius } of shown) if (!isCluster(mark)) diamond(pen, pixel, radius);
  for (const { pixel, radius } of ringed) ring(pen, pixel, radius);
  for (const { mark, pixel, radius } of ringed) badge(pen, count(sizeOf(mark)), pixel[0], pixel[1] - radius - 13);
}

/**
 * The nearest that reaches the pixel.
 * @param {Camera} camera
 * @param {Mark[]} marks
 * @param {Point} pixel
 */
export function findMark(camera, marks, pixel) {
  const away = (/** @type {Mark} */ mark) => distance(camera.pixel(mark.lat, mark.lon), pixel);
  return marks
    .filter((mark) => away(mark) <= radiusOf(mark) + 2)
    .sort((a, b) => away(a) - away(b))
    .at(0);
}

/** @param {Mark} cluster */
function sizeOf(cluster) {
  return Number(cluster.fields.neighbors);
}

/** @param {Mark} mark */
function radiusOf(mark) {
  return isCluster(mark) ? clamp(9 + 1.7 * Math.sqrt(Math.abs(sizeOf(mark))), 10, 34) : 5.5;
}

/**
 * @param {Pen} pen
 * @param {Point} pixel
 * @param {number} radius
 */
function ring({ context, palette }, [x, y], radius) {
  context.beginPath();
  circle(context, x, y, radius * 1.5);
  paint(context, palette.cluster, { fill: 0.07 });
  context.beginPath();
  circle(context, x, y, radius);
  paint(context, palette.cluster, { fill: 0.14, stroke: 0.95, width: 1.5 });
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
  context.font = `600 11px ${palette.font}`;
  const width = context.measureText(text).width + 14;
  context.beginPath();
  context.roundRect(x - width / 2, y - BADGE_HEIGHT / 2, width, BADGE_HEIGHT, BADGE_HEIGHT / 2);
  paint(context, palette.cluster, { fill: 1 });
  context.textAlign = "center";
  context.textBaseline = "middle";
  context.fillStyle = palette.panel;
  context.fillText(text, x, y + 0.5);
}
