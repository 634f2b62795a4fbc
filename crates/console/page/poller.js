// Repeats a request while someone can see its answer.

/** In milliseconds: the least time between requests, however often the user asks, as by dragging the map. */
const LEAST_PAUSE = 150;

/** Runs one task at a time, and none while the tab is hidden. */
export class Poller {
  #task;
  #failed;
  #period;
  #isOn = false;
  #isBusy = false;
  #isHurried = false;
  #startedAt = Number.NEGATIVE_INFINITY;
  #timer = 0;

  /**
   * @param {number} period In milliseconds.
   * @param {() => Promise<void>} task
   * @param {(error: unknown) => void} failed
   */
  constructor(period, task, failed) {
    this.#period = period;
    this.#task = task;
    this.#failed = failed;
    document.addEventListener("visibilitychange", () => this.hurry());
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    if (isOn === this.#isOn) return;
    this.#isOn = isOn;
    this.hurry();
  }

  /** What the task asks for has changed. */
  hurry() {
    this.#isHurried = true;
    this.#plan();
  }

  #plan() {
    clearTimeout(this.#timer);
    if (!this.#isOn || this.#isBusy || document.hidden) return;
    const due = this.#startedAt + (this.#isHurried ? LEAST_PAUSE : this.#period);
    this.#timer = setTimeout(() => this.#run(), Math.max(0, due - performance.now()));
  }

  async #run() {
    this.#isBusy = true;
    this.#isHurried = false;
    this.#startedAt = performance.now();
    await this.#task().catch(this.#failed);
    this.#isBusy = false;
    this.#plan();
  }
}
