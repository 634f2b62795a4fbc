// Tables of the deployment's members, with their load.

/** @import { Child } from "./dom.js" */
/** @import { Rates } from "./rates.js" */
/** @import { Member, Status } from "./types.js" */
import { h, nothing } from "./dom.js";
import { bytes, count, duration, rough } from "./format.js";

/** @typedef {Record<string, (member: Member) => Child>} Columns By their headings. */

/**
 * @param {Status} status
 * @param {Rates} rates
 */
export function memberTables(status, rates) {
  const rate = (/** @type {string} */ counter) => (/** @type {Member} */ member) =>
    spelt(rates.of(member, counter), rough);
  /** @type {[title: string, members: Member[], columns: Columns][]} */
  const needed = [
    [
      "Gateways",
      status.gateways,
      {
        Connections: figure("connections", count),
        "Events/s": rate("on_time"),
        Late: lateShare,
        Refused: figure("refused", count),
        Lag: figure("lag_ms", duration),
        Log: figure("log_bytes", bytes),
      },
    ],
    [
      "Processing nodes",
      status.nodes,
      { Slices: figure("slices", count), "Messages/s": rate("handled"), Lag: figure("lag_ms", duration), Load: load },
    ],
  ];
  /** @type {typeof needed} */
  const optional = [
    [
      "Sources",
      status.sources,
      {
        Feed: ({ connected }) => (connected ? "connected" : "away"),
        "Events/s": rate("on_time"),
        Late: lateShare,
        Refused: figure("refused", count),
        Unreadable: figure("unreadable", count),
        Lag: figure("lag_ms", duration),
      },
    ],
    [
      "Sinks",
      status.sinks,
      {
        Stream: ({ stream }) => String(stream),
        "Events/s": rate("stored"),
        Stored: figure("stored", count),
        Waiting: figure("waiting", count),
        Refused: figure("refused", count),
        Dropped: figure("dropped", count),
      },
    ],
    [
      "Balancers",
      status.balancers,
      { Role: ({ leads }) => (leads ? "leads" : "standby"), Epoch: figure("epoch", count) },
    ],
    [
      "Courier",
      status.couriers,
      { Listeners: figure("listeners", count), Waiting: figure("waiting", count), Dropped: figure("dropped", count) },
    ],
    ["Reference tables", status.tables, { Rows: figure("rows", count), Versions: figure("versions", count) }],
  ];
  return [...needed, ...optional.filter(([, members]) => members.length > 0)].map(([title, members, columns]) => {
    const rows = members.map((member) => [nameOf(member), ...Object.values(columns).map((cell) => cell(member))]);
    const content = rows.length > 0 ? table(["Name", ...Object.keys(columns)], rows) : nothing("None runs");
    return h("section", { class: "card" }, h("header", {}, h("h2", {}, title)), h("div", { class: "wide" }, content));
  });
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, ...rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell))))),
  );
}

/** @param {Member} member */
function nameOf({ name, fault, leaving, assigned }) {
  const state = fault ? "fault" : leaving ? "leaving" : assigned === false && "joining";
  const tag = state && h("span", { class: fault ? "tag bad" : "tag", title: fault }, state);
  return h("span", { class: "member" }, name, tag);
}

/**
 * @param {string} field
 * @param {(value: number) => string} spell
 */
function figure(field, spell) {
  return (/** @type {Member} */ member) => spelt(member[field], spell);
}

/**
 * @param {unknown} value
 * @param {(value: number) => string} spell
 */
function spelt(value, spell) {
  return typeof value === "number" && Number.isFinite(value) ? spell(value) : "–";
}

/** @param {Member} member */
function lateShare({ late, on_time }) {
  return spelt(Number(late) / (Number(late) + Number(on_time)), (share) => `${rough(100 * share)} %`);
}

/** @param {Member} member */
function load({ load }) {
  const meter = typeof load === "number" && h("meter", { value: load, "aria-label": "Share of one core" });
  const cores = spelt(load, (value) => `${value.toFixed(2)} cores`);
  return h("span", { class: "load" }, meter, cores);
}
