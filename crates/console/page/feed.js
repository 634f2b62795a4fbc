// The live events, newest first, with filters.

/** @import { MapView } from "./map.js" */
/** @import { Network, Result, Stream } from "./types.js" */
import { extent } from "./camera.js";
import { element, h, nothing, patch } from "./dom.js";
import { EventStream } from "./event-stream.js";
import { count, counted, dateTime } from "./format.js";
import { marksOf } from "./marks.js";
import { resultRow } from "./result-row.js";

/** What the text filter searches. Older events are let go, and counted. */
const MAX_KEPT = 2000;
const MAX_KEPT_CHARACTERS = 16_000_000;
/** More rows would slow the page, and nobody scrolls that far in a moving list. */
const MAX_ROWS = 150;
/** Events are shown in batches, however fast they come. */
const BATCH_MS = 250;

/** @typedef {{result: Result, text: string, row: HTMLElement | null}} Entry */

export class Feed {
  #list = element("feed-list", HTMLElement);
  #filter = element("feed-filter", HTMLInputElement);
  #pause = element("feed-pause", HTMLButtonElement);
  #stream = new EventStream(
    (name, data) => this.#hear(name, data),
    (trouble) => this.#warn(`${trouble} Reconnecting…`),
  );
  /** @type {Entry[]} The oldest comes first. */
  #entries = [];
  #characters = 0;
  #received = 0;
  /** @type {{entries: Entry[], received: number} | null} What there was when the user paused. */
  #paused = null;
  /** @type {Stream[]} */
  #streams = [];
  /** @type {Map<string, boolean>} The streams that the user has switched on or off. */
  #choices = new Map();
  #followed = "";
  #flaw = "";
  #timer = 0;
  #map;

  /** @param {MapView} map */
  constructor(map) {
    this.#map = map;
    this.#filter.addEventListener("input", () => this.#show());
    this.#pause.addEventListener("click", () => {
      this.#paused = this.#paused ? null : { entries: [...this.#entries], received: this.#received };
      patch(this.#pause, this.#paused ? "Resume" : "Pause");
      this.#show();
    });
    element("feed-streams", HTMLElement).addEventListener("change", ({ target }) => {
      if (target instanceof HTMLInputElement) this.#choices.set(target.name, target.checked);
      this.#choose();
    });
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    this.#stream.turn(isOn);
  }

  /** @param {Network} network */
  offer({ streams }) {
    const offered = streams.filter(({ kind }) => kind !== "table");
    const names = (/** @type {Stream[]} */ list) => list.map(({ name, is_output }) => [name, is_output]).join();
    offered.sort((a, b) => Number(b.is_output) - Number(a.is_output) || a.kind.localeCompare(b.kind));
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
    element("feed-streams", HTMLElement).replaceChildren(...boxes);
    this.#choose();
  }

  /**
   * Inputs and inner streams can be huge, so they are followed only if the user asks.
   * @param {Stream} stream
   */
  #wants({ name, kind, is_output }) {
    return this.#choices.get(name) ?? (is_output || kind === "system");
  }

  #choose() {
    const names = this.#streams.filter((stream) => this.#wants(stream)).map(({ name }) => name);
    patch(element("feed-chosen", HTMLElement), `${names.length} of ${counted(this.#streams.length, "stream")}`);
    if (names.join() === this.#followed) return;
    this.#followed = names.join();
    // The server sends the recent events again.
    this.#entries = [];
    this.#characters = 0;
    this.#received = 0;
    this.#paused &&= { ...this.#paused, received: 0 };
    this.#stream.follow(names);
    this.#show();
  }

  /**
   * @param {string} name
   * @param {string} data
   */
  #hear(name, data) {
    if (name === "ready") return this.#warn(this.#flaw);
    const said = JSON.parse(data);
    if (name === "gap") this.#flaw = `Events from ${dateTime(said.from)} to ${dateTime(said.to)} are missing here.`;
    if (name === "flaw") this.#flaw = said.text;
    if (name) return this.#warn(this.#flaw);
    const text = `${said.type} ${JSON.stringify(said.event)}`.toLowerCase();
    this.#entries.push({ result: said, text, row: null });
    this.#characters += text.length;
    this.#received += 1;
    while (this.#entries.length > MAX_KEPT || this.#characters > MAX_KEPT_CHARACTERS) {
      this.#characters -= this.#entries.shift()?.text.length ?? 0;
    }
    this.#timer ||= setTimeout(() => this.#show(), BATCH_MS);
  }

  /** @param {string} text */
  #warn(text) {
    patch(element("feed-warning", HTMLElement), text);
  }

  #show() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const sought = this.#filter.value.trim().toLowerCase();
    const entries = this.#paused?.entries ?? this.#entries;
    const matching = entries.filter(({ text }) => text.includes(sought));
    const rows = matching.slice(-MAX_ROWS).map((entry) => this.#row(entry));
    const tally = sought
      ? `${count(matching.length)} of the latest ${counted(entries.length, "event")} match`
      : `${rows.length < this.#received ? `The latest ${rows.length} of ` : ""}${counted(this.#received, "event")}`;
    const waiting = this.#paused && `Paused, with ${counted(this.#received - this.#paused.received, "newer event")}`;
    patch(element("feed-tally", HTMLElement), waiting || tally);
    if (rows.length === 0) return this.#list.replaceChildren(this.#emptiness(sought));
    // Rows that stay are not moved, so they keep their focus and the list keeps its place.
    const wanted = new Set(/** @type {Element[]} */ (rows));
    for (const old of [...this.#list.children]) if (!wanted.has(old)) old.remove();
    rows.forEach((row, place) => {
      if (!row.isConnected) this.#list.insertBefore(row, rows[place - 1] ?? null);
    });
  }

  /** @param {Entry} entry */
  #row(entry) {
    if (!entry.row) {
      const box = extent(marksOf(entry.result).map(({ lat, lon }) => [lat, lon]));
      entry.row = resultRow(entry.result, box && (() => this.#map.fit(box)));
    }
    return entry.row;
  }

  /** @param {string} sought */
  #emptiness(sought) {
    if (!this.#followed) return nothing("No stream is chosen");
    return sought ? nothing("No event matches") : nothing("No events yet", "Results appear here as rules send them.");
  }
}
