// The choice of the streams that the feed follows.

/** @import { Network, Stream } from "./types.js" */
import { element, h, patch } from "./dom.js";
import { counted } from "./format.js";

/** Each node makes these, so they would push the results out of sight. */
const CONNECTIONS = ["MNConnected", "MNDisconnected"];

export class StreamPicker {
  /** @type {string[]} */
  chosen = [];
  #boxes = element("feed-streams", HTMLElement);
  /** @type {Stream[]} */
  #streams = [];
  /** @type {Map<string, boolean>} The streams that the user has switched on or off. */
  #choices = new Map();
  #changed;

  /** @param {(streams: string[]) => void} changed */
  constructor(changed) {
    this.#changed = changed;
    this.#boxes.addEventListener("change", ({ target }) => {
      if (target instanceof HTMLInputElement) this.#choices.set(target.name, target.checked);
      this.#choose();
    });
  }

  /** @param {Network} network */
  offer({ streams }) {
    const offered = streams.filter(({ kind }) => kind !== "table");
    offered.sort((a, b) => Number(b.is_output) - Number(a.is_output) || a.kind.localeCompare(b.kind));
    const names = (/** @type {Stream[]} */ list) => list.map(({ name, is_output }) => [name, is_output]).join();
    if (names(offered) === names(this.#streams)) return;
    this.#streams = offered;
    const boxes = offered.map((stream) =>
      h(
        "label",
        {},
        h("input", { type: "checkbox", name: stream.name, checked: this.#wants(stream) }),
        h("span", { class: "name" }, stream.name),
        h("span", { class: "note" }, stream.is_output ? "output" : stream.kind),
      ),
    );
    this.#boxes.replaceChildren(...boxes);
    this.#choose();
  }

  /**
   * Inputs and inner streams can be huge, so they are followed only if the user asks.
   * @param {Stream} stream
   */
  #wants({ name, kind, is_output }) {
    return this.#choices.get(name) ?? (is_output || (kind === "system" && !CONNECTIONS.includes(name)));
  }

  #choose() {
    const names = this.#streams.filter((stream) => this.#wants(stream)).map(({ name }) => name);
    patch(element("feed-chosen", HTMLElement), `${names.length} of ${counted(this.#streams.length, "stream")}`);
    if (names.join() === this.chosen.join()) return;
    this.chosen = names;
    this.#changed(names);
  }
}
