// The map's view: the live map, and the panels beside it.

/** @import { Audience } from "./messages.js" */
/** @import { Session } from "./types.js" */
import { element } from "./dom.js";
import { Feed } from "./feed.js";
import { Fences } from "./fences.js";
import { Finder } from "./finder.js";
import { LiveMap } from "./live-map.js";
import { Messages } from "./messages.js";
import { Query } from "./query.js";
import { tabs } from "./tabs.js";

export class Station {
  #isOn = false;
  #live;
  #fences;
  #finder;
  #messages;
  #query;

  /** @param {Session} session */
  constructor(session) {
    this.#live = new LiveMap(session);
    const { map, time } = this.#live;
    const { isIndoors } = map.camera;
    // These panels know only latitudes and longitudes.
    for (const tab of isIndoors ? document.querySelectorAll("[aria-controls=nodes], [aria-controls=fences]") : []) {
      tab.remove();
    }
    element("nodes", HTMLElement).hidden = element("fences", HTMLElement).hidden = true;
    const open = tabs(element("side-tabs", HTMLElement), () => this.turn(this.#isOn));
    /**
     * @param {Audience} audience
     * @param {string} name
     */
    const compose = (audience, name) => {
      open("messages");
      this.#messages.address(audience, name);
    };
    this.feed = new Feed(map);
    this.#fences = new Fences(map, session.may_change, compose);
    this.#finder = new Finder(map, time, session.may_change, compose);
    this.#query = new Query(map, time, session.may_change);
    this.#messages = new Messages(session.may_change, (name) => this.#fences.shape(name));
    map.addEventListener("pick", () => map.chosen !== null && !isIndoors && open("nodes"));
    document.addEventListener("keydown", (event) => {
      const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
      if (event.key !== "/" || !this.#isOn || isTyping || isIndoors) return;
      event.preventDefault();
      open("nodes");
      element("node-search", HTMLInputElement).select();
    });
    open("events");
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    this.#isOn = isOn;
    this.#live.turn(isOn);
    this.feed.turn(isOn);
    this.#fences.turn(isOn && !this.#live.map.camera.isIndoors);
    this.#finder.turn(isOn && (!element("nodes", HTMLElement).hidden || this.#live.map.follows));
    this.#query.turn(isOn && !element("query", HTMLElement).hidden);
    this.#messages.turn(isOn && !element("messages", HTMLElement).hidden);
  }
}
