// The user's changes to the rules, until they are deployed. They outlive a reload of the tab.

/** @import { Rules } from "./types.js" */

const STORAGE_KEY = "throng.draft";

/** @typedef {{text: string | null, original: string | null}} Edit Null stands for no file. */

export class Draft {
  /** @type {Rules} What the repository has. */
  rules = { base: "", running: null, is_deployed: true, networks: [], available: [], files: [] };
  /** Whether the browser had room to store it. */
  isStored = true;
  /** @type {Map<string, Edit>} */
  #edits;
  /** @type {Map<string, boolean>} The networks that the user has switched on or off. */
  #switches;

  constructor() {
    const { edits, switches } = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}");
    this.#edits = new Map(edits);
    this.#switches = new Map(switches);
  }

  /** @param {Rules} rules */
  rebase(rules) {
    this.rules = rules;
    this.#settle();
  }

  /** Those of deleted files too. There are none until the repository has been read. */
  paths() {
    if (!this.rules.base) return [];
    return [...new Set([...this.rules.files.map(({ path }) => path), ...this.#edits.keys()])].sort();
  }

  /** @param {string} path */
  text(path) {
    const edit = this.#edits.get(path);
    return edit ? edit.text : this.saved(path);
  }

  /**
   * With the line ends that a textarea gives.
   * @param {string} path
   */
  saved(path) {
    return this.rules.files.find((file) => file.path === path)?.text.replace(/\r\n?/g, "\n") ?? null;
  }

  /** @param {string} path */
  isInLibrary(path) {
    return this.rules.files.some((file) => file.path === path && file.in_library);
  }

  /** @param {string} path */
  change(path) {
    const edit = this.#edits.get(path);
    if (!edit) return null;
    return edit.text === null ? "deleted" : this.saved(path) === null ? "new" : "edited";
  }

  /**
   * @param {string} path
   * @param {string | null} text
   */
  write(path, text) {
    const earlier = this.#edits.get(path);
    this.#edits.set(path, { text, original: earlier ? earlier.original : this.saved(path) });
    this.#settle();
  }

  /**
   * @param {string} network
   * @param {boolean} runs
   */
  run(network, runs) {
    this.#switches.set(network, runs);
    this.#settle();
  }

  /** Those that would run. */
  networks() {
    const all = new Set([...this.rules.networks, ...this.#switches.keys()]);
    return [...all].filter((name) => this.#switches.get(name) ?? true);
  }

  /** A line for each change, which says if it would overwrite another's. */
  changes() {
    const files = [...this.#edits].map(([path, { original }]) => ({
      text: `${path}: ${this.change(path)}`,
      overwrites: original !== this.saved(path),
    }));
    const switches = [...this.#switches].map(([name, runs]) => `The network ${name} ${runs ? "starts" : "stops"}`);
    return [...files, ...switches.map((text) => ({ text, overwrites: false }))];
  }

  /** As the server takes it. */
  body() {
    const files = Object.fromEntries([...this.#edits].map(([path, { text }]) => [path, text]));
    return this.#switches.size > 0 ? { files, networks: this.networks() } : { files };
  }

  discard() {
    this.#edits.clear();
    this.#switches.clear();
    this.#settle();
  }

  /** Forgets what is no change any more, and stores the rest. */
  #settle() {
    for (const [path, { text }] of this.#edits) if (text === this.saved(path)) this.#edits.delete(path);
    const present = new Set([...this.rules.available, ...this.paths().map(networkOf)]);
    for (const [name, runs] of this.#switches) {
      if (runs === this.rules.networks.includes(name) || !present.has(name)) this.#switches.delete(name);
    }
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ edits: [...this.#edits], switches: [...this.#switches] }));
      this.isStored = true;
    } catch {
      this.isStored = false;
    }
  }
}

/**
 * Null for a file of event types.
 * @param {string} path
 */
export function networkOf(path) {
  return path.match(/^networks\/([^/]+)\//)?.[1] ?? null;
}
