// A floor plan is drawn as a patch of the globe at 0, 0, so that one camera serves both.

/** @import { LatLon } from "./types.js" */

/** As in `src/floor.rs`. */
export const DEGREES_IN_METRE = 1e-4;

/**
 * @param {number} x
 * @param {number} y
 * @returns {LatLon}
 */
export function onFloor(x, y) {
  return [y * DEGREES_IN_METRE, x * DEGREES_IN_METRE];
}
