// Works out rates from the totals in successive readings of the status.

/** @import { Member, Status } from "./types.js" */

/** Members' news is up to half a second old, so a rate over just two readings would flicker. */
const READINGS = 4;
/** In milliseconds. A reading from before the tab was hidden says nothing of the present. */
const MAX_AGE = 20_000;

export class Rates {
  /** @type {{at: number, members: Map<string, Member>}[]} The oldest comes first. */
  #readings = [];
  /** @type {WeakMap<Member, string>} */
  #keys = new WeakMap();

  /**
   * @param {Status} status
   * @param {number} at
   */
  read({ gateways, nodes, sinks, sources }, at) {
    const members = new Map();
    for (const [role, list] of Object.entries({ gateways, nodes, sinks, sources })) {
      for (const member of list) {
        // A process that starts again counts from zero.
        const key = `${role} ${member.pid} ${member.name}`;
        this.#keys.set(member, key);
        members.set(key, member);
      }
    }
    this.#readings = [...this.#readings.filter((old) => at - old.at < MAX_AGE), { at, members }].slice(-READINGS);
  }

  /**
   * In a second, or null until there are two readings.
   * @param {Member} member One of the latest reading.
   * @param {string} counter
   */
  of(member, counter) {
    const key = this.#keys.get(member) ?? "";
    const [first, last] = [this.#readings.find(({ members }) => members.has(key)), this.#readings.at(-1)];
    if (!first || !last || first.at === last.at) return null;
    const growth = Number(member[counter]) - Number(first.members.get(key)?.[counter]);
    return growth >= 0 ? (1000 * growth) / (last.at - first.at) : null;
  }
}
