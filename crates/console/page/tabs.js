// A row of tabs, each of which shows the panel that its `aria-controls` names.

import { element } from "./dom.js";

/**
 * Gives a function that opens a panel by its id.
 * @param {HTMLElement} list
 * @param {() => void} [changed]
 */
export function tabs(list, changed) {
  const all = [...list.querySelectorAll("button")];
  /** @param {HTMLElement} tab */
  const panelOf = (tab) => tab.getAttribute("aria-controls") ?? "";
  /** @param {string} panel */
  const open = (panel) => {
    for (const tab of all) {
      const isOpen = panelOf(tab) === panel;
      tab.setAttribute("aria-selected", String(isOpen));
      tab.tabIndex = isOpen ? 0 : -1;
      element(panelOf(tab), HTMLElement).hidden = !isOpen;
    }
    changed?.();
  };
  all.forEach((tab, place) => {
    tab.addEventListener("click", () => open(panelOf(tab)));
    tab.addEventListener("keydown", ({ key }) => {
      if (key !== "ArrowLeft" && key !== "ArrowRight") return;
      const next = all[(place + all.length + (key === "ArrowLeft" ? -1 : 1)) % all.length];
      next.focus();
      open(panelOf(next));
    });
  });
  return open;
}
