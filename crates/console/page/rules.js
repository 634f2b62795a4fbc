// The rules' view: edits a draft, has the server check and try it, and deploys it.

/** @import { Check, Diagnostic, Rules, Status, Trial } from "./types.js" */
import { get, send } from "./api.js";
import { ask } from "./dialog.js";
import { element, nothing, onAction, patch } from "./dom.js";
import { Draft } from "./draft.js";
import { Editor } from "./editor.js";
import { diagnosticList, trialReport } from "./findings.js";
import { count, reason } from "./format.js";
import { Poller } from "./poller.js";
import { deploy, rollBack, stateOf } from "./release.js";
import { fileList, newFile } from "./rule-files.js";
import { tabs } from "./tabs.js";

/** How often it looks for changes that others made. */
const PERIOD_MS = 5000;
/** A pause in typing this long starts a check. */
const CHECK_DELAY_MS = 350;

export class RulesView {
  #draft = new Draft();
  #path = "";
  /** @type {Diagnostic[]} */
  #diagnostics = [];
  /** @type {string | null} The version that a rollback would run. */
  #previous = null;
  #isBusy = false;
  /** Counts the draft's changes, so that the check of an older one is passed over. */
  #revision = 0;
  #timer = 0;
  #problems = element("rule-problems", HTMLElement);
  #openPanel = tabs(element("rule-tabs", HTMLElement));
  #poller = new Poller(
    PERIOD_MS,
    () => this.#refresh(),
    (error) => patch(element("rule-state", HTMLElement), `The rules cannot be read. ${reason(error)}`),
  );
  #mayChange;
  #editor;

  /** @param {boolean} mayChange */
  constructor(mayChange) {
    this.#mayChange = mayChange;
    this.#editor = new Editor(mayChange, (text) => this.#write(text));
    const files = element("rule-files", HTMLElement);
    onAction(files, "open", (path) => this.open(path));
    onAction(files, "switch", (network) => {
      this.#draft.run(network, !this.#draft.networks().includes(network));
      this.#changed();
    });
    onAction(this.#problems, "visit", (place) => this.#visit(this.#diagnostics[Number(place)]));
    const commands = {
      new: () => this.#create(),
      delete: () => this.#write(null),
      revert: () => this.#write(this.#draft.saved(this.#path)),
      discard: () => this.#discard(),
      try: () => this.#try(),
      deploy: () => this.#release(deploy(this.#draft, () => this.#wait("Deploying…"))),
      rollback: () => this.#release(rollBack(this.#previous ?? "", () => this.#wait("Rolling back…"))),
    };
    for (const [name, command] of Object.entries(commands)) button(name).addEventListener("click", command);
    this.#openPanel("rule-problems");
    patch(element("rule-trial", HTMLElement), nothing("No trial yet", "Try runs your draft on the recent input."));
    if (!mayChange) patch(this.#problems, nothing("Read only", "Your token has no right to check or change rules."));
    this.#show();
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    this.#poller.turn(isOn);
  }

  /** @param {Status} status */
  showStatus({ rules }) {
    this.#previous = rules?.previous ?? null;
    this.#showButtons();
  }

  /** @param {string} path */
  open(path) {
    this.#path = path;
    this.#show();
    this.#editor.mark(this.#diagnostics);
  }

  async #refresh() {
    /** @type {Rules} */
    const rules = await get("api/v1/rules");
    const isNew = rules.base !== this.#draft.rules.base;
    this.#draft.rebase(rules);
    if (isNew) this.#changed();
    else this.#show();
  }

  /** @param {string | null} text */
  #write(text) {
    this.#draft.write(this.#path, text);
    if (!this.#isBusy) this.#say("error", this.#draft.isStored ? "" : "This draft is too large to outlive a reload.");
    this.#changed();
  }

  #changed() {
    this.#revision += 1;
    clearTimeout(this.#timer);
    if (this.#mayChange) this.#timer = setTimeout(() => this.#check(), CHECK_DELAY_MS);
    this.#show();
  }

  async #check() {
    const revision = this.#revision;
    try {
      /** @type {Check} */
      const { diagnostics } = await send("POST", "api/v1/rules/check", this.#draft.body());
      if (revision !== this.#revision) return;
      this.#diagnostics = diagnostics;
      patch(this.#problems, ...diagnosticList(diagnostics));
    } catch (error) {
      this.#diagnostics = [];
      patch(this.#problems, nothing("The rules could not be checked", reason(error)));
    }
    this.open(this.#path);
  }

  async #try() {
    this.#wait("Trying…");
    /** @type {Promise<Trial>} */
    const trial = send("POST", "api/v1/rules/trial", this.#draft.body());
    const report = await trial.then(trialReport, (error) => [nothing("The trial failed", reason(error))]);
    element("rule-trial", HTMLElement).replaceChildren(...report);
    this.#openPanel("rule-trial");
    this.#say("", "");
  }

  /** @param {Promise<string | null>} outcome */
  async #release(outcome) {
    await outcome.then(
      (sentence) => this.#say("good", sentence ?? ""),
      (error) => this.#say("error", reason(error)),
    );
    this.#poller.hurry();
  }

  async #create() {
    const path = await newFile(this.#draft, this.#path);
    if (path === null) return;
    this.#path = path;
    this.#changed();
    this.#editor.focus(null);
  }

  async #discard() {
    await ask({ title: "Discard all your changes?", verb: "Discard", act: () => this.#draft.discard() });
    this.#changed();
  }

  /** @param {Diagnostic | undefined} diagnostic */
  #visit(diagnostic) {
    if (!diagnostic?.file || !this.#draft.paths().includes(diagnostic.file)) return;
    this.open(diagnostic.file);
    this.#editor.focus(diagnostic);
  }

  /** @param {string} text */
  #wait(text) {
    this.#say("busy", text);
  }

  /**
   * @param {"" | "busy" | "good" | "error"} kind
   * @param {string} text
   */
  #say(kind, text) {
    this.#isBusy = kind === "busy";
    Object.assign(element("rule-outcome", HTMLElement), { className: kind, textContent: text });
    this.#showButtons();
  }

  #show() {
    const [draft, paths] = [this.#draft, this.#draft.paths()];
    if (paths.length > 0 && !paths.includes(this.#path)) {
      this.#path = paths.find((path) => path.startsWith(`networks/${draft.networks()[0]}/`)) ?? paths[0];
    }
    const [path, text] = [this.#path, draft.text(this.#path)];
    const list = fileList(draft, { current: path, diagnostics: this.#diagnostics, mayChange: this.#mayChange });
    patch(element("rule-files", HTMLElement), ...list);
    patch(element("rule-path", HTMLElement), path, draft.isInLibrary(path) && " (from the library)");
    patch(element("rule-problem-count", HTMLElement), this.#diagnostics.length > 0 && count(this.#diagnostics.length));
    patch(element("rule-state", HTMLElement), stateOf(draft));
    element("editor", HTMLElement).hidden = text === null;
    element("editor-absent", HTMLElement).hidden = draft.change(path) !== "deleted";
    this.#editor.load(path, text ?? "");
    this.#showButtons();
  }

  #showButtons() {
    const [draft, path] = [this.#draft, this.#path];
    const hasChanges = draft.changes().length > 0;
    const isSound = this.#diagnostics.every(({ severity }) => severity !== "error");
    const isPossible = {
      new: path !== "",
      delete: draft.text(path) !== null && !draft.isInLibrary(path),
      revert: draft.change(path) !== null,
      discard: hasChanges,
      try: isSound,
      deploy: isSound && (hasChanges || !draft.rules.is_deployed),
      rollback: this.#previous !== null,
    };
    for (const [name, can] of Object.entries(isPossible))
      button(name).disabled = !can || !this.#mayChange || this.#isBusy;
  }
}

/** @param {string} name */
function button(name) {
  return element(`rule-${name}`, HTMLButtonElement);
}
