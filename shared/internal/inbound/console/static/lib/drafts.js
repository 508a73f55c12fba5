// What the reader has typed and not yet stored. A draft may hold a secret, so it is kept where the credential is: in
// the tab's own storage, which no other tab reads and which ends with the tab.

import { base } from "./session.js";

/**
 * @template T
 * @typedef {object} Entry
 * @property {string} owner The caller who typed it.
 * @property {string} at When it was last changed.
 * @property {T} value
 */

// Stages of one API share an origin, so each has its own entries.
const prefix = `reach-draft ${base} `;

// A browser gives an origin about five million characters, and the credential must always find room among them.
const mostStoredCharacters = 2_000_000;

/**
 * Every draft, by name. The storage holds a copy of those that it has room for.
 * @type {Map<string, Entry<unknown>>}
 */
const entries = new Map();

/**
 * The names of the drafts that a reload would lose.
 * @type {Set<string>}
 */
const unstored = new Set();

let owner = "";

addEventListener("beforeunload", (event) => {
  if (unstored.size > 0) event.preventDefault();
});

/**
 * Does something with the storage, which may be full or switched off, and says whether it worked.
 * @param {(storage: Storage) => void} work
 */
function withStorage(work) {
  try {
    work(sessionStorage);
    return true;
  } catch {
    return false;
  }
}

/** @param {Storage} storage */
const keysIn = (storage) => Object.keys(storage).filter((key) => key.startsWith(prefix));

/** @param {string} name */
function remove(name) {
  entries.delete(name);
  unstored.delete(name);
  withStorage((storage) => storage.removeItem(prefix + name));
}

/**
 * @param {string} name
 * @param {Entry<unknown>} entry
 */
function write(name, entry) {
  remove(name); // If the new text finds no room, the old must not come back in its place.
  entries.set(name, entry);
  const text = JSON.stringify(entry);
  const stored = withStorage((storage) => {
    const taken = keysIn(storage).reduce((sum, key) => sum + storage[key].length, 0);
    if (taken + text.length > mostStoredCharacters) throw new RangeError("The drafts have used their share.");
    storage.setItem(prefix + name, text);
  });
  if (!stored) unstored.add(name);
}

export function forgetDrafts() {
  entries.clear();
  unstored.clear();
  withStorage((storage) => keysIn(storage).forEach((key) => storage.removeItem(key)));
}

/**
 * Restores the reader's drafts, and forgets anyone else's. It says whether the page has served someone else since it
 * was loaded. Then only a reload is sure to clear what they have left in it.
 * @param {API.Status} reader
 */
export function handOverTo({ caller }) {
  const served = owner;
  owner = caller;
  if (served === caller) return false;
  withStorage((storage) => {
    for (const key of keysIn(storage)) entries.set(key.slice(prefix.length), JSON.parse(storage[key]));
  });
  if ([...entries.values()].some((entry) => entry.owner !== caller)) forgetDrafts();
  return served !== "";
}

/**
 * One form's unsaved content.
 * @template T What the form holds, as plain data.
 */
export class Draft {
  #name;

  /** @param {string} name */
  constructor(name) {
    this.#name = name;
  }

  get value() {
    return /** @type {T | undefined} */ (entries.get(this.#name)?.value);
  }

  get changedAt() {
    return entries.get(this.#name)?.at;
  }

  get survivesReload() {
    return !unstored.has(this.#name);
  }

  /** @param {T} value */
  keep(value) {
    write(this.#name, { owner, at: new Date().toISOString(), value });
  }

  discard() {
    remove(this.#name);
  }
}
