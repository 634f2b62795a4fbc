// Results on the map: a ring for each cluster, and for any other a diamond with its type, its outline and its nodes.

/** @import { Camera, Point } from "./camera.js" */
/** @import { Pen } from "./pen.js" */
/** @import { Placed } from "./places.js" */
/** @import { Mark } from "./types.js" */
import { clamp } from "./camera.js";
import { count } from "./format.js";
import { distance } from "./gestures.js";
import { circle, isInView, labelIfClear, paint } from "./pen.js";
import { middle } from "./places.js";
import { drawOutlines } from "./shapes.js";

/** More would hide the map. The largest clusters get them, where there is room, and the others are dots. */
const MAX_RINGS = 60;
const BADGE_HEIGHT = 18;
/** With more nodes, the lines between them would be a blot. */
const MAX_TIED = 8;
/** Of a type with more marks in view, only one is labelled. */
const MANY = 12;

/** @param {Mark} mark */
export function isCluster(mark) {
  return typeof mark.fields.neighbors === "number";
}

/**
 * @param {Pen} pen
 * @param {Placed[]} placed
 */
export function drawMarks(pen, placed) {
  const { context, camera, palette } = pen;
  const others = placed.filter(({ mark }) => !isCluster(mark));
  const outlines = others.flatMap(({ shapes }) => shapes);
  drawOutlines(pen, outlines);
  drawNamed(pen, others);
  const shown = placed
    .map(({ mark, point }) => ({ mark, pixel: camera.screen(point), radius: radiusOf(mark) }))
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
  const diamonds = shown.filter(({ mark }) => !isCluster(mark));
  for (const { pixel, radius } of diamonds) diamond(pen, pixel, radius);
  for (const { pixel, radius } of ringed) ring(pen, pixel, radius);
  for (const { mark, pixel, radius } of ringed) badge(pen, count(sizeOf(mark)), pixel[0], pixel[1] - radius - 13);
  drawTypes(pen, diamonds);
}

/**
 * The nearest that reaches the pixel, and of those the latest.
 * @param {Camera} camera
 * @param {Placed[]} placed
 * @param {Point} pixel
 */
export function findMark(camera, placed, pixel) {
  const away = (/** @type {Placed} */ { point }) => distance(camera.screen(point), pixel);
  const near = placed.filter((one) => away(one) <= radiusOf(one.mark) + 2);
  return near.sort((a, b) => away(a) - away(b) || b.mark.at - a.mark.at).at(0)?.mark;
}

/**
 * A ring round each node that a result names, and lines that tie a few together.
 * @param {Pen} pen
 * @param {Placed[]} placed
 */
function drawNamed({ context, camera, palette }, placed) {
  context.beginPath();
  for (const { nodes, shapes } of placed) {
    const hub = shapes.length === 0 && nodes.length <= MAX_TIED && middle(nodes);
    for (const node of hub ? nodes : []) {
      context.moveTo(...camera.screen(/** @type {Point} */ (hub)));
      context.lineTo(...camera.screen(node));
    }
  }
  paint(context, palette.result, { stroke: 0.5 });
  context.beginPath();
  for (const { nodes } of placed) {
    for (const node of nodes) circle(context, ...camera.screen(node), nodes.length <= MAX_TIED ? 6.5 : 4);
  }
  paint(context, palette.result, { stroke: 0.8, width: 1.25 });
}

/**
 * The latest get the room first, and those of a type that fills the view last.
 * @param {Pen} pen
 * @param {{mark: Mark, pixel: Point}[]} shown
 */
function drawTypes(pen, shown) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { mark } of shown) counts.set(mark.type, (counts.get(mark.type) ?? 0) + 1);
  const isCommon = (/** @type {Mark} */ mark) => Number((counts.get(mark.type) ?? 0) > MANY);
  shown.sort((a, b) => isCommon(a.mark) - isCommon(b.mark) || b.mark.at - a.mark.at);
  const written = new Set();
  for (const { mark, pixel } of shown) {
    if (isCommon(mark) && written.has(mark.type)) continue;
    const fits = (/** @type {number} */ down) =>
      labelIfClear(pen, mark.type, pixel[0] + 9, pixel[1] + down, pen.palette.result);
    if ([-11, -24].some(fits)) written.add(mark.type);
  }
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
