// Turns the mouse, fingers and keys into moves of a camera.

/** @import { Camera, Point } from "./camera.js" */

/** In pixels. A hand that moves less has clicked. */
const CLICK_SLACK = 4;
const KEY_STEP = 80;
/** @type {Record<string, Point | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * @typedef {object} Listener
 * @property {(isPan: boolean) => void} moved
 * @property {(pixel: Point) => void} clicked
 * @property {(pixel: Point) => void} doubleClicked
 * @property {(pixel: Point | null) => void} hovered
 */

/**
 * @param {HTMLElement} surface
 * @param {Camera} camera
 * @param {Listener} listener
 */
export function steer(surface, camera, listener) {
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  let travelled = 0;

  /**
   * @param {MouseEvent} event
   * @returns {Point}
   */
  const pixelOf = (event) => {
    const { left, top } = surface.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };

  surface.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    travelled = pointers.size === 0 ? 0 : Number.POSITIVE_INFINITY;
    pointers.set(event.pointerId, pixelOf(event));
  });

  surface.addEventListener("pointermove", (event) => {
    const [from, to] = [pointers.get(event.pointerId), pixelOf(event)];
    if (!from) return listener.hovered(to);
    travelled += distance(from, to);
    pointers.set(event.pointerId, to);
    if (travelled <= CLICK_SLACK) return;
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    camera.pan((from[0] - to[0]) / pointers.size, (from[1] - to[1]) / pointers.size);
    if (other && distance(from, other) > 0) {
      camera.zoom(distance(to, other) / distance(from, other), [(to[0] + other[0]) / 2, (to[1] + other[1]) / 2]);
    }
    listener.moved(!other);
  });

  surface.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && travelled <= CLICK_SLACK) listener.clicked(pixelOf(event));
  });
  surface.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  surface.addEventListener("pointerleave", () => listener.hovered(null));
  surface.addEventListener("dblclick", (event) => listener.doubleClicked(pixelOf(event)));

  /** @param {WheelEvent} event */
  const turn = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    // A pinch on a touchpad comes as small turns with Ctrl held.
    camera.zoom(2 ** (-pixels / (event.ctrlKey ? 80 : 300)), pixelOf(event));
    listener.moved(false);
  };
  surface.addEventListener("wheel", turn, { passive: false });

  surface.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    if (arrow) camera.pan(arrow[0] * KEY_STEP, arrow[1] * KEY_STEP);
    else if (event.key === "+" || event.key === "=") camera.zoom(2);
    else if (event.key === "-") camera.zoom(0.5);
    else return;
    event.preventDefault();
    listener.moved(Boolean(arrow));
  });
}

/**
 * @param {Point} a
 * @param {Point} b
 */
export function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}
