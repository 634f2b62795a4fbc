// The time slider, with play and a choice of speed.

/** @import { Recording } from "./recording.js" */
import { clamp } from "../../page/camera.js";
import { element, h, icon, patch, svg } from "../../page/dom.js";
import { count, dateTime } from "../../page/format.js";
import { Timeline } from "./timeline.js";

const SPEEDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21_600, 86_400, 604_800];
/** At first, the whole replay plays in no more than this many milliseconds. */
const USUAL_PLAY_MS = 60_000;
/** After a longer wait for a frame, as in a hidden tab, play goes on where it was. */
const LONGEST_FRAME_MS = 500;
const BARS = 160;

export class Player {
  #slider = element("slider", HTMLInputElement);
  #speed = element("speed", HTMLSelectElement);
  #button = element("play", HTMLButtonElement);
  #offset = 0;
  /** The request for the next frame, or 0 while it is paused. */
  #frame = 0;
  #timeline;
  #moved;

  /**
   * @param {Recording} recording
   * @param {(time: number) => void} moved
   */
  constructor({ fixTimes, results, patience }, moved) {
    const resultTimes = results.map(({ at }) => at);
    const timeline = new Timeline(Float64Array.from([...fixTimes, ...resultTimes]).sort(), patience);
    this.#timeline = timeline;
    this.#moved = moved;
    const usual = SPEEDS.find((speed) => timeline.length / speed <= USUAL_PLAY_MS) ?? SPEEDS.at(-1);
    this.#speed.append(...SPEEDS.map((value) => h("option", { value, selected: value === usual }, `${count(value)}×`)));
    this.#slider.disabled = this.#button.disabled = timeline.length === 0;
    this.#slider.addEventListener("input", () => this.#go((this.#slider.valueAsNumber / 1000) * timeline.length));
    this.#button.addEventListener("click", () => this.#play(this.#frame === 0));
    const [reports, events] = [timeline.histogram(fixTimes, BARS), timeline.histogram(resultTimes, BARS)];
    const frame = { viewBox: `0 0 ${BARS} 1`, preserveAspectRatio: "none", "aria-hidden": "true" };
    patch(
      element("activity", HTMLElement),
      svg("svg", frame, bars(reports, "reports", 1), bars(events, "results", 0.3)),
    );
    this.#play(false);
  }

  /** @param {number} time */
  seek(time) {
    this.#play(false);
    this.#go(this.#timeline.offsetOf(time));
  }

  /** @param {number} offset */
  #go(offset) {
    this.#offset = clamp(offset, 0, this.#timeline.length);
    const time = this.#timeline.timeAt(this.#offset);
    this.#slider.valueAsNumber = (1000 * this.#offset) / (this.#timeline.length || 1);
    this.#slider.ariaValueText = `${dateTime(time)} UTC`;
    patch(element("now", HTMLElement), this.#slider.ariaValueText);
    this.#moved(time);
  }

  /** @param {boolean} plays */
  #play(plays) {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    this.#button.ariaLabel = plays ? "Pause" : "Play";
    patch(this.#button, icon(plays ? "pause" : "play"));
    if (!plays) return;
    if (this.#offset >= this.#timeline.length) this.#offset = 0;
    let last = performance.now();
    const step = () => {
      const now = performance.now();
      this.#frame = requestAnimationFrame(step);
      this.#go(this.#offset + Math.min(now - last, LONGEST_FRAME_MS) * Number(this.#speed.value));
      last = now;
      if (this.#offset >= this.#timeline.length) this.#play(false);
    };
    this.#frame = requestAnimationFrame(step);
  }
}

/**
 * @param {number[]} counts
 * @param {string} kind
 * @param {number} height Of the tallest, as a share of the track's.
 */
function bars(counts, kind, height) {
  const most = Math.max(1, ...counts);
  const outline = counts.map((some, n) =>
    some > 0 ? `M${n} 1v${-Math.max(0.05, (height * some) / most)}h0.7V1z` : "",
  );
  return svg("path", { class: kind, d: outline.join("") });
}
