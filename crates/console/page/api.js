// Requests to the console's server.

import { isFields } from "./format.js";

/** A reading that takes longer has met a dead connection. Changes wait as long as the server does. */
const READ_TIMEOUT_MS = 15_000;
const TOKEN_KEY = "throng.token";

/** Sends `unauthorized` when the server wants a token, or another. */
export const server = new EventTarget();

export class Refusal extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {string} message
   * @param {Record<string, unknown>} body
   */
  constructor(status, message, body = {}) {
    super(message);
    this.status = status;
    this.body = body;
  }
}

/** @param {string | null} token */
export function keepToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN_KEY);
  else sessionStorage.setItem(TOKEN_KEY, token);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/**
 * @template Answer
 * @param {string} path
 * @param {Record<string, string | number | boolean>} query
 * @returns {Promise<Answer>}
 */
export async function get(path, query = {}) {
  return (await request(withQuery(path, query), { signal: AbortSignal.timeout(READ_TIMEOUT_MS) })).json();
}

/**
 * @template Answer
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string} path
 * @param {unknown} body
 * @returns {Promise<Answer>}
 */
export async function send(method, path, body = undefined) {
  const headers = { "Content-Type": "application/json" };
  const text = await (await request(path, { method, headers, body: JSON.stringify(body) })).text();
  return JSON.parse(text || "null");
}

/**
 * @param {string} path
 * @param {Record<string, string | number | boolean>} query
 */
export function withQuery(path, query) {
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)])).toString();
  return search ? `${path}?${search}` : path;
}

/**
 * Throws a `Refusal` unless the request succeeds.
 * @param {string} url
 * @param {RequestInit} options
 */
export async function request(url, options) {
  const headers = new Headers(options.headers);
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`);
  const response = await fetch(url, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new Refusal(0, "The console's server does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) server.dispatchEvent(new Event("unauthorized"));
  const body = await response.json().catch(() => null);
  const fields = isFields(body) ? body : {};
  throw new Refusal(response.status, String(fields.error ?? `The server answered ${response.status}.`), fields);
}
