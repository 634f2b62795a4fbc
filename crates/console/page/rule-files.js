// The list of the repository's files, by network, and the making of a new one.

/** @import { Draft } from "./draft.js" */
/** @import { Diagnostic } from "./types.js" */
import { ask, field } from "./dialog.js";
import { action, h } from "./dom.js";
import { networkOf } from "./draft.js";

const PATH = /^(types\/[^/\\]+\.epl|networks\/[^/\\]+\/([^/\\]+\.epl|network\.toml))$/;

/**
 * Its buttons have the actions `open` and `switch`.
 * @param {Draft} draft
 * @param {{current: string, diagnostics: Diagnostic[], mayChange: boolean}} state
 */
export function fileList(draft, { current, diagnostics, mayChange }) {
  const [paths, running] = [draft.paths(), draft.networks()];
  const networks = [...new Set([...draft.rules.available, ...paths.flatMap((path) => networkOf(path) ?? [])])].sort();
  /** @param {string} path */
  const row = (path) => {
    const hasError = diagnostics.some(({ file, severity }) => file === path && severity === "error");
    const change = draft.change(path);
    return h(
      "button",
      { class: "row", ...action("open", path), "aria-current": path === current && "true" },
      h("span", { class: "name" }, path.slice(path.lastIndexOf("/") + 1)),
      hasError ? h("span", { class: "tag bad" }, "error") : change && h("span", { class: "tag warn" }, change),
    );
  };
  return [...networks, null].map((network) => {
    const toggle =
      network !== null &&
      h("button", {
        ...action("switch", network),
        role: "switch",
        "aria-checked": String(running.includes(network)),
        "aria-label": `Run ${network}`,
        title: `Whether ${network} runs`,
        disabled: !mayChange,
      });
    const rows = paths.filter((path) => networkOf(path) === network).map(row);
    return h("section", {}, h("header", {}, h("h3", { class: "name" }, network ?? "Event types"), toggle), ...rows);
  });
}

/**
 * Adds a file to the draft, and gives its path unless the user declined.
 * @param {Draft} draft
 * @param {string} beside The path of the open file.
 */
export async function newFile(draft, beside) {
  const folder = beside.slice(0, beside.lastIndexOf("/") + 1) || "networks/mine/";
  const input = h("input", { name: "path", required: true, value: `${folder}NewRule.epl`, spellcheck: "false" });
  input.setSelectionRange(folder.length, input.value.length - ".epl".length);
  const act = () => {
    const path = input.value.trim();
    if (!PATH.test(path))
      throw new Error("A path is networks/NAME/AGENT.epl, networks/NAME/network.toml or types/TYPE.epl.");
    if (draft.text(path) !== null) throw new Error("There is a file at that path already.");
    const network = networkOf(path);
    const isNew = draft.paths().every((other) => networkOf(other) !== network);
    draft.write(path, "");
    if (network && isNew) draft.run(network, true);
  };
  const advice = h("p", {}, "A file in a new folder under networks/ starts a new network.");
  const isMade = await ask({ title: "New file", content: [field("Path", input), advice], verb: "Create", act });
  return isMade ? input.value.trim() : null;
}
