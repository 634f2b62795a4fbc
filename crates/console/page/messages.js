// Sends messages to mobile nodes, and shows what becomes of them.

/** @import { GeoJson, Outcome } from "./types.js" */
import { get, Refusal, send } from "./api.js";
import { element, h, nothing, patch } from "./dom.js";
import { clock, count, reason } from "./format.js";
import { Poller } from "./poller.js";

/** @typedef {"node" | "group" | "area" | "all"} Audience */
/** @typedef {{name: string, to: string, body: string, at: number, outcome: Outcome | null, isLost: boolean}} Sent */

const PERIOD_MS = 1000;
/** Each unsettled one costs a request a second. The outcomes of older ones are still in the feed. */
const MAX_SENT = 20;
/** @type {Record<string, string>} */
const TARGET_LABELS = { node: "Node's id", group: "Group's name", area: "Fence's name", all: "" };

export class Messages {
  #audience = element("message-audience", HTMLSelectElement);
  #target = element("message-target", HTMLInputElement);
  #body = element("message-body", HTMLTextAreaElement);
  #error = element("message-error", HTMLElement);
  #poller = new Poller(
    PERIOD_MS,
    () => this.#refresh(),
    (error) => patch(this.#error, `Outcomes cannot be read. ${reason(error)}`),
  );
  /** @type {Sent[]} The newest comes first. */
  #sent = [];
  #shapeOf;

  /**
   * @param {boolean} mayChange
   * @param {(fence: string) => GeoJson | null} shapeOf
   */
  constructor(mayChange, shapeOf) {
    this.#shapeOf = shapeOf;
    const fields = element("message-fields", HTMLFieldSetElement);
    fields.disabled = !mayChange;
    this.#audience.addEventListener("change", () => this.#relabel());
    element("message-form", HTMLFormElement).addEventListener("submit", async (event) => {
      event.preventDefault();
      fields.disabled = true;
      patch(this.#error, await this.#send().then(() => null, reason));
      fields.disabled = false;
      this.#body.focus();
    });
    this.#relabel();
    this.#show();
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    this.#poller.turn(isOn);
  }

  /**
   * @param {Audience} audience
   * @param {string} name
   */
  address(audience, name) {
    this.#audience.value = audience;
    this.#target.value = name;
    this.#relabel();
    this.#body.focus();
  }

  #relabel() {
    const label = TARGET_LABELS[this.#audience.value];
    Object.assign(this.#target, { placeholder: label, ariaLabel: label, disabled: !label, hidden: !label });
  }

  async #send() {
    const [audience, target, body] = [this.#audience.value, this.#target.value, this.#body.value];
    const area = audience === "area" && this.#shapeOf(target);
    if (area === null) throw new Error(`There is no fence called “${target}”.`);
    const recipient = area ? JSON.stringify(area) : audience === "all" || target;
    const expires_in = Number(element("message-expiry", HTMLSelectElement).value) || undefined;
    /** @type {{name: string}} */
    const { name } = await send("POST", "api/v1/messages", { body, [audience]: recipient, expires_in });
    const to = { node: target, group: `Group ${target}`, area: `Inside ${target}` }[audience] ?? "Everyone";
    this.#sent = [{ name, to, body, at: Date.now(), outcome: null, isLost: false }, ...this.#sent].slice(0, MAX_SENT);
    this.#body.value = "";
    this.#show();
  }

  async #refresh() {
    for (const sent of this.#sent.filter((sent) => !isSettled(sent))) {
      try {
        sent.outcome = await get(`api/v1/messages/${encodeURIComponent(sent.name)}`);
      } catch (error) {
        if (!(error instanceof Refusal && error.status === 404)) throw error;
        sent.isLost = true;
      }
    }
    this.#show();
  }

  #show() {
    const rows = this.#sent.map((sent) => {
      const [kind, verdict] = verdictOf(sent);
      return h(
        "article",
        { class: "sent" },
        h("header", {}, h("strong", { class: "name" }, sent.to), h("time", {}, clock(sent.at))),
        h("p", {}, sent.body),
        h("span", { class: `tag ${kind}` }, verdict),
      );
    });
    const empty =
      rows.length === 0 && nothing("Nothing sent yet", "A node that is away gets its messages on its return.");
    patch(element("message-list", HTMLElement), ...rows, empty);
  }
}

/** @param {Sent} sent */
function isSettled({ outcome, isLost }) {
  if (!outcome) return isLost;
  const { recipients, delivered, expired, refusal } = outcome;
  return isLost || refusal !== null || (recipients !== null && delivered + expired >= recipients);
}

/** @param {Sent} sent */
function verdictOf(sent) {
  const { recipients = null, delivered = 0, expired = 0, refusal = null } = sent.outcome ?? {};
  if (sent.isLost) return ["warn", "The server no longer knows its outcome"];
  if (refusal !== null) return ["bad", `Refused: ${refusal}`];
  if (recipients === null) return ["", "Stored, and on its way"];
  if (recipients === 0) return ["warn", "No node listens there"];
  const tally = `Delivered to ${count(delivered)} of ${count(recipients)}`;
  return expired > 0 ? ["warn", `${tally}, expired for ${count(expired)}`] : [isSettled(sent) ? "good" : "", tally];
}
