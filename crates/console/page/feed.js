// The live events, newest first, with filters.

/** @import { MapView } from "./map.js" */
/** @import { Result } from "./types.js" */
import { action, element, h, keepRows, nothing, onAction, patch } from "./dom.js";
import { EventStream } from "./event-stream.js";
import { clock, count, counted, dateTime } from "./format.js";
import { marksOf } from "./places.js";
import { resultRow } from "./result-row.js";
import { StreamPicker } from "./stream-picker.js";

/** What the text filter searches. Older events are let go, and counted. */
const MAX_KEPT = 2000;
const MAX_KEPT_CHARACTERS = 16_000_000;
/** More rows would slow the page, and nobody scrolls that far in a moving list. */
const MAX_ROWS = 150;
/** Of one stream in one second. A flood, as when all nodes connect, would push the results out of sight. */
const MAX_BURST = 3;
/** Events are shown in batches, however fast they come. */
const BATCH_MS = 250;

/** @typedef {{result: Result, text: string, row?: HTMLElement, fold?: HTMLElement}} Entry */

export class Feed {
  picker = new StreamPicker((streams) => this.#follow(streams));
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
  #flaw = "";
  #timer = 0;
  #map;

  /** @param {MapView} map */
  constructor(map) {
    this.#map = map;
    this.#filter.addEventListener("input", () => this.#show());
    onAction(this.#list, "unfold", (stream) => {
      this.#filter.value = stream;
      this.#show();
    });
    this.#pause.addEventListener("click", () => {
      this.#paused = this.#paused ? null : { entries: [...this.#entries], received: this.#received };
      patch(this.#pause, this.#paused ? "Resume" : "Pause");
      this.#show();
    });
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    this.#stream.turn(isOn);
  }

  /** @param {string[]} streams */
  #follow(streams) {
    // The server sends the recent events again.
    this.#entries = [];
    this.#characters = 0;
    this.#received = 0;
    this.#paused &&= { ...this.#paused, received: 0 };
    this.#stream.follow(streams);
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
    this.#entries.push({ result: said, text });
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
    const rows = this.#rows(matching, sought ? MAX_KEPT : MAX_BURST);
    const tally = sought
      ? `${count(matching.length)} of the latest ${counted(entries.length, "event")} match`
      : `${counted(this.#received, "event")}${rows.length < MAX_ROWS && entries.length === this.#received ? "" : "; the latest are listed"}`;
    const waiting = this.#paused && `Paused, with ${counted(this.#received - this.#paused.received, "newer event")}`;
    patch(element("feed-tally", HTMLElement), waiting || tally);
    if (rows.length === 0) return this.#list.replaceChildren(this.#emptiness(sought));
    keepRows(this.#list, rows.reverse());
  }

  /**
   * The oldest comes first. What is beyond a burst's first events is folded into one row, which counts it.
   * @param {Entry[]} entries
   * @param {number} longest
   */
  #rows(entries, longest) {
    /** @type {Map<string, {length: number}>} */
    const bursts = new Map();
    const shown = entries.flatMap((entry) => {
      const key = `${entry.result.type} ${Math.floor(entry.result.at / 1000)}`;
      const burst = bursts.get(key) ?? { length: 0 };
      bursts.set(key, burst);
      burst.length += 1;
      return burst.length > longest + 1 ? [] : [{ entry, burst, isLast: burst.length > longest }];
    });
    return shown.slice(-MAX_ROWS).map(({ entry, burst, isLast }) => {
      if (!isLast || burst.length === longest + 1) return this.#row(entry);
      entry.fold ??= h("button", { class: "row fold", ...action("unfold", entry.result.type) });
      patch(entry.fold, `${count(burst.length - longest)} more ${entry.result.type} at ${clock(entry.result.at)}`);
      return entry.fold;
    });
  }

  /** @param {Entry} entry */
  #row(entry) {
    const box = () => this.#map.boxOf(marksOf(entry.result));
    entry.row ??= resultRow(entry.result, () => box() && (() => this.#map.fit(box())));
    return entry.row;
  }

  /** @param {string} sought */
  #emptiness(sought) {
    if (this.picker.chosen.length === 0) return nothing("No stream is chosen");
    return sought ? nothing("No event matches") : nothing("No events yet", "Results appear here as rules send them.");
  }
}
