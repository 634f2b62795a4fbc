// What covers areas of the map: the density of a crowd too large to show, and the slices by their owners.

/** @import { Pen } from "./pen.js" */
/** @import { Density, Slice } from "./types.js" */
import { project } from "./camera.js";
import { circle, HUES, isInView, paint } from "./pen.js";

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
  const [viewLeft] = camera.world([0, 0]);
  owners.forEach((owner, place) => {
    context.beginPath();
    for (const { box } of slices.filter((slice) => slice.owner === owner)) {
      const [left, top] = project(box[3], box[0]);
      const [right, bottom] = project(box[1], box[0] > box[2] ? box[2] + 360 : box[2]);
      for (const turn of [-1, 0, 1]) {
        // Cut to the view, as a canvas loses precision far outside it.
        const x = Math.max((left + turn - viewLeft) * camera.scale, -4);
        const y = Math.max(camera.screenY(top), -4);
        const width = Math.min((right + turn - viewLeft) * camera.scale, camera.width + 4) - x;
        const height = Math.min(camera.screenY(bottom), camera.height + 4) - y;
        if (width > 2 && height > 2) context.rect(x + 0.5, y + 0.5, width - 1, height - 1);
      }
    }
    paint(context, palette.hues[place % HUES], { fill: 0.055, stroke: 0.3 });
  });
}
