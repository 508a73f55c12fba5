// Loads something again and again, and after a failure with growing pauses.

import { isForeign, isPassing } from "./api.js";

/** Whether pages refresh by themselves. The bar has a switch for it. */
export const refreshing = { on: true };

const tickMS = 200;
const longestPauseSeconds = 15;

/**
 * Calls a function several times a second, except in a hidden tab.
 * @param {AbortSignal} signal
 * @param {() => void} work
 */
export function onTick(signal, work) {
  if (signal.aborted) return;
  const timer = setInterval(() => document.hidden || work(), tickMS);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/**
 * Each load costs store reads, so a hidden tab makes none, and none begins by itself while another is under way.
 * @template T
 * @param {object} options
 * @param {AbortSignal} options.signal
 * @param {() => Promise<T>} options.load
 * @param {(data: T) => void} options.loaded
 * @param {(error: unknown) => void} options.failed
 * @param {(data: T) => number} [options.every] Seconds until the next load. Zero is never.
 * @returns {() => Promise<void>} Loads at once. The answer to an earlier load is then dropped.
 */
export function poll({ signal, load, loaded, failed, every }) {
  let newest = 0, seconds = 0, failures = 0, dueAt = Infinity;

  /** @param {number} pause In seconds. */
  const loadAfter = (pause) => (dueAt = pause ? Date.now() + pause * 1000 : Infinity);

  async function reload() {
    if (signal.aborted) return;
    dueAt = Infinity;
    const mine = ++newest;
    const superseded = () => signal.aborted || mine !== newest;
    try {
      const data = await load();
      if (superseded()) return;
      loaded(data);
      [failures, seconds] = [0, every?.(data) ?? 0];
      loadAfter(seconds);
    } catch (error) {
      if (superseded()) return;
      failed(error);
      // A proxy may say anything while the router is away, even 404.
      loadAfter(isPassing(error) || isForeign(error) ? Math.min(2 ** failures++, longestPauseSeconds) : seconds);
    }
  }

  // With Live off, a load that has failed is still made up for.
  onTick(signal, () => Date.now() >= dueAt && (refreshing.on || failures > 0) && reload());
  addEventListener("online", () => failures > 0 && reload(), { signal });
  reload();
  return reload;
}
