// A text editor: a transparent textarea, which gives the browser's own editing and undo, over a coloured copy.

/** @import { Diagnostic } from "./types.js" */
import { element, h } from "./dom.js";
import { highlight, spanOf } from "./highlight.js";

export class Editor {
  #input = element("editor-input", HTMLTextAreaElement);
  #path = "";
  /** @type {Diagnostic[]} */
  #diagnostics = [];

  /**
   * @param {boolean} mayChange
   * @param {(text: string) => void} edited
   */
  constructor(mayChange, edited) {
    this.#input.readOnly = !mayChange;
    this.#input.addEventListener("input", () => {
      // Their places no longer hold.
      this.mark([]);
      edited(this.#input.value);
    });
    this.#input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing || !mayChange) return;
      const before = this.#input.value.slice(0, this.#input.selectionStart);
      const indent = before.slice(before.lastIndexOf("\n") + 1).match(/^[ \t]+/)?.[0];
      // Nothing else inserts text and keeps the history for undo.
      if (indent && document.execCommand("insertText", false, `\n${indent}`)) event.preventDefault();
    });
  }

  /**
   * @param {string} path
   * @param {string} text
   */
  load(path, text) {
    if (path === this.#path && text === this.#input.value) return;
    if (path !== this.#path) element("editor", HTMLElement).scrollTo(0, 0);
    this.#path = path;
    this.#input.value = text;
    this.#input.setSelectionRange(0, 0);
    this.#input.ariaLabel = path;
    this.#diagnostics = [];
    this.#paint();
  }

  /** @param {Diagnostic[]} diagnostics Those of other files are passed over. */
  mark(diagnostics) {
    this.#diagnostics = diagnostics.filter(({ file }) => file === this.#path);
    this.#paint();
  }

  /** @param {Diagnostic | null} diagnostic */
  focus(diagnostic) {
    const span = diagnostic && spanOf(this.#input.value, diagnostic);
    if (span) this.#input.setSelectionRange(span.start, span.end);
    this.#input.focus();
    element("editor-lines", HTMLElement).children[(diagnostic?.line ?? 1) - 1]?.scrollIntoView({ block: "nearest" });
  }

  #paint() {
    const text = this.#input.value;
    // A last, empty line needs something on it to take up room.
    element("editor-colours", HTMLElement).replaceChildren(highlight(this.#path, text, this.#diagnostics), " ");
    const numbers = new DocumentFragment();
    for (let line = 1, last = text.split("\n").length; line <= last; line++) {
      const fault = this.#diagnostics.find((diagnostic) => diagnostic.line === line);
      numbers.append(h("div", { class: fault?.severity, title: fault?.message }, String(line)));
    }
    element("editor-lines", HTMLElement).replaceChildren(numbers);
  }
}
