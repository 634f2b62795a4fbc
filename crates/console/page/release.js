// Deploying a draft and rolling back, each after a question that says what it will do.

/** @import { Draft } from "./draft.js" */
import { Refusal, send } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { counted, version } from "./format.js";

/** @typedef {{version: string, since: number | null}} Release */

/**
 * How the draft, the repository and the running rules stand to each other.
 * @param {Draft} draft
 */
export function stateOf(draft) {
  const [{ base, running, is_deployed }, changes] = [draft.rules, draft.changes().length];
  if (!base) return "Loading…";
  const parts = [
    running ? `Version ${version(running)} runs` : "No rules run",
    running && !is_deployed && "the repository differs",
    changes > 0 && `${counted(changes, "change")} in your draft`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/**
 * Gives a sentence on the outcome, or null if the user declined. It throws if the server refuses.
 * @param {Draft} draft
 * @param {() => void} started
 */
export async function deploy(draft, started) {
  // Taken before the question, so that what changes meanwhile is not overwritten unseen.
  const body = { ...draft.body(), base: draft.rules.base };
  const warning = () => h("span", { class: "error" }, " This overwrites a change made since you began.");
  const changes = draft.changes().map(({ text, overwrites }) => h("li", {}, text, overwrites && warning()));
  const content = [
    changes.length > 0 && h("ul", {}, ...changes),
    !draft.rules.is_deployed && h("p", {}, "The repository has changes that do not run yet. They are deployed too."),
    h("p", {}, "Results pause while the new rules warm up."),
  ];
  if (!(await ask({ title: "Deploy these rules?", content, verb: "Deploy" }))) return null;
  started();
  /** @type {Release} */
  const release = await send("POST", "api/v1/rules/deploy", body).catch((error) => {
    if (!(error instanceof Refusal && error.status === 409)) throw error;
    throw new Error(`Not deployed: ${error.message}. Look the rules over, and deploy again.`);
  });
  return `Deployed ${describe(release)}`;
}

/**
 * Likewise.
 * @param {string} previous
 * @param {() => void} started
 */
export async function rollBack(previous, started) {
  const content = [h("p", {}, `Version ${version(previous)} will run again. The repository's files stay as they are.`)];
  if (!(await ask({ title: "Roll back?", content, verb: "Roll back" }))) return null;
  started();
  /** @type {Release} */
  const release = await send("POST", "api/v1/rules/rollback", {});
  return `Rolled back to ${describe(release)}`;
}

/** @param {Release} release */
function describe(release) {
  return `version ${version(release.version)}${release.since === null ? ", which waits for a gateway or a node" : ""}`;
}
