// The results in time order, a page at a time. It keeps to the slider's time as that moves.

/** @import { Result } from "../../page/types.js" */
import { element, nothing, patch } from "../../page/dom.js";
import { count } from "../../page/format.js";
import { resultRow } from "../../page/result-row.js";
import { countUpTo } from "./recording.js";

const PAGE = 100;

export class ResultList {
  #list = element("results", HTMLElement);
  #earlier = element("earlier", HTMLButtonElement);
  #later = element("later", HTMLButtonElement);
  /** The place of the page's first result among those that match. */
  #first = -1;
  /** How many of those have come by the slider's time. */
  #passed = -1;
  #time = 0;
  #matching;
  #locate;

  /**
   * @param {Result[]} results
   * @param {(result: Result) => void} locate
   */
  constructor(results, locate) {
    this.#matching = results;
    this.#locate = locate;
    const filter = element("filter", HTMLInputElement);
    /** @type {string[] | null} */
    let texts = null;
    filter.addEventListener("input", () => {
      const sought = filter.value.trim().toLowerCase();
      texts ??= results.map(({ type, event }) => `${type} ${JSON.stringify(event)}`.toLowerCase());
      this.#matching = results.filter((_, place) => texts?.[place].includes(sought));
      this.#first = this.#passed = -1;
      this.keepTo(this.#time);
    });
    this.#earlier.addEventListener("click", () => this.#turnTo(this.#first - PAGE));
    this.#later.addEventListener("click", () => this.#turnTo(this.#first + PAGE));
  }

  /**
   * @param {number} time
   * @param {boolean} stays Whether to leave the page and its scrolling as they are.
   */
  keepTo(time, stays = false) {
    this.#time = time;
    const passed = countUpTo(this.#matching.length, (place) => this.#matching[place].at, time);
    if (passed === this.#passed) return;
    this.#passed = passed;
    const current = Math.max(0, passed - 1);
    this.#turnTo(stays ? this.#first : current - (current % PAGE));
    if (!stays) this.#list.children[current % PAGE]?.scrollIntoView({ block: "center" });
  }

  /** @param {number} first */
  #turnTo(first) {
    const [all, page] = [this.#matching.length, this.#matching.slice(first, first + PAGE)];
    if (first !== this.#first) {
      this.#first = first;
      const rows = page.map((result) => resultRow(result, () => () => this.#locate(result)));
      this.#list.replaceChildren(...(all > 0 ? rows : [nothing("No results")]));
      this.#list.scrollTo(0, 0);
      patch(
        element("page", HTMLElement),
        all > 0 && `${count(first + 1)}–${count(first + page.length)} of ${count(all)}`,
      );
      this.#earlier.disabled = first === 0;
      this.#later.disabled = first + PAGE >= all;
    }
    [...this.#list.children].forEach(({ classList }, place) => {
      classList.toggle("current", first + place === this.#passed - 1);
      classList.toggle("ahead", first + place >= this.#passed);
    });
  }
}
