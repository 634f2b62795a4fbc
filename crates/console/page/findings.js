// What the server found in a draft: its diagnostics, and the results of a trial.

/** @import { Diagnostic, Trial } from "./types.js" */
import { action, h, nothing } from "./dom.js";
import { clock, count, counted } from "./format.js";
import { table } from "./members.js";
import { resultRow } from "./result-row.js";

/** Enough to judge a rule by. The counts cover all. */
const MAX_TRIAL_ROWS = 200;

/**
 * Its buttons have the action `visit`, with the diagnostic's index.
 * @param {Diagnostic[]} diagnostics
 */
export function diagnosticList(diagnostics) {
  if (diagnostics.length === 0) return [nothing("No problems", "The rules are checked as you type.")];
  return diagnostics.map(({ severity, message, help, file, line, column }, place) =>
    h(
      "button",
      { class: "diagnostic", ...action("visit", place) },
      h("span", { class: severity === "error" ? "tag bad" : "tag warn" }, severity),
      h("span", { class: "message" }, message),
      help && h("span", { class: "help" }, help),
      file && h("span", { class: "note" }, [file, line, column].filter(Boolean).join(":")),
    ),
  );
}

/** @param {Trial} trial */
export function trialReport({ ok, inputs, from, to, counts, events, is_truncated, errors }) {
  const faults = errors.map((error) => h("p", { class: "error" }, error));
  if (!ok) return [nothing("The trial did not run", "The rules have errors."), ...faults];
  if (from === null || to === null) return [nothing("There is no recent input to try the rules on"), ...faults];
  const tallies = Object.entries(counts).map(([stream, events]) => [stream, count(events)]);
  const rows = events.slice(0, MAX_TRIAL_ROWS).map((event) => resultRow(event, () => null));
  const isCut = is_truncated || rows.length < events.length;
  return [
    h("p", { class: "tally" }, `${counted(inputs, "input event")}, from ${clock(from)} to ${clock(to)} UTC`),
    ...faults,
    ...(tallies.length > 0 ? [table(["Stream", "Events"], tallies)] : []),
    ...(rows.length > 0 ? rows : [nothing("No results", "The rules sent nothing on this input.")]),
    ...(isCut ? [h("p", { class: "tally" }, `Only ${counted(rows.length, "result")} are listed`)] : []),
  ];
}
