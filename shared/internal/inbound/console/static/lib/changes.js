// Stores a change to the config, and finds out what became of it when the answer is lost.
//
// A change is sent with the version that was reviewed, so it can only ever become the next one. Sending it again is
// therefore safe, and that one entry of the history says whether it was stored.

import { call, get, isPassing, Refusal } from "./api.js";

/**
 * @typedef {{method: string, path: string, body?: string}} Request
 *
 * @typedef {object} Proposal A change that has been reviewed.
 * @property {Request} request
 * @property {API.Applied} trial
 * @property {string} author
 */

/**
 * The router said that it stored a change; or the history holds it; or another change took its version, so it never
 * will be stored; or it is not stored so far.
 * @typedef {"stored" | "found" | "overtaken" | "absent"} Fate
 */

const longestPauseMS = 5000;

// A request can outlive its answer, in a proxy or in a function that its gateway gave up on. These add up to a minute.
const lateLooksMS = [1000, 2000, 4000, 8000, 15_000, 30_000];

const pause = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Checks a change and replays recent requests on it. It stores nothing.
 * @param {Request} request
 * @param {AbortSignal} [signal]
 * @returns {Promise<API.Applied>}
 */
export function tryOut({ method, path, body }, signal) {
  return call(method, path, { body, signal, query: { dry_run: "true" } });
}

/**
 * Whether a call may have stored its change although it failed. Even a conflict leaves a doubt: a browser or proxy that
 * loses a connection may repeat the call by itself, and the repeat then conflicts with the original.
 * @param {Refusal} refusal
 */
const leavesDoubt = ({ outcomeUnknown, code }) => outcomeUnknown || code === "CONFLICT";

/**
 * Two people can share a key, and two secrets look alike in a diff. So this asks whether the change would still
 * change the version that seems to hold it.
 * @param {Proposal} proposal
 */
async function stillDiffers({ request, trial }) {
  try {
    const again = await tryOut(request);
    return again.version === trial.version + 1 && Boolean(again.diff);
  } catch (error) {
    if (isPassing(error)) throw error;
    return false; // A rule cannot be deleted twice.
  }
}

/**
 * @param {Proposal} proposal
 * @returns {Promise<Fate>}
 */
async function lookUp(proposal) {
  const version = proposal.trial.version + 1;
  // A page of the history begins below its cursor.
  /** @type {{versions: API.Version[]}} */
  const { versions: [entry] } = await get("config/versions", { query: { cursor: String(version + 1), limit: "1" } });
  if (entry?.version !== version) return "absent";
  const looksAlike = entry.author === proposal.author && entry.diff === proposal.trial.diff;
  const isOurs = looksAlike && !(await stillDiffers(proposal));
  return isOurs ? "found" : "overtaken";
}

/**
 * Looks a change up in the history, and waits for a router that is away.
 * @param {Proposal} proposal
 */
export async function findOut(proposal) {
  for (let pauseMS = 250; ; pauseMS = Math.min(2 * pauseMS, longestPauseMS)) {
    try {
      return await lookUp(proposal);
    } catch (error) {
      if (!isPassing(error)) throw error;
    }
    await pause(pauseMS);
  }
}

/**
 * Sends a change, and throws a refusal. If the answer leaves a doubt, findOut can settle it.
 * @param {Proposal} proposal
 * @returns {Promise<string | undefined>} The code of the error that leaves the doubt, or nothing if it is stored.
 */
export async function store({ request: { method, path, body }, trial }) {
  try {
    await call(method, path, { body, headers: { "If-Match": `"${trial.version}"` } });
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal && leavesDoubt(error))) throw error;
    return error.code;
  }
}

/**
 * Watches for a while whether a change that was absent arrives after all.
 * @param {Proposal} proposal
 */
export async function arrivesLate(proposal) {
  for (const ms of lateLooksMS) {
    await pause(ms);
    const state = await findOut(proposal);
    if (state !== "absent") return state === "found";
  }
  return false;
}
