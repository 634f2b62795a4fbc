// What the map's layers draw with. The colours come from the style sheet, so they follow its light or dark scheme.

/** @import { Camera } from "./camera.js" */
/** @typedef {ReturnType<typeof readPalette>} Palette */
/** @typedef {{context: CanvasRenderingContext2D, camera: Camera, palette: Palette, taken: Taken[]}} Pen */
/** @typedef {{left: number, right: number, y: number}} Taken The room of a label. */

export const HUES = 6;
/** Of a label, in pixels. */
export const LETTER_WIDTH = 6.5;
const LINE_HEIGHT = 13;
const MAX_LETTERS = 40;
/** Of one canvas. More would hide the map. */
const MAX_LABELS = 80;

export function readPalette() {
  const style = getComputedStyle(document.documentElement);
  /** @param {string} name */
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  return {
    font: style.fontFamily,
    ground: colour("ground"),
    land: colour("land"),
    line: colour("line"),
    panel: colour("panel"),
    text: colour("text"),
    muted: colour("muted"),
    node: colour("node"),
    cluster: colour("cluster"),
    result: colour("result"),
    fence: colour("fence"),
    track: colour("track"),
    hues: Array.from({ length: HUES }, (_, n) => colour(`hue-${n}`)),
  };
}

/**
 * Adds a circle to the path.
 * @param {CanvasRenderingContext2D} context
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 */
export function circle(context, x, y, radius) {
  context.moveTo(x + radius, y);
  context.arc(x, y, radius, 0, 2 * Math.PI);
}

/**
 * Fills and outlines the path in one colour.
 * @param {CanvasRenderingContext2D} context
 * @param {string} colour
 * @param {{fill?: number, stroke?: number, width?: number}} how `fill` and `stroke` are opacities.
 */
export function paint(context, colour, { fill = 0, stroke = 0, width = 1 }) {
  context.fillStyle = colour;
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.globalAlpha = fill;
  if (fill > 0) context.fill("evenodd");
  context.globalAlpha = stroke;
  if (stroke > 0) context.stroke();
  context.globalAlpha = 1;
}

/**
 * Text with a rim of the ground's colour, which keeps it legible over anything.
 * @param {Pen} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {string} colour
 * @param {CanvasTextAlign} align
 */
export function label({ context, palette }, text, x, y, colour, align = "left") {
  const shown = text.length > MAX_LETTERS ? `${text.slice(0, MAX_LETTERS - 1)}…` : text;
  context.font = `500 11px ${palette.font}`;
  context.textAlign = align;
  context.textBaseline = "middle";
  context.lineWidth = 3;
  context.strokeStyle = palette.ground;
  context.strokeText(shown, x, y);
  context.fillStyle = colour;
  context.fillText(shown, x, y);
}

/**
 * Like `label`, but only if it hides none that this pen has written so. Says whether it did.
 * @param {Pen} pen
 * @param {string} text
 * @param {number} left
 * @param {number} y
 * @param {string} colour
 */
export function labelIfClear(pen, text, left, y, colour) {
  const right = left + LETTER_WIDTH * Math.min(text.length + 1, MAX_LETTERS);
  const meets = (/** @type {Taken} */ box) => box.left < right && left < box.right && Math.abs(box.y - y) < LINE_HEIGHT;
  if (pen.taken.length >= MAX_LABELS || !isInView(pen.camera, left, y, 0) || pen.taken.some(meets)) return false;
  pen.taken.push({ left, right, y });
  label(pen, text, left, y, colour);
  return true;
}

/**
 * @param {Camera} camera
 * @param {number} x
 * @param {number} y
 * @param {number} margin
 */
export function isInView(camera, x, y, margin) {
  return x > -margin && y > -margin && x < camera.width + margin && y < camera.height + margin;
}
