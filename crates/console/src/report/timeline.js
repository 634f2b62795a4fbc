// Lays the times of a replay along the slider. Idle gaps take next to no room, as real files have fixes years apart.

import { countUpTo } from "./recording.js";

/** The share of the slider that all idle gaps take together. */
const IDLE_SHARE = 0.05;

export class Timeline {
  /** @type {{start: number, end: number, offset: number}[]} The stretches between idle gaps. */
  #stretches = [];

  /**
   * @param {Float64Array} times In order.
   * @param {number} patience A longer gap is idle.
   */
  constructor(times, patience) {
    for (const time of times) {
      const last = this.#stretches.at(-1);
      if (last && time - last.end <= patience) last.end = time;
      else this.#stretches.push({ start: time, end: time, offset: 0 });
    }
    const busy = this.#stretches.reduce((sum, { start, end }) => sum + end - start, 0);
    const pause = (busy * IDLE_SHARE) / this.#stretches.length || 1000;
    /** In milliseconds of play at the speed of the input. */
    this.length = 0;
    for (const stretch of this.#stretches) {
      stretch.offset = this.length;
      this.length += stretch.end - stretch.start + (stretch === this.#stretches.at(-1) ? 0 : pause);
    }
  }

  /** @param {number} offset */
  timeAt(offset) {
    const stretch = this.#last("offset", offset);
    return stretch ? Math.min(Math.round(stretch.start + offset - stretch.offset), stretch.end) : 0;
  }

  /** @param {number} time */
  offsetOf(time) {
    const stretch = this.#last("start", time);
    return stretch ? stretch.offset + Math.min(time, stretch.end) - stretch.start : 0;
  }

  /**
   * How many of the times fall in each of some equal parts.
   * @param {Iterable<number>} times
   * @param {number} parts
   */
  histogram(times, parts) {
    const counts = new Array(parts).fill(0);
    for (const time of times) {
      counts[Math.min(parts - 1, Math.floor((parts * this.offsetOf(time)) / (this.length || 1)))] += 1;
    }
    return counts;
  }

  /**
   * @param {"offset" | "start"} key
   * @param {number} limit
   */
  #last(key, limit) {
    return this.#stretches[countUpTo(this.#stretches.length, (n) => this.#stretches[n][key], limit) - 1];
  }
}
