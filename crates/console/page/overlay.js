// What history adds to the map: a node's track, and the area of a query.

/** @import { Pen } from "./pen.js" */
/** @import { Box, LatLon } from "./types.js" */
import { clamp, project, shortest } from "./camera.js";
import { circle, paint } from "./pen.js";

/** With more, the dots of the reports would hide the line. */
const MAX_DOTS = 300;

/**
 * A ring marks where it begins.
 * @param {Pen} pen
 * @param {LatLon[]} track
 */
export function drawTrack({ context, camera, palette }, track) {
  if (track.length === 0) return;
  const points = track.map(([lat, lon]) => project(lat, lon));
  let [x, before] = [camera.screenX(points[0][0]), points[0][0]];
  const pixels = points.map(([east, south]) => {
    [x, before] = [x + shortest(east - before) * camera.scale, east];
    return [x, camera.screenY(south)];
  });
  context.beginPath();
  for (const [x, y] of pixels) context.lineTo(x, y);
  paint(context, palette.ground, { stroke: 0.8, width: 5 });
  paint(context, palette.track, { stroke: 1, width: 2 });
  for (const [x, y] of pixels.length <= MAX_DOTS ? pixels : []) {
    context.beginPath();
    circle(context, x, y, 2.5);
    paint(context, palette.track, { fill: 1 });
  }
  context.beginPath();
  circle(context, pixels[0][0], pixels[0][1], 5);
  paint(context, palette.ground, { fill: 1 });
  paint(context, palette.track, { stroke: 1, width: 2 });
}

/**
 * @param {Pen} pen
 * @param {Box} box
 */
export function drawBox({ context, camera, palette }, [west, south, east, north]) {
  const [[left, top], [right, bottom]] = [project(north, west), project(south, west > east ? east + 360 : east)];
  const [width, height] = [(right - left) * camera.scale, (bottom - top) * camera.scale];
  // The outline is cut to the view, as dashes along a million pixels take seconds to draw.
  const [x, y] = [camera.screenX((left + right) / 2) - width / 2, camera.screenY(top)];
  const [x0, x1] = [x, x + width].map((side) => clamp(side, -2, camera.width + 2));
  const [y0, y1] = [y, y + height].map((side) => clamp(side, -2, camera.height + 2));
  context.beginPath();
  context.rect(x0, y0, x1 - x0, y1 - y0);
  context.setLineDash([6, 4]);
  paint(context, palette.result, { stroke: 0.8, width: 1.5 });
  context.setLineDash([]);
}
