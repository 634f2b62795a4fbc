// What a query is to run, and on which events.

import { element, h, patch } from "./dom.js";
/** @import { Camera } from "./camera.js" */
/** @import { Box, Rules } from "./types.js" */
import { Draft } from "./draft.js";
import { dateTime, parseTime } from "./format.js";

/** No network has such a name. */
const [TEXT, DRAFT] = ["/text", "/draft"];

export class QueryForm {
  #choice = element("query-rules", HTMLSelectElement);
  #text = element("query-text", HTMLTextAreaElement);
  #set = element("query-set", HTMLInputElement);
  #from = element("query-from", HTMLInputElement);
  #to = element("query-to", HTMLInputElement);
  #inView = element("query-area", HTMLInputElement);
  #follow = element("query-follow", HTMLInputElement);
  /** @type {Rules | null} */
  #rules = null;
  #mayChange;

  /** @param {boolean} mayChange */
  constructor(mayChange) {
    this.#mayChange = mayChange;
    element("query-form", HTMLFormElement).addEventListener("change", () => {
      this.#text.hidden = this.#choice.value !== TEXT;
      this.#to.disabled = this.#follow.checked;
    });
    this.#text.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) this.#text.form?.requestSubmit();
    });
  }

  /** @param {Rules} rules */
  offer(rules) {
    const [chosen, disabled] = [this.#choice.value, !this.#mayChange];
    this.#rules = rules;
    patch(
      this.#choice,
      h("option", { value: "" }, "The networks that run"),
      h("option", { value: TEXT, disabled }, "Rules that I write here"),
      h("option", { value: DRAFT, disabled }, "My draft"),
      h("optgroup", { label: "One network" }, ...rules.available.map((value) => h("option", { value }, value))),
    );
    this.#choice.value = chosen;
  }

  /**
   * An empty field stands for that end of the slider.
   * @param {[from: number, to: number]} span
   */
  suggest([from, to]) {
    this.#from.placeholder = dateTime(from);
    this.#to.placeholder = dateTime(to);
  }

  /**
   * The body of the request. It throws if a field cannot be read.
   * @param {[from: number, to: number]} span
   * @param {Camera} camera
   * @returns {{body: Record<string, unknown>, box: Box | null}}
   */
  read([from, to], camera) {
    const [box, follow] = [this.#inView.checked ? camera.box() : null, this.#follow.checked];
    const times = { from: timeIn(this.#from, from), ...(follow ? { follow } : { to: timeIn(this.#to, to) }) };
    return { body: { ...this.#chosen(), set: parameters(this.#set.value), ...times, box: box?.join(",") }, box };
  }

  #chosen() {
    const { value } = this.#choice;
    if (value === TEXT) return { rules: this.#text.value };
    if (value !== DRAFT) return { networks: value ? [value] : [] };
    const draft = new Draft();
    if (this.#rules) draft.rebase(this.#rules);
    const { files, networks } = { networks: [], ...draft.body() };
    return { files, networks };
  }
}

/**
 * @param {HTMLInputElement} input
 * @param {number} usual
 */
function timeIn({ value }, usual) {
  const time = value.trim() ? parseTime(value) : Math.floor(usual);
  if (time === null) throw new Error(`“${value}” is not a time such as ${dateTime(usual)}.`);
  return time;
}

/** @param {string} text As in `D=100m, CN=5`. */
function parameters(text) {
  const pairs = text.split(/[\s,]+(?=\w+\s*=)/).filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, name, value] = pair.match(/^\s*(\w+)\s*=(.*)$/) ?? [];
      if (!name) throw new Error(`Write “${pair}” as NAME=VALUE.`);
      return [name, value.trim()];
    }),
  );
}
