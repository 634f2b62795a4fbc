// The agents as a graph: a card for each input and each agent, in columns by their distance from the inputs.

/** @import { Agent, Network, Stream } from "./types.js" */
import { h, nothing, patch, svg } from "./dom.js";
import { counted, duration, rough } from "./format.js";

/** @typedef {{agent: Agent | null, reads: string[], writes: string[]}} Card An input has no agent. */

export class Graph {
  /** @type {Card[]} In the order of their elements. */
  #cards = [];
  #columns = h("div", { class: "columns" });
  #edges = svg("svg", { class: "edges", "aria-hidden": "true" });

  /** @param {HTMLElement} parent */
  constructor(parent) {
    parent.append(this.#edges, this.#columns);
    new ResizeObserver(() => this.#connect()).observe(this.#columns);
  }

  /** @param {Network} network */
  show({ agents, streams }) {
    const byName = new Map(streams.map((stream) => [stream.name, stream]));
    const columns = arrange(agents);
    this.#cards = columns.flat();
    patch(
      this.#columns,
      ...columns.map((cards) => h("div", { class: "column" }, ...cards.map((card) => cardElement(card, byName)))),
      agents.length === 0 && nothing("No rules run"),
    );
    this.#connect();
  }

  /** Draws a curve from each stream to each card that reads it, wherever the page has put them. */
  #connect() {
    const origin = this.#edges.getBoundingClientRect();
    const elements = [...this.#columns.querySelectorAll(".agent")];
    const curves = this.#cards.flatMap(({ writes }, writer) =>
      [...elements[writer].querySelectorAll(".flow")].flatMap((flow, place) =>
        this.#cards.flatMap(({ reads }, reader) => {
          if (reader === writer || !reads.includes(writes[place])) return [];
          const [from, to] = [flow.getBoundingClientRect(), elements[reader].getBoundingClientRect()];
          const [x1, y1] = [from.right - origin.left, from.top + from.height / 2 - origin.top];
          const [x2, y2] = [to.left - origin.left - 2, to.top + to.height / 2 - origin.top];
          return svg("path", { d: `M${x1} ${y1}C${x1 + 32} ${y1} ${x2 - 36} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4` });
        }),
      ),
    );
    patch(this.#edges, ...curves);
  }
}

/**
 * @param {Agent[]} agents
 * @returns {Card[][]}
 */
function arrange(agents) {
  const written = new Set(agents.flatMap(({ writes }) => writes));
  const inputs = [...new Set(agents.flatMap(({ reads }) => reads))].filter((name) => !written.has(name));
  /** @type {Card[][]} */
  const columns = [inputs.map((name) => ({ agent: null, reads: [], writes: [name] }))];
  let waiting = agents.map((agent) => ({ agent, reads: agent.reads, writes: agent.writes }));
  while (waiting.length > 0) {
    const ready = waiting.filter((card) => waiting.every((other) => other === card || !feeds(other, card)));
    // In a cycle none is ready, and one must go first.
    const column = ready.length > 0 ? ready : waiting.slice(0, 1);
    // Near what they read, so that fewer curves cross.
    const before = columns[columns.length - 1];
    const rank = (/** @type {Card} */ card) => before.findIndex((other) => feeds(other, card));
    columns.push(column.toSorted((a, b) => rank(a) - rank(b)));
    waiting = waiting.filter((card) => !column.includes(card));
  }
  return columns.filter((column) => column.length > 0);
}

/**
 * @param {Card} writer
 * @param {Card} reader
 */
function feeds(writer, reader) {
  return writer.writes.some((name) => reader.reads.includes(name));
}

/**
 * @param {Card} card
 * @param {Map<string, Stream>} streams
 */
function cardElement({ agent, writes }, streams) {
  const flows = writes.map((name) => flow(name, streams.get(name)));
  if (!agent) {
    const kind = streams.get(writes[0])?.kind === "table" ? "Table" : "Input";
    return h("article", { class: "agent input" }, h("p", { class: "note" }, kind), ...flows);
  }
  const { name, network, file, reads, slicing, slices, nodes, load, lag_ms, errors } = agent;
  const link = h("a", { href: `#rules?${new URLSearchParams({ file })}`, title: `Open ${file}` }, name);
  const effort = [load !== null && `${load.toFixed(2)} cores`, lag_ms !== null && `${duration(lag_ms)} lag`];
  return h(
    "article",
    { class: errors.length > 0 ? "agent failed" : "agent", "aria-label": `${name}, which reads ${reads.join(", ")}` },
    h("header", {}, h("h3", { class: "name" }, link), h("span", { class: "tag" }, slicing)),
    h(
      "p",
      { class: "note" },
      `${network} · ${counted(slices, "slice")}`,
      nodes.length > 0 && ` on ${nodes.join(", ")}`,
    ),
    h("p", { class: "note" }, effort.filter(Boolean).join(" · ")),
    ...errors.map((error) => h("p", { class: "error" }, error)),
    ...flows,
  );
}

/**
 * @param {string} name
 * @param {Stream | undefined} stream
 */
function flow(name, stream) {
  const fields = stream?.fields.map((field) => `${field.name} ${field.type}`).join("\n");
  const rate = stream?.rate ?? null;
  const why = rate === null && "No rate is known. The planner may have no need to build these events.";
  return h(
    "div",
    { class: stream?.is_output ? "flow output" : "flow" },
    h("span", { class: "name", title: fields }, name),
    h("span", { class: "note", title: why }, rate === null ? "–" : `${rough(rate)}/s`),
  );
}
