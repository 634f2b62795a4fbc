// Builds the page's elements. Strings only ever become text nodes, so nothing that users wrote is read as markup.

/**
 * @typedef {Node | string | null | undefined | false} Child
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Attributes
 */

/**
 * A function among the attributes listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {Attributes} attributes
 */
export function iconButton(name, label, attributes) {
  return h("button", { type: "button", class: "square", title: label, "aria-label": label, ...attributes }, icon(name));
}

/**
 * @template {Element} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page lacks #${id}`);
  return found;
}

/**
 * What stands in for a list or a view that has nothing to show.
 * @param {string} title
 * @param {Child[]} advice
 */
export function nothing(title, ...advice) {
  return h("div", { class: "nothing" }, h("strong", {}, title), advice.length > 0 && h("p", {}, ...advice));
}

/**
 * Makes `parent` show `children`, and keeps the elements that it can, with their focus, selection and scrolling.
 * Listeners on `children` would be lost, so use `onAction` on the parent.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  wanted.forEach((next, place) => {
    const old = parent.childNodes[place];
    if (!old) {
      parent.append(next);
    } else if (old instanceof Element && next instanceof Element && old.tagName === next.tagName) {
      for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes)
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, ...next.childNodes);
    } else if (!old.isEqualNode(next)) {
      old.replaceWith(next);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * Makes `parent` hold these very rows. Those that stay are not moved, so they keep their focus and the list its place.
 * @param {Element} parent
 * @param {Element[]} rows
 */
export function keepRows(parent, rows) {
  const wanted = new Set(rows);
  for (const old of [...parent.children]) if (!wanted.has(old)) old.remove();
  rows.forEach((row, place) => {
    if (!row.isConnected) parent.insertBefore(row, parent.children[place] ?? null);
  });
}

/**
 * Hears clicks on the descendants that have this `data-action`, and gives their `data-value`.
 * @param {Element} parent
 * @param {string} action
 * @param {(value: string) => void} act
 */
export function onAction(parent, action, act) {
  parent.addEventListener("click", ({ target }) => {
    const source = target instanceof Element ? target.closest("[data-action]") : null;
    if (source?.getAttribute("data-action") === action) act(source.getAttribute("data-value") ?? "");
  });
}

/**
 * The attributes of a button for `onAction`.
 * @param {string} name
 * @param {string | number} value
 */
export function action(name, value = "") {
  return { type: "button", "data-action": name, "data-value": value };
}

/**
 * @template {Element} Kind
 * @param {Kind} target
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function furnish(target, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") target.addEventListener(name, value);
    else if (value === true) target.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) target.setAttribute(name, String(value));
  }
  target.append(...present(children));
  return target;
}

/** @param {Child[]} children */
function present(children) {
  return children.flatMap((child) => (child ? [child] : []));
}

const ICONS = {
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  play: "M4.5 2.8v10.4L13 8z",
  pause: "M5.5 3v10M10.5 3v10",
  back: "M10 3 5 8l5 5",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  message: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
};
