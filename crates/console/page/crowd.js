// The mobile nodes on the map: dots that glide to each new position, with their trails.

/** @import { Camera, Point } from "./camera.js" */
/** @import { Pen } from "./pen.js" */
/** @import { MobileNode } from "./types.js" */
import { clamp, metresPerWorld, project, shortest } from "./camera.js";
import { circle, isInView, label, labelIfClear, paint } from "./pen.js";

/** @typedef {{id: string, from: Point, to: Point, since: number, heading: number | null, trail: Point[]}} Dot */

/** The time between two views from the server, so that a node in steady motion never seems to halt. */
const GLIDE_MS = 1000;
/** Gliding needs no more than 30 frames a second, and a monitoring station is open all day. */
const LEAST_FRAME_MS = 30;
/** All trails together. More would slow a frame, and be a blur. */
const MAX_TRAIL_STEPS = 16_000;
/** A step of this many metres, and this many times the node's usual one, was not travelled in a line. */
const LEAP_METRES = 150;
const LEAP_FACTOR = 12;
/** From the newest part of a trail to the oldest. */
const TRAIL_OPACITIES = [0.42, 0.24, 0.1];
/** Beyond this many nodes, arrows for their headings would only be noise. */
const MAX_ARROWS = 600;
/** With more in view, their names would be too. */
const MAX_NAMED = 40;

export class Crowd {
  /** @type {Map<string, Dot>} */
  #dots = new Map();
  #settlesAt = 0;
  /** The longest glide under way, in the world's units. */
  #longest = 0;

  /**
   * @param {MobileNode[]} nodes
   * @param {number | null} now The time from which they glide, or null to put them in place at once.
   */
  update(nodes, now) {
    const before = this.#dots;
    this.#dots = new Map();
    this.#longest = 0;
    for (const node of nodes) {
      const [to, old] = [project(node.lat, node.lon), before.get(node.id)];
      const dot = { id: node.id, from: to, to, since: 0, heading: node.heading ?? null, trail: trailOf(node, to) };
      if (old && old.to[0] === to[0] && old.to[1] === to[1]) {
        Object.assign(dot, { from: old.from, since: old.since });
      } else if (old && now !== null && (dot.trail.length > 0 || !node.trail?.length)) {
        Object.assign(dot, { from: place(old, now), since: now });
        this.#settlesAt = now + GLIDE_MS;
      }
      if (now !== null && now < dot.since + GLIDE_MS) {
        this.#longest = Math.max(this.#longest, Math.hypot(shortest(to[0] - dot.from[0]), to[1] - dot.from[1]));
      }
      this.#dots.set(node.id, dot);
    }
  }

  /** @param {number} now */
  isMoving(now) {
    return now < this.#settlesAt;
  }

  /**
   * The milliseconds between frames in which no node glides more than half a pixel.
   * @param {Camera} camera
   */
  frameTime(camera) {
    return clamp(GLIDE_MS / (2 * this.#longest * camera.scale), LEAST_FRAME_MS, GLIDE_MS);
  }

  /**
   * @param {string} id
   * @param {number} now
   */
  place(id, now) {
    const dot = this.#dots.get(id);
    return dot ? place(dot, now) : null;
  }

  /**
   * The id of the node nearest to a pixel, within a fingertip.
   * @param {Camera} camera
   * @param {Point} pixel
   * @param {number} now
   */
  find(camera, pixel, now) {
    let [nearest, reach] = [/** @type {string | null} */ (null), 12];
    for (const dot of this.#dots.values()) {
      const [x, y] = place(dot, now);
      const away = Math.hypot(camera.screenX(x) - pixel[0], camera.screenY(y) - pixel[1]);
      if (away < reach) [nearest, reach] = [dot.id, away];
    }
    return nearest;
  }

  /**
   * @param {Pen} pen
   * @param {number} now
   */
  drawTrails({ context, camera, palette }, now) {
    const allowed = Math.ceil(MAX_TRAIL_STEPS / this.#dots.size);
    TRAIL_OPACITIES.forEach((stroke, part) => {
      context.beginPath();
      for (const dot of this.#dots.values()) {
        const steps = Math.ceil(Math.min(dot.trail.length, allowed) / TRAIL_OPACITIES.length);
        trace(context, camera, dot, now, part * steps, Math.min((part + 1) * steps, allowed));
      }
      paint(context, palette.node, { stroke });
    });
  }

  /**
   * @param {Pen} pen
   * @param {number} now
   */
  drawDots({ context, camera, palette }, now) {
    const radius = clamp(4.6 - 0.8 * Math.log10(this.#dots.size), 1.5, 3.5);
    context.fillStyle = palette.node;
    context.globalAlpha = 0.9;
    for (const dot of this.#dots.values()) {
      const point = place(dot, now);
      const [x, y] = [camera.screenX(point[0]), camera.screenY(point[1])];
      if (!isInView(camera, x, y, 8)) continue;
      context.beginPath();
      if (dot.heading === null || this.#dots.size > MAX_ARROWS) circle(context, x, y, radius);
      else arrow(context, x, y, radius, dot.heading);
      context.fill();
    }
    context.globalAlpha = 1;
  }

  /**
   * @param {Pen} pen
   * @param {number} now
   */
  drawNames(pen, now) {
    for (const dot of this.#dots.size <= MAX_NAMED ? this.#dots.values() : []) {
      const [x, y] = pen.camera.screen(place(dot, now));
      labelIfClear(pen, dot.id, x + 9, y + 4, pen.palette.muted);
    }
  }

  /**
   * @param {Pen} pen
   * @param {string} id
   * @param {number} now
   */
  drawChosen(pen, id, now) {
    const { context, camera, palette } = pen;
    const dot = this.#dots.get(id);
    if (!dot) return;
    const point = place(dot, now);
    const [x, y] = [camera.screenX(point[0]), camera.screenY(point[1])];
    context.beginPath();
    trace(context, camera, dot, now, 0, dot.trail.length);
    circle(context, x, y, 9);
    paint(context, palette.text, { stroke: 0.85, width: 1.5 });
    context.beginPath();
    circle(context, x, y, 3.5);
    paint(context, palette.text, { fill: 1 });
    label(pen, id, x + 14, y, palette.text);
  }
}

/**
 * @param {Dot} dot
 * @param {number} now
 * @returns {Point}
 */
function place({ from, to, since }, now) {
  const share = clamp((now - since) / GLIDE_MS, 0, 1);
  return share === 1 ? to : [from[0] + shortest(to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share];
}

/**
 * The node's earlier places, newest first, back to its last leap.
 * @param {MobileNode} node
 * @param {Point} here
 */
function trailOf(node, here) {
  const points = (node.trail ?? []).map(([lat, lon]) => project(lat, lon)).reverse();
  if (points[0]?.[0] === here[0] && points[0][1] === here[1]) points.shift();
  const metres = metresPerWorld(here[1]);
  const steps = points.map(([x, y], n) => {
    const next = n === 0 ? here : points[n - 1];
    return Math.hypot(shortest(x - next[0]), y - next[1]) * metres;
  });
  const usual = Float64Array.from(steps).sort()[(steps.length - 1) >> 1];
  const leap = steps.findIndex((step) => step > LEAP_METRES && step > LEAP_FACTOR * usual);
  return leap < 0 ? points : points.slice(0, leap);
}

/**
 * Adds some steps of a trail to the path, counted back from the node.
 * @param {CanvasRenderingContext2D} context
 * @param {Camera} camera
 * @param {Dot} dot
 * @param {number} now
 * @param {number} first
 * @param {number} end
 */
function trace(context, camera, dot, now, first, end) {
  if (first >= dot.trail.length) return;
  const start = first === 0 ? place(dot, now) : dot.trail[first - 1];
  const left = camera.screenX(start[0]);
  context.moveTo(left, camera.screenY(start[1]));
  for (let n = first; n < Math.min(end, dot.trail.length); n++) {
    context.lineTo(left + shortest(dot.trail[n][0] - start[0]) * camera.scale, camera.screenY(dot.trail[n][1]));
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 * @param {number} heading In degrees clockwise from north.
 */
function arrow(context, x, y, radius, heading) {
  const angle = ((heading - 90) * Math.PI) / 180;
  context.arc(x, y, radius, angle + 1.1, angle - 1.1);
  context.lineTo(x + 2.3 * radius * Math.cos(angle), y + 2.3 * radius * Math.sin(angle));
}
