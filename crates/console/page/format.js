// Numbers, times and events, as people read them. Times are UTC, as everywhere in Throng.

/** @import { Fields, GeoJson } from "./types.js" */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const ROUGH = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
/** A line of the feed shows no more than this, so longer text would only slow the layout. */
const MAX_SUMMARY = 240;

/** @param {number} value */
export function count(value) {
  return WHOLE.format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} value */
export function rough(value) {
  return value >= 100 ? count(value) : ROUGH.format(Math.round(value * 100) / 100);
}

/** @param {number} time */
export function dateTime(time) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : date.toISOString().slice(0, -5).replace("T", " ");
}

/** @param {number} time */
export function clock(time) {
  return dateTime(time).slice(-8);
}

/**
 * Reads what `dateTime` writes, perhaps without its seconds or its time of day.
 * @param {string} text
 */
export function parseTime(text) {
  const [, day, time = "00:00"] = text.trim().match(/^(\d{4}-\d\d-\d\d)(?:[ T]([\d:.]+))? ?(?:Z|UTC)?$/) ?? [];
  const read = Date.parse(`${day}T${time}Z`);
  return Number.isNaN(read) || !dateTime(read).startsWith(day) ? null : read;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = milliseconds / 1000;
  if (seconds < 1) return `${count(milliseconds)} ms`;
  if (seconds < 120) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  if (seconds < 7200) return `${count(seconds / 60)} min`;
  return seconds < 172_800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86_400)} days`;
}

/** @param {number} size */
export function bytes(size) {
  const step = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${rough(size / 1000 ** step)} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

/** @param {string} hash */
export function version(hash) {
  return hash.slice(0, 8);
}

/**
 * An event on one line, with its position last. A list gives its length, and then its members.
 * @param {Fields} fields
 */
export function summary(fields) {
  let line = "";
  const { lat = null, lon = null, ...others } = fields;
  for (const [name, value] of Object.entries({ ...others, lat, lon })) {
    if (value === null || name === "ts" || isShape(value)) continue;
    if (line.length > MAX_SUMMARY) break;
    line += `${line && " · "}${Array.isArray(value) ? list(name, value) : `${name} ${brief(value)}`}`;
  }
  return line.length > MAX_SUMMARY ? `${line.slice(0, MAX_SUMMARY)}…` : line;
}

/**
 * @param {unknown} value
 * @returns {string}
 */
export function brief(value) {
  if (typeof value === "number") return String(Number(value.toFixed(5)));
  if (!isFields(value)) return Array.isArray(value) ? `[${value.slice(0, 8).map(brief).join(", ")}]` : String(value);
  if (typeof value.id !== "string") return `{${summary(value)}}`;
  return typeof value.neighbors === "number" ? `${value.id} (${count(value.neighbors)})` : value.id;
}

/**
 * @param {unknown} value
 * @returns {value is Fields}
 */
export function isFields(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * @param {unknown} value
 * @returns {value is GeoJson}
 */
export function isShape(value) {
  return isFields(value) && typeof value.type === "string" && Array.isArray(value.coordinates ?? value.geometries);
}

/** @param {unknown} error */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} name
 * @param {unknown[]} members
 */
function list(name, members) {
  if (members.length === 0) return `no ${name}`;
  if (members.length <= 3 && members.every((member) => typeof member === "number")) return `${name} ${brief(members)}`;
  const shown = members.slice(0, 8).map(brief);
  const noun = members.length === 1 ? name.replace(/s$/, "") : name;
  return `${count(members.length)} ${noun}: ${shown.join(", ")}${members.length > shown.length ? ", …" : ""}`;
}
