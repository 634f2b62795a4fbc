// What is wrong with the deployment, in the page's header and at the top of the network's view.

/** @import { Status } from "./types.js" */
import { Refusal } from "./api.js";
import { element, patch } from "./dom.js";
import { counted, dateTime, reason } from "./format.js";

/** @param {{status?: Status, error?: unknown}} news */
export function showHealth({ status, error }) {
  const [kind, text] = status ? verdict(status) : ["bad", isSilence(error) ? "Disconnected" : "No status"];
  const [light, banner] = [element("health", HTMLElement), element("banner", HTMLElement)];
  light.className = kind;
  patch(light, text);
  banner.hidden = Boolean(status);
  patch(banner, !status && `${reason(error)} What you see may be out of date. The page keeps trying.`);
}

/**
 * A sentence for each.
 * @param {Status} status
 */
export function problemsOf(status) {
  const { gateways, nodes, balancers, couriers, tables, sinks, sources } = status;
  const members = [...gateways, ...nodes, ...balancers, ...couriers, ...tables, ...sinks, ...sources];
  return [
    gateways.length + sources.length === 0 && "No gateway runs, so no reports come in.",
    nodes.length === 0 && "No processing node runs, so there are no results.",
    balancers.length === 0 && "No balancer runs, so nothing recovers from a crash and no message is delivered.",
    ...members.map(({ name, fault }) => fault && `${name}: ${fault}`),
    ...nodes.flatMap(({ name, faults }) => (Array.isArray(faults) ? faults.map((text) => `${name}: ${text}`) : [])),
    ...balancers.map(({ refused_edit }) => refused_edit && `An edit of the rules was refused:\n${refused_edit}`),
    ...status.missing_gateways.map(({ name, sealed_at }) =>
      sealed_at === null ? `Results wait for ${name}, which has gone.` : `${name} has gone. Results go on without it.`,
    ),
    ...status.pins.map(({ nodes, alive }) => alive.length === 0 && `All rules wait for one of ${nodes.join(", ")}.`),
    ...status.flaws.map(({ from, text }) => `Results since ${dateTime(from)} may be flawed: ${text}`),
  ].filter((problem) => typeof problem === "string");
}

/** @param {Status} status */
function verdict(status) {
  if (status.gateways.length + status.nodes.length + status.balancers.length === 0) return ["bad", "Nothing runs"];
  const problems = problemsOf(status).length;
  return problems > 0 ? ["warn", counted(problems, "problem")] : ["good", "Live"];
}

/** @param {unknown} error */
function isSilence(error) {
  return error instanceof Refusal && error.status === 0;
}
