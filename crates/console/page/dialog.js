// Questions that the user must answer before going on.

/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import { reason } from "./format.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child[]} [content]
 * @property {string} verb The text of the button that accepts.
 * @property {boolean} [isForced] Whether there is no way to decline.
 * @property {() => Promise<void> | void} [act] If it throws, the dialog shows why and stays.
 */

/**
 * Gives whether the user accepted.
 * @param {Question} question
 * @returns {Promise<boolean>}
 */
export function ask({ title, content = [], verb, isForced = false, act }) {
  const error = h("p", { class: "error", role: "alert" });
  const accept = h("button", { type: "submit", class: "primary" }, verb);
  const decline = !isForced && h("button", { type: "button", click: () => dialog.close() }, "Cancel");
  /** @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    accept.disabled = true;
    try {
      await act?.();
      dialog.close("accepted");
    } catch (failure) {
      error.textContent = reason(failure);
    }
    accept.disabled = false;
  };
  const form = h("form", { submit }, h("h2", {}, title), ...content, error, h("footer", {}, decline, accept));
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      if (isForced && !dialog.returnValue) return dialog.showModal();
      dialog.remove();
      resolve(dialog.returnValue !== "");
    });
  });
}

/**
 * @param {string} name
 * @param {HTMLElement} control
 */
export function field(name, control) {
  return h("label", { class: "field" }, name, control);
}
