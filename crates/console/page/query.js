// Runs rules over history, lists the results, and puts them on the map.

/** @import { MapView } from "./map.js" */
/** @import { TimeBar } from "./time-bar.js" */
/** @import { Diagnostic, Mark, Result, Tally } from "./types.js" */
import { get, Refusal, request } from "./api.js";
import { element, h, keepRows, nothing, patch } from "./dom.js";
import { serverEvents } from "./event-stream.js";
import { clock, count, counted, duration, isFields, reason } from "./format.js";
import { marksOf } from "./places.js";
import { Poller } from "./poller.js";
import { QueryForm } from "./query-form.js";
import { resultRow } from "./result-row.js";

const RULES_PERIOD_MS = 10_000;
/** A query that ends is stopped at this many results. One that goes on live lets the oldest go, and counts them. */
const MAX_KEPT = 10_000;
const MAX_KEPT_CHARACTERS = 32_000_000;
/** Of the list, at first and with each further page. */
const PAGE = 100;
/** As many as the server sends for the live map. */
const MAX_MARKS = 2000;
const BATCH_MS = 250;

/** @type {Record<string, string>} */
const ENDINGS = { done: "Done", limit: "Stopped at the limit", timeout: "Out of time", cancelled: "Cancelled" };

/** @typedef {{result: Result, marks: Mark[], isList: boolean, characters: number, row?: HTMLElement}} Entry */

export class Query {
  #list = element("query-list", HTMLElement);
  #cancel = element("query-cancel", HTMLButtonElement);
  #poller = new Poller(
    RULES_PERIOD_MS,
    async () => this.#form.offer(await get("api/v1/rules")),
    (error) => this.#fail(error),
  );
  /** @type {AbortController | null} To close the connection cancels the query. */
  #connection = null;
  /** @type {Entry[]} The oldest comes first. */
  #entries = [];
  #characters = 0;
  #received = 0;
  #rows = PAGE;
  #follows = false;
  /** Empty while there is no query. */
  #state = "";
  /** @type {Tally | null} */
  #tally = null;
  #timer = 0;
  #form;
  #map;
  #time;

  /**
   * @param {MapView} map
   * @param {TimeBar} time
   * @param {boolean} mayChange
   */
  constructor(map, time, mayChange) {
    this.#form = new QueryForm(mayChange);
    this.#map = map;
    this.#time = time;
    element("query-form", HTMLFormElement).addEventListener("submit", (event) => {
      event.preventDefault();
      this.#run();
    });
    this.#cancel.addEventListener("click", () => {
      if (this.#connection) this.#end(ENDINGS.cancelled);
      else this.#reset();
    });
    element("query-more", HTMLButtonElement).addEventListener("click", () => {
      this.#rows += PAGE;
      this.#show();
    });
    time.addEventListener("time", () => this.#mark());
    time.addEventListener("span", () => this.#form.suggest(time.span()));
    this.#show();
  }

  /** @param {boolean} isOn A query runs on while its panel is hidden. */
  turn(isOn) {
    this.#poller.turn(isOn);
  }

  #reset() {
    this.#entries = [];
    this.#characters = this.#received = 0;
    this.#rows = PAGE;
    this.#tally = null;
    this.#map.overlay.box = null;
    patch(element("query-error", HTMLElement));
    patch(element("query-notes", HTMLElement));
    this.#end("");
  }

  async #run() {
    this.#reset();
    const connection = new AbortController();
    try {
      const { body, box } = this.#form.read(this.#time.span(), this.#map.camera);
      this.#follows = "follow" in body;
      this.#connection = connection;
      this.#state = "Running";
      this.#map.overlay.box = box;
      this.#show();
      const limited = JSON.stringify(this.#follows ? body : { ...body, limit: MAX_KEPT });
      const response = await request("api/v1/queries", { method: "POST", body: limited, signal: connection.signal });
      for await (const { name, data } of serverEvents(response)) {
        if (connection.signal.aborted) return;
        if (data) this.#hear(name, data);
      }
      throw new Error("The connection to the server broke.");
    } catch (error) {
      if (connection.signal.aborted) return;
      this.#fail(error);
      this.#end("Failed");
    }
  }

  /**
   * @param {string} name
   * @param {string} data
   */
  #hear(name, data) {
    const said = JSON.parse(data);
    if (!name) this.#keep(said, data.length);
    if (name === "ready" && this.#follows) this.#state = "Catching up";
    if (name === "mode") this.#state = said.mode === "push" ? "Live" : "Catching up";
    if (name === "progress" || name === "end") this.#tally = said;
    if (name === "missing" || name === "stopped") element("query-notes", HTMLElement).append(h("p", {}, said.text));
    if (name === "end" && !Object.hasOwn(ENDINGS, said.reason)) this.#fail(said.error);
    if (name === "end") return this.#end(`${ENDINGS[said.reason] ?? "Failed"} after ${duration(said.elapsed_ms)}`);
    this.#timer ||= setTimeout(() => this.#show(), BATCH_MS);
  }

  /**
   * @param {Result} result
   * @param {number} characters
   */
  #keep(result, characters) {
    const listsEvents = (/** @type {unknown} */ value) => Array.isArray(value) && value.every(isFields);
    const isList = Object.values(result.event).some(listsEvents) && typeof result.event.lat !== "number";
    this.#entries.push({ result, marks: marksOf(result), isList, characters });
    this.#characters += characters;
    this.#received += 1;
    while (this.#entries.length > MAX_KEPT || this.#characters > MAX_KEPT_CHARACTERS) {
      this.#characters -= this.#entries.shift()?.characters ?? 0;
    }
  }

  /** @param {unknown} error */
  #fail(error) {
    const found = /** @type {Diagnostic[]} */ ((error instanceof Refusal && error.body.diagnostics) || []);
    const lines = found.map(({ file, line, column, message, help }) => {
      const place = [file, line, column].filter(Boolean).join(":");
      return `${place && `${place}: `}${message}${help ? ` (${help})` : ""}`;
    });
    patch(element("query-error", HTMLElement), lines.join("\n") || reason(error));
  }

  /** @param {string} state */
  #end(state) {
    this.#connection?.abort();
    this.#connection = null;
    this.#state = state;
    this.#show();
  }

  #show() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const [kept, tally] = [this.#entries.length, this.#tally];
    this.#cancel.disabled = !this.#state;
    patch(this.#cancel, this.#connection ? "Cancel" : "Clear");
    const source = tally && ` from ${counted(tally.inputs, "event")}`;
    const dropped = kept < this.#received && `; the last ${count(kept)} are kept`;
    const reached = this.#connection && typeof tally?.at === "number" && `, up to ${clock(tally.at)}`;
    const summary = this.#state ? [h("strong", {}, this.#state), ": ", counted(this.#received, "result")] : [];
    patch(element("query-tally", HTMLElement), ...summary, source, reached, dropped);
    element("query-more", HTMLElement).hidden = kept <= this.#rows;
    this.#mark();
    const page = this.#follows ? this.#entries.slice(-this.#rows).reverse() : this.#entries.slice(0, this.#rows);
    if (page.length === 0) return this.#list.replaceChildren(this.#emptiness());
    keepRows(
      this.#list,
      page.map((entry) => this.#row(entry)),
    );
  }

  /** Every result that is a place, and of each stream that lists places, its latest list by the map's time. */
  #mark() {
    const at = this.#time.at ?? Number.POSITIVE_INFINITY;
    const lists = this.#entries.filter(({ isList, result }) => isList && result.at <= at);
    const latest = new Map(lists.map((entry) => [entry.result.type, entry]));
    const shown = [...this.#entries.filter(({ isList }) => !isList), ...latest.values()];
    const marks = shown.flatMap((entry) => entry.marks);
    this.#map.overlay.marks = this.#state && this.#state !== "Failed" ? marks.slice(-MAX_MARKS) : null;
    this.#map.redraw();
  }

  /** @param {Entry} entry */
  #row(entry) {
    const locate = () => {
      this.#time.seek(entry.result.at);
      this.#map.fit(this.#map.boxOf(entry.marks));
    };
    entry.row ??= resultRow(entry.result, () => locate);
    return entry.row;
  }

  #emptiness() {
    if (!this.#state) return nothing("Ask the past", "A query runs rules over stored events. It publishes nothing.");
    return nothing(this.#connection ? "No results yet" : "No results");
  }
}
