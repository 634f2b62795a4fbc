// Parallels and meridians at round degrees, or a floor's grid at round metres, and the length of the scale bar.

/** @import { Camera } from "./camera.js" */
/** @import { Pen } from "./pen.js" */
import { project, shortest, unproject } from "./camera.js";
import { DEGREES_IN_METRE } from "./floor.js";
import { count } from "./format.js";
import { label, paint } from "./pen.js";

/** In pixels: room for a label between two lines. */
const LEAST_SPACING = 130;
const LONGEST_BAR = 120;

/** @param {Pen} pen */
export function drawGraticule(pen) {
  const { context, camera, palette } = pen;
  const least = (LEAST_SPACING * 360) / camera.scale;
  // Wide steps must divide 360, or the lines would not meet round the globe.
  const step = least > 10 ? ([15, 30, 45].find((wide) => wide >= least) ?? 90) : roundDown(least * 2.5);
  for (const [spacing, stroke] of [
    [step / 5, 0.28],
    [step, 0.8],
  ]) {
    const { meridians, parallels } = lines(camera, spacing);
    context.beginPath();
    for (const [, x] of meridians) {
      context.moveTo(x, 0);
      context.lineTo(x, camera.height);
    }
    for (const [, y] of parallels) {
      context.moveTo(0, y);
      context.lineTo(camera.width, y);
    }
    paint(context, palette.line, { stroke });
  }
  const { meridians, parallels } = lines(camera, step);
  const spell = camera.isIndoors ? metres : degrees;
  for (const [lon, x] of meridians) {
    const text = spell(shortest(lon / 360) * 360, step, "EW");
    if (x > 150 && x < camera.width - 80) label(pen, text, x + 5, camera.height - 10, palette.muted);
  }
  for (const [lat, y] of parallels) {
    const text = spell(lat, step, "NS");
    if (y > 140 && y < camera.height - 30) label(pen, text, camera.width - 8, y - 9, palette.muted, "right");
  }
}

/** @param {Camera} camera */
export function scaleBar(camera) {
  const length = roundDown(camera.metresPerPixel() * LONGEST_BAR);
  const text = length >= 1000 ? `${count(length / 1000)} km` : `${length} m`;
  return { text, pixels: length / camera.metresPerPixel() };
}

/**
 * Each line in view, as its degrees and its pixel.
 * @param {Camera} camera
 * @param {number} step
 */
function lines(camera, step) {
  const [topLeft, bottomRight] = [camera.world([0, 0]), camera.world([camera.width, camera.height])];
  const meridians = multiples(step, (topLeft[0] - 0.5) * 360, (bottomRight[0] - 0.5) * 360);
  const parallels = multiples(step, unproject(bottomRight)[0], unproject(topLeft)[0]);
  return {
    meridians: meridians.map((lon) => [lon, Math.round((project(0, lon)[0] - topLeft[0]) * camera.scale) + 0.5]),
    parallels: parallels.map((lat) => [lat, Math.round(camera.screenY(project(lat, 0)[1])) + 0.5]),
  };
}

/**
 * @param {number} step
 * @param {number} from
 * @param {number} to
 */
function multiples(step, from, to) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, n) => (first + n) * step);
}

/**
 * To 1, 2 or 5 times a power of ten.
 * @param {number} value
 */
function roundDown(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((digit) => digit * power <= value) ?? 1);
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string} sides The letters for a positive and for a negative value.
 */
function degrees(value, step, sides) {
  const size = Math.abs(value).toFixed(Math.max(0, Math.ceil(-Math.log10(step) - 0.01)));
  return Number(size) % 180 === 0 ? `${Number(size)}°` : `${size}° ${sides[value > 0 ? 0 : 1]}`;
}

/** @param {number} value In degrees. */
function metres(value) {
  return `${Number((value / DEGREES_IN_METRE).toFixed(1))} m`;
}
