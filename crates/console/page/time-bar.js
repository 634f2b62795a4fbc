// The time that the map shows: the present, or any that is stored.

/** @import { Stock } from "./types.js" */
import { get } from "./api.js";
import { clamp } from "./camera.js";
import { element, icon, patch } from "./dom.js";
import { clock, dateTime, parseTime, reason } from "./format.js";
import { Poller } from "./poller.js";

const STOCK_PERIOD_MS = 3000;
/** Nodes glide for as long from one view to the next. */
const PLAY_STEP_MS = 1000;
const DAY_MS = 86_400_000;
/** @type {Record<string, number>} By how many seconds of play each key moves the slider. */
const KEYS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

/** It sends the events `time` when the user or play has moved it, and `span` whenever its ends may have moved. */
export class TimeBar extends EventTarget {
  /** @type {number | null} Null is the present. */
  at = null;
  #slider = element("time-slider", HTMLInputElement);
  #text = element("time-text", HTMLInputElement);
  #play = element("time-play", HTMLButtonElement);
  #live = element("time-live", HTMLButtonElement);
  #length = element("time-span", HTMLSelectElement);
  #speed = element("time-speed", HTMLSelectElement);
  #poller = new Poller(
    STOCK_PERIOD_MS,
    () => this.#takeStock(),
    (error) => this.#explain(`History cannot be read. ${reason(error)}`),
  );
  /** @type {number | null} The earliest stored time. */
  #first = null;
  /** @type {number | null} The event time that the console has reached. */
  #present = null;
  /** @type {number | null} Where the slider ends. It stands still in the past, so that a drag has firm ground. */
  #end = null;
  /** Whether that was the present when it was fixed. */
  #endsLive = true;
  #timer = 0;

  constructor() {
    super();
    this.#slider.addEventListener("input", () => {
      const [from, to] = this.span();
      const share = this.#slider.valueAsNumber;
      this.seek(share === 1 && this.#endsLive ? null : from + share * (to - from));
    });
    this.#slider.addEventListener("keydown", (event) => {
      if (!Object.hasOwn(KEYS, event.key)) return;
      event.preventDefault();
      this.seek(this.#shown() + KEYS[event.key] * this.#stride());
    });
    this.#text.addEventListener("change", () => {
      const time = parseTime(this.#text.value);
      this.#text.ariaInvalid = String(time === null);
      if (time !== null) this.seek(time);
    });
    this.#text.addEventListener("blur", () => this.#show());
    this.#length.addEventListener("change", () => {
      this.#end = null;
      this.#go(this.at);
    });
    this.#play.addEventListener("click", () => this.#setPlaying(!this.plays()));
    this.#live.addEventListener("click", () => this.seek(null));
    this.#setPlaying(false);
    this.#show();
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    this.#poller.turn(isOn);
    if (!isOn) this.#setPlaying(false);
  }

  /** @param {number | null} present */
  reach(present) {
    this.#present = present;
    this.#show();
  }

  /** @param {number | null} time From the present on, it is live. */
  seek(time) {
    this.#setPlaying(false);
    this.#go(time);
  }

  plays() {
    return this.#timer !== 0;
  }

  /**
   * The times at the slider's two ends.
   * @returns {[from: number, to: number]}
   */
  span() {
    const to = this.#end ?? this.#now();
    return [Math.min(Math.max(to - Number(this.#length.value), this.#first ?? to), to), to];
  }

  #now() {
    return this.#present ?? Date.now();
  }

  #shown() {
    return this.at ?? this.#now();
  }

  /** The event time that passes in one step of play. */
  #stride() {
    return PLAY_STEP_MS * Number(this.#speed.value);
  }

  /** @param {number | null} time */
  #go(time) {
    if (time === null || time >= this.#now() || this.#first === null) {
      this.at = this.#end = null;
      this.#endsLive = true;
      this.#setPlaying(false);
    } else {
      const [[from, to], length] = [this.span(), Number(this.#length.value)];
      this.at = Math.round(Math.max(time, this.#first));
      const centred = Math.min(Math.max(this.at + length / 2, this.#first + length), this.#now());
      const end = this.at >= Math.floor(from) && this.at <= to ? to : centred;
      if (end !== this.#end) [this.#end, this.#endsLive] = [end, end >= this.#now()];
    }
    this.#show();
    this.dispatchEvent(new Event("time"));
  }

  /** @param {boolean} plays */
  #setPlaying(plays) {
    clearInterval(this.#timer);
    const step = () => document.hidden || this.#go(this.#shown() + this.#stride());
    this.#timer = plays ? setInterval(step, PLAY_STEP_MS) : 0;
    this.#play.title = this.#play.ariaLabel = plays ? "Pause" : "Play";
    patch(this.#play, icon(plays ? "pause" : "play"));
    if (plays && this.at === null) this.#go(this.span()[0]);
  }

  async #takeStock() {
    /** @type {Stock} */
    const { types } = await get("api/v1/history");
    this.#first = types.length > 0 ? Math.min(...types.map(({ first }) => first)) : null;
    this.#explain("");
    this.#show();
  }

  /** @param {string} trouble */
  #explain(trouble) {
    patch(element("time-trouble", HTMLElement), trouble);
  }

  #show() {
    const [[from, to], shown] = [this.span(), this.#shown()];
    const share = to > from ? clamp((shown - from) / (to - from), 0, 1) : 1;
    this.#slider.disabled = this.#play.disabled = this.#text.disabled = this.#first === null;
    this.#slider.valueAsNumber = share;
    this.#slider.style.setProperty("--share", `${100 * share}%`);
    this.#slider.ariaValueText = this.at === null ? "Live" : `${dateTime(shown)} UTC`;
    this.#live.ariaPressed = String(this.at === null);
    if (document.activeElement !== this.#text) {
      this.#text.value = dateTime(shown);
      this.#text.ariaInvalid = null;
    }
    const spell = this.#now() - from < DAY_MS ? clock : dateTime;
    patch(element("time-from", HTMLElement), this.#first === null ? "Nothing is stored yet" : spell(from));
    patch(element("time-to", HTMLElement), this.#first !== null && (this.#endsLive ? "now" : spell(to)));
    this.dispatchEvent(new Event("span"));
  }
}
