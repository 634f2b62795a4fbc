// Follows server-sent events. `EventSource` cannot send a token, so this reads them with `fetch`.

import { request, withQuery } from "./api.js";
import { reason } from "./format.js";

const RETRY_MS = 2000;
/** Enough past events to fill the feed's first screens. */
const RECENT = 50;

/** It rests while it is off or the tab is hidden, and then goes on from the last event that it had. */
export class EventStream {
  /** @type {string[]} */
  #types = [];
  #lastId = "";
  #isOn = false;
  /** @type {AbortController | null} */
  #connection = null;
  #heard;
  #troubled;

  /**
   * @param {(name: string, data: string) => void} heard The name is empty for an event of a stream.
   * @param {(trouble: string) => void} troubled
   */
  constructor(heard, troubled) {
    this.#heard = heard;
    this.#troubled = troubled;
    document.addEventListener("visibilitychange", () => this.#restart());
  }

  /** @param {string[]} types */
  follow(types) {
    this.#types = types;
    this.#lastId = "";
    this.#restart();
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    if (isOn === this.#isOn) return;
    this.#isOn = isOn;
    this.#restart();
  }

  #restart() {
    this.#connection?.abort();
    this.#connection = this.#isOn && !document.hidden && this.#types.length > 0 ? new AbortController() : null;
    if (this.#connection) this.#persist(this.#connection.signal);
  }

  /** @param {AbortSignal} signal */
  async #persist(signal) {
    while (!signal.aborted) {
      const trouble = await this.#read(signal).then(() => "The server ended the feed.", reason);
      if (signal.aborted) return;
      this.#troubled(trouble);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** @param {AbortSignal} signal */
  async #read(signal) {
    const types = this.#types.join(",");
    const url = withQuery("api/v1/events", this.#lastId ? { types } : { types, recent: RECENT });
    const response = await request(url, { signal, headers: this.#lastId ? { "Last-Event-ID": this.#lastId } : {} });
    for await (const { name, data, id } of serverEvents(response)) {
      if (signal.aborted) return;
      this.#lastId = id ?? this.#lastId;
      if (name === "end") throw new Error(`The server ended the feed: ${JSON.parse(data).error}.`);
      if (name || data) this.#heard(name, data);
    }
  }
}

/** @param {Response} response */
export async function* serverEvents(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
    const blocks = (rest + part.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const lines of blocks.map((block) => block.split("\n"))) {
      /** @param {string} field */
      const values = (field) =>
        lines.filter((line) => line.startsWith(`${field}:`)).map((line) => line.slice(field.length + 1).trimStart());
      yield { name: values("event").at(0) ?? "", data: values("data").join("\n"), id: values("id").pop() };
    }
  }
}
