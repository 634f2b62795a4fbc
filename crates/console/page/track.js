// The stored way of the chosen node, over the slider's span.

/** @import { MapView } from "./map.js" */
/** @import { TimeBar } from "./time-bar.js" */
/** @import { Track as Stored } from "./types.js" */
import { get } from "./api.js";
import { extent } from "./camera.js";
import { h } from "./dom.js";
import { clock, count, counted, duration, reason } from "./format.js";

/** A track that ends at the present grows. */
const RENEW_MS = 5000;

export class Track {
  /** @type {{id: string, span: string, at: number, note: string} | null} What was last asked for. */
  #asked = null;
  #map;
  #time;

  /**
   * @param {MapView} map
   * @param {TimeBar} time
   */
  constructor(map, time) {
    this.#map = map;
    this.#time = time;
  }

  isShown() {
    return this.#asked !== null && this.#asked.id === this.#map.chosen;
  }

  /** @param {string | null} id */
  show(id) {
    this.#asked = id === null ? null : { id, span: "", at: 0, note: "" };
    this.#map.overlay.track = [];
    this.#map.redraw();
  }

  /** Asks again if the span has changed. Gives a line on what is drawn. */
  async refresh() {
    const [asked, [from, to]] = [this.#asked, this.#time.span().map(Math.floor)];
    if (!asked) return null;
    const span = this.#time.at === null ? "live" : `${from} ${to}`;
    if (asked.span !== span || (span === "live" && performance.now() > asked.at + RENEW_MS)) {
      const isFirst = !asked.span;
      Object.assign(asked, { span, at: performance.now() });
      const reading = get(`api/v1/history/nodes/${encodeURIComponent(asked.id)}`, { from, to: to + 1 });
      asked.note = await reading.then((track) => (asked === this.#asked ? this.#draw(track, isFirst) : ""), reason);
    }
    return h("p", { class: "note", role: "status" }, asked.note);
  }

  /**
   * @param {Stored} track
   * @param {boolean} fits
   */
  #draw({ points, total, missing }, fits) {
    this.#map.overlay.track = points.map(([, lat, lon]) => [lat, lon]);
    if (fits) this.#map.fit(extent(this.#map.overlay.track));
    this.#map.redraw();
    const [first, last] = [points.at(0), points.at(-1)];
    const share = `${points.length < total ? `${count(points.length)} of ` : ""}${counted(total, "report")}`;
    const drawn = first && last ? `${share} in ${duration(last[0] - first[0])}, up to ${clock(last[0])}.` : null;
    return [drawn ?? "No report is stored in the slider's span.", ...missing].join(" ");
  }
}
