import { parse } from "./json.js";
import { queryText } from "./places.js";
import { base, currentSession, forgetSession, storeSession } from "./session.js";

/** @typedef {import("./session.js").Session} Session */

/** @type {(refused: Session | null) => void} */
let unauthenticated = () => {};

/** @param {typeof unauthenticated} listener Called when the router wants a credential, or has refused one. */
export function onUnauthenticated(listener) {
  unauthenticated = listener;
}

/** Tells of each call's end: "answered" by the router, "unanswered", and "changed" if the call may have written. */
export const calls = new EventTarget();

// API Gateway gives up after 29 seconds. A stream that it buffers begins only then, and a dry run on a laptop, which
// may wait for an embedding model, has no gateway to stop it.
export const timeLimits = { read: 15, search: 30, write: 30, stream: 40, dryRun: 90 };

export class Refusal extends Error {
  /** The HTTP status. It is 0 if there was no answer, or none that could be read. */
  status = 0;
  /** It is true if the call was to change something, and may have done so although it failed. */
  outcomeUnknown = false;

  /**
   * @param {string} code
   * @param {string} message
   * @param {API.Envelope} [envelope]
   */
  constructor(code, message, envelope) {
    super(message);
    this.code = code;
    this.envelope = envelope;
  }
}

/**
 * @typedef {object} Options
 * @property {import("./places.js").Query} [query]
 * @property {string} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {boolean} [anonymous] The route is public, so the call goes without the credential.
 * @property {number} [seconds] The time limit, if not the usual one for such a call.
 * @property {boolean} [readOnly] The call changes nothing, although it is no GET.
 */

/**
 * Waits for a step of a call, and turns a failure of the network into a Refusal.
 * @template T
 * @param {Promise<T>} step
 * @param {AbortSignal} [signal]
 */
export async function overNetwork(step, signal) {
  try {
    return await step;
  } catch (error) {
    throw signal?.aborted ? error : new Refusal("NO_ANSWER", `The router at ${base} did not answer.`);
  }
}

/**
 * Whether a later call may succeed where this one failed.
 * @param {unknown} error
 */
export function isPassing(error) {
  if (!(error instanceof Refusal)) return false;
  const issuerIsAway = error.status === 401 && Object(error.envelope?.payload).retryable === true;
  return issuerIsAway || error.status === 0 || error.status === 429 || error.status >= 500;
}

/**
 * Whether a call failed without a word from the router.
 * @param {unknown} error
 */
export const isForeign = (error) => error instanceof Refusal && !error.envelope;

/**
 * Trades a code or a refresh token for a session.
 * @param {API.TokenRequest} grant
 * @returns {Promise<Session>}
 */
export async function redeem(grant) {
  /** @type {{token: string, refresh_token?: string}} */
  const answer = await call("POST", "auth/token", { body: JSON.stringify(grant), anonymous: true, readOnly: true });
  return { issuer: grant.issuer, token: answer.token, refresh_token: answer.refresh_token ?? grant.refresh_token };
}

/** @type {Promise<void> | undefined} */
let renewal;

/**
 * Replaces a token that the router has refused, if its issuer allows. An outage is thrown, and ends no session.
 * @param {Session} refused
 */
async function renew({ issuer, token, refresh_token: refreshToken }) {
  const isCurrent = () => currentSession()?.token === token;
  if (!issuer || !refreshToken || !isCurrent()) return;
  try {
    const renewed = await redeem({ issuer, refresh_token: refreshToken });
    if (isCurrent()) storeSession(renewed);
  } catch (error) {
    if (isPassing(error)) throw error;
  }
}

/**
 * What stands in for the router's answer is never shown: it may be a whole web page.
 * @param {Response} response
 */
function foreignAnswer({ ok, status }) {
  const message = `A proxy or gateway answered in place of the router at ${base}.`;
  return new Refusal(ok ? "NO_ANSWER" : `HTTP ${status}`, message);
}

/**
 * @param {Response} response
 * @param {string} text An error envelope, unless a gateway or proxy answered for the router.
 */
function refusalOf(response, text) {
  try {
    const envelope = parse(text);
    const { error_code: code = `HTTP ${response.status}`, error_message: message } = envelope.payload;
    return new Refusal(code, message, envelope);
  } catch {
    return foreignAnswer(response);
  }
}

/**
 * Gives a successful response, whose body is still to be read.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
async function respond(method, path, { query = {}, body, headers, signal, anonymous }) {
  const send = (/** @type {Session | null} */ session) => overNetwork(fetch(base + path + queryText(query), {
    method, body, signal, headers: { ...(session && { Authorization: `Bearer ${session.token}` }), ...headers },
  }), signal);
  const session = anonymous ? null : currentSession();
  let response = await send(session);
  if (response.status === 401 && session) {
    // An issuer may take a refresh token only once, so calls that fail together share one renewal.
    renewal ??= renew(session).finally(() => (renewal = undefined));
    await renewal;
    const renewed = currentSession();
    // The router did nothing for the refused call, so it is safe to repeat.
    if (renewed && renewed.token !== session.token) response = await send(renewed);
  }
  if (response.ok && response.headers.get("Content-Type")?.startsWith("text/html")) throw foreignAnswer(response);
  if (response.ok) return response;

  const text = await overNetwork(response.text(), signal);
  const refusal = Object.assign(refusalOf(response, text), { status: response.status });
  if (refusal.status === 401 && !anonymous && !isPassing(refusal)) {
    forgetSession();
    unauthenticated(session);
  }
  throw refusal;
}

/**
 * Makes a call within its time limit, which ends when `read` is done with the response.
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @param {(response: Response) => Promise<T>} read
 */
async function request(method, path, options, read) {
  const isDryRun = Boolean(options.query?.dry_run);
  const writes = method !== "GET" && !isDryRun && !options.readOnly;
  const usual = method === "GET" ? timeLimits.read : timeLimits.write;
  const seconds = options.seconds ?? (isDryRun ? timeLimits.dryRun : usual);
  const limit = AbortSignal.timeout(seconds * 1000);
  const late = new AbortController();
  const giveUp = () => late.abort();
  limit.addEventListener("abort", giveUp);
  const signal = options.signal ? AbortSignal.any([options.signal, late.signal]) : late.signal;
  try {
    const answer = await read(await respond(method, path, { ...options, signal }));
    calls.dispatchEvent(new Event("answered"));
    return answer;
  } catch (caught) {
    if (options.signal?.aborted) throw caught;
    const error = late.signal.aborted
      ? new Refusal("NO_ANSWER", `The router at ${base} did not answer within ${seconds} seconds.`)
      : caught;
    if (error instanceof Refusal) noteFailure(error, writes);
    throw error;
  } finally {
    limit.removeEventListener("abort", giveUp);
    if (writes) calls.dispatchEvent(new Event("changed"));
  }
}

/**
 * @param {Refusal} refusal
 * @param {boolean} writes
 */
function noteFailure(refusal, writes) {
  // The router's own 500 or 503 may follow a write too, as may the 504 that API Gateway gives in its name.
  refusal.outcomeUnknown = writes && (refusal.status === 0 || refusal.status >= 500);
  calls.dispatchEvent(new Event(isForeign(refusal) ? "unanswered" : "answered"));
}

/**
 * Gives a successful response, whose body is still to be read. The time limit covers only its beginning.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
export function begin(method, path, options) {
  return request(method, path, { seconds: timeLimits.stream, ...options }, async (response) => response);
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<T>}
 */
export function call(method, path, options = {}) {
  return request(method, path, options, async (response) => {
    const text = await overNetwork(response.text(), options.signal);
    if (!text && method !== "GET") return undefined;
    try {
      return parse(text);
    } catch {
      throw foreignAnswer(response);
    }
  });
}

/**
 * Waits for a call that changes something. If its answer is lost, `findOut` looks whether it took effect.
 * @template T
 * @param {Promise<T>} change
 * @param {() => Promise<T | false | undefined>} findOut Gives what stands for the answer, or nothing if it cannot tell.
 * @returns {Promise<T>}
 */
export async function ascertained(change, findOut) {
  try {
    return await change;
  } catch (error) {
    const found = error instanceof Refusal && error.outcomeUnknown && (await findOut().catch(() => undefined));
    if (!found) throw error;
    return found;
  }
}

/**
 * @template T
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export const get = (path, options) => call("GET", path, options);

/**
 * Reads the config or a rule as YAML, with the config's version.
 * @param {string} path
 * @param {AbortSignal} signal
 */
export function getYAML(path, signal) {
  return request("GET", path, { signal, headers: { Accept: "application/yaml" } }, async (response) => ({
    text: await overNetwork(response.text(), signal),
    version: Number(response.headers.get("ETag")?.replace(/\D/g, "")),
  }));
}

/**
 * Reads every page of a list.
 * @template T
 * @param {string} path
 * @param {string} field
 * @param {AbortSignal} signal
 * @returns {Promise<T[]>}
 */
export async function getAll(path, field, signal) {
  const items = [];
  let cursor;
  do {
    /** @type {{next?: string} & Record<string, T[]>} */
    const page = await get(path, { signal, query: { cursor, limit: "1000" } });
    items.push(...page[field]);
    cursor = page.next;
  } while (cursor);
  return items;
}

/**
 * A template tag for a path with ids in it.
 * @param {TemplateStringsArray} parts
 * @param {string[]} ids
 */
export const at = (parts, ...ids) => String.raw(parts, ...ids.map(encodeURIComponent));
