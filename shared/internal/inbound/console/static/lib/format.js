/** @param {number} ms */
export function duration(ms) {
  if (ms < 10) return `${Number(Math.max(ms, 0).toFixed(1))} ms`;
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_500) return `${Number((ms / 1000).toPrecision(3))} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/**
 * Milliseconds since 1970, with the fraction that Date drops: a hop on loopback is mostly fraction.
 * @param {string} timestamp
 */
export function instant(timestamp) {
  return Date.parse(timestamp) + Number(`0.${/\.\d{3}(\d+)/.exec(timestamp)?.[1] ?? 0}`);
}

/** @param {string} timestamp */
export function ago(timestamp) {
  const seconds = Math.floor((Date.now() - Date.parse(timestamp)) / 1000);
  if (seconds < 2) return "just now";
  if (seconds < 60) return `${seconds} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)} h ago`;
  return `${count(Math.floor(seconds / 86_400), "day")} ago`;
}

/** @param {string} deadline */
export function remaining(deadline) {
  const seconds = Math.floor((Date.parse(deadline) - Date.now()) / 1000);
  if (seconds < 1) return "no time left";
  return seconds < 2 * 86_400 ? `${duration(seconds * 1000)} left` : `${Math.floor(seconds / 86_400)} days left`;
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${Number((share * 100).toFixed(1))}%`;
}

/**
 * @param {number} n
 * @param {string} noun
 */
export function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {string} status A task's or a hop's. */
export const isOpen = (status) => !["succeeded", "failed", "cancelled"].includes(status);

/** @param {string} status A task's or a hop's. Only a task that is unsuccessful can be retried. */
export const isUnsuccessful = (status) => ["failed", "cancelled"].includes(status);
