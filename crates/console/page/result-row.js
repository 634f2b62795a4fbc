// One event in a list: a line that opens to show all its fields.

/** @import { Result } from "./types.js" */
import { h } from "./dom.js";
import { clock, dateTime, summary } from "./format.js";

/** An opened event shows this many characters, since laying out megabytes would freeze the page. */
const MAX_DETAIL = 20_000;

/**
 * @param {Result} result
 * @param {() => (() => void) | null} locator Gives what shows it on the map, if it has a place there.
 */
export function resultRow({ type, at, event }, locator) {
  const head = h(
    "summary",
    {},
    h("span", { class: type === "ClusterList" ? "stream of-clusters" : "stream" }, type),
    h("time", { title: `${dateTime(at)} UTC` }, clock(at)),
    h("span", { class: "gist" }, summary(event)),
  );
  const row = h("details", { class: "result" }, head);
  const fill = () => {
    const json = JSON.stringify(event, null, 2);
    const rest = json.length > MAX_DETAIL ? `\n… and ${json.length - MAX_DETAIL} more characters` : "";
    const locate = locator();
    if (locate) row.append(h("button", { type: "button", click: locate }, "Show on the map"));
    row.append(h("pre", { tabindex: 0 }, json.slice(0, MAX_DETAIL) + rest));
  };
  row.addEventListener("toggle", fill, { once: true });
  return row;
}
