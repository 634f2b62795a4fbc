// What covers areas of the map: the density of a crowd too large to show, and the slices by their owners.

/** @import { Camera } from "./camera.js" */
/** @import { Pen } from "./pen.js" */
/** @import { Box, Density, Slice } from "./types.js" */
import { clamp, project } from "./camera.js";
import { circle, HUES, isInView } from "./pen.js";

/** In pixels: enough to keep an outline that is cut off out of sight. */
const MARGIN = 4;
/** The outlines of more cells would be a maze that hides the nodes, so those are only tinted. */
const MAX_OUTLINED = 200;

/**
 * @param {Pen} pen
 * @param {Density} density
 * @param {number} scale The camera's when the cells were counted.
 */
export function drawDensity({ context, camera, palette }, { cell, cells }, scale) {
  const side = (cell * camera.scale) / scale;
  const most = Math.log(cells.reduce((most, [, , count]) => Math.max(most, count), 8) + 1);
  context.fillStyle = palette.node;
  for (const [lat, lon, count] of cells) {
    const [x, y] = camera.pixel(lat, lon);
    if (!isInView(camera, x, y, side)) continue;
    const share = Math.log(count + 1) / most;
    context.globalAlpha = 0.25 + 0.7 * share;
    context.beginPath();
    circle(context, x, y, side * (0.12 + 0.42 * share));
    context.fill();
  }
  context.globalAlpha = 1;
}

/**
 * The owners in the order of their hues.
 * @param {Slice[]} slices
 */
export function ownersOf(slices) {
  return [...new Set(slices.map(({ owner }) => owner))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
}

/**
 * @param {Pen} pen
 * @param {Slice[]} slices
 * @param {string[]} owners
 */
export function drawSlices({ context, camera, palette }, slices, owners) {
  owners.forEach((owner, place) => {
    const cells = new Path2D();
    for (const { box } of slices.filter((slice) => slice.owner === owner)) addBox(cells, camera, box);
    context.save();
    context.fillStyle = context.strokeStyle = palette.hues[place % HUES];
    context.globalAlpha = 0.05;
    context.fill(cells);
    if (slices.length <= MAX_OUTLINED) outline(context, camera, cells);
    context.restore();
  });
}

/**
 * Strokes the rim of an owner's area, and not the cells within it.
 * @param {CanvasRenderingContext2D} context
 * @param {Camera} camera
 * @param {Path2D} cells
 */
function outline(context, camera, cells) {
  const outside = new Path2D(cells);
  outside.rect(-MARGIN, -MARGIN, camera.width + 2 * MARGIN, camera.height + 2 * MARGIN);
  context.clip(outside, "evenodd");
  context.globalAlpha = 0.3;
  context.lineWidth = 2;
  context.stroke(cells);
}

/**
 * Cut to the view, as a canvas loses precision far outside it, and in whole pixels, so that no seams show.
 * @param {Path2D} path
 * @param {Camera} camera
 * @param {Box} box
 */
function addBox(path, camera, [west, south, east, north]) {
  const [viewLeft] = camera.world([0, 0]);
  const corners = [project(north, west), project(south, west > east ? east + 360 : east)];
  const [top, bottom] = corners.map(([, y]) => clamp(Math.round(camera.screenY(y)), -MARGIN, camera.height + MARGIN));
  for (const turn of [-1, 0, 1]) {
    const [left, right] = corners.map(([x]) =>
      clamp(Math.round((x + turn - viewLeft) * camera.scale), -MARGIN, camera.width + MARGIN),
    );
    if (right > left && bottom > top) path.rect(left, top, right - left, bottom - top);
  }
}
