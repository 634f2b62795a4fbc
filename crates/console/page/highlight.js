// Colours the text of rules and of settings, and underlines what diagnostics point at.

/** @import { Diagnostic } from "./types.js" */
import { h } from "./dom.js";

/** Colouring a longer file at each key would make typing slow. */
const MAX_COLOURED = 60_000;

const KEYWORDS = `after all and as asc between by case complex constant context create define delete desc distinct else end
  escape every exists expression false first from full group having in inner insert into irstream is join last left like
  limit match_recognize matched measures merge new not null on or order outer output partition pattern primitive regexp
  right rstream schema select sensor set snapshot table then true unidirectional until update variable when where window`;

/** A group's name is the class of what it matches. */
const EPL = new RegExp(
  [
    String.raw`(?<comment>//.*|/\*[^]*?(?:\*/|$))`,
    String.raw`(?<text>'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")`,
    String.raw`(?<keyword>(?<!\.)\b(?:${KEYWORDS.split(/\s+/).join("|")})\b)`,
    String.raw`(?<call>#\w+|\b[a-z_]\w*(?=\())`,
    String.raw`(?<number>\b\d+(?:\.\d+)?(?:e[+-]?\d+)?)`,
  ].join("|"),
  "gi",
);
const TOML =
  /(?<comment>#.*)|(?<text>"(?:[^"\\\n]|\\.)*"|'[^'\n]*')|(?<keyword>^\[.*\])|(?<number>\b(?:\d[\d._]*|true|false)\b)/gm;

/**
 * @param {string} path
 * @param {string} text
 * @param {Diagnostic[]} diagnostics
 */
export function highlight(path, text, diagnostics) {
  const tokens = text.length > MAX_COLOURED ? [] : [...text.matchAll(path.endsWith(".toml") ? TOML : EPL)];
  const colours = tokens.map(({ 0: token, index, groups = {} }) => ({
    start: index,
    end: index + token.length,
    kind: Object.keys(groups).find((name) => groups[name] !== undefined),
  }));
  const faults = diagnostics.flatMap((diagnostic) => {
    const span = spanOf(text, diagnostic);
    return span ? [{ ...span, kind: `has-${diagnostic.severity}` }] : [];
  });
  const edges = [...colours, ...faults].flatMap(({ start, end }) => [start, end]);
  const cuts = [...new Set([0, text.length, ...edges])].sort((a, b) => a - b);
  const pieces = new DocumentFragment();
  let next = 0;
  cuts.slice(1).forEach((end, place) => {
    const start = cuts[place];
    while (colours[next]?.end <= start) next += 1;
    const covering = [colours[next], ...faults].filter((span) => span && span.start <= start && start < span.end);
    const piece = text.slice(start, end);
    pieces.append(
      covering.length > 0 ? h("span", { class: covering.map(({ kind }) => kind).join(" ") }, piece) : piece,
    );
  });
  return pieces;
}

/**
 * Where a diagnostic is in the text. It covers at least one character, so that it can be seen.
 * @param {string} text
 * @param {Diagnostic} diagnostic
 */
export function spanOf(text, { line, column, end_line, end_column }) {
  if (line === null) return null;
  const start = offsetOf(text, line, column ?? 1);
  const end = offsetOf(text, end_line ?? line, end_column ?? column ?? 1);
  if (end > start) return { start, end };
  return /\S/.test(text[start] ?? "") ? { start, end: start + 1 } : { start: Math.max(0, start - 1), end: start };
}

/**
 * Columns count code points, and strings count UTF-16 units.
 * @param {string} text
 * @param {number} line
 * @param {number} column
 */
function offsetOf(text, line, column) {
  const lines = text.split("\n", line);
  const last = lines.pop() ?? "";
  const before = lines.reduce((length, earlier) => length + earlier.length + 1, 0);
  return before + [...last].slice(0, column - 1).join("").length;
}
