// Takes a reviewed change to its end, and tells the truth about it on whatever page the reader is by then.

import { Refusal } from "../lib/api.js";
import { arrivesLate, findOut, store } from "../lib/changes.js";
import { fill, h } from "../lib/dom.js";
import { place } from "../lib/places.js";
import { announce, announceFailure } from "./actions.js";
import { failure, warning } from "./states.js";

/**
 * @typedef {object} Watcher
 * @property {HTMLElement} news Where to say how it is going, while the reader can see it.
 * @property {(version: number) => void} stored
 * @property {() => Promise<boolean>} overtaken Reviews the change again, or says that the reader has moved on.
 */

const slowMS = 1000;

/** The newest version that has been announced. A change that was sent twice is announced once. */
let announced = 0;

/**
 * @param {HTMLElement} news
 * @param {string} text
 */
function sayNotStored(news, text) {
  if (news.isConnected) fill(news, h("p", { class: "notice bad" }, text));
  else announceFailure(new Refusal("Not stored", text));
}

/**
 * @param {import("../lib/changes.js").Proposal} proposal
 * @param {HTMLElement} news
 * @returns {Promise<{state: import("../lib/changes.js").Fate, cause?: string}>}
 */
async function fateOf(proposal, news) {
  const slow = setTimeout(() => fill(news, h("p", { class: "notice busy" }, "Waiting for the router…")), slowMS);
  const cause = await store(proposal).finally(() => clearTimeout(slow));
  if (!cause) return { state: "stored" };
  if (cause !== "CONFLICT") {
    fill(news, warning("It is not yet known whether this was stored. The console is asking the router, and will go on ",
      "until it answers. ", h("a", { href: place("history") }, "History"), " will show it too."));
  }
  try {
    return { state: await findOut(proposal), cause };
  } catch (refusal) {
    const reason = refusal instanceof Error ? refusal.message : refusal;
    throw new Refusal("Your change may have been stored", `Look under History. The console could not: ${reason}`);
  }
}

/**
 * @param {import("../lib/changes.js").Proposal} proposal
 * @param {Watcher} watcher
 */
export async function save(proposal, { news, stored, overtaken }) {
  const version = proposal.trial.version + 1;

  /** @param {string} [how] How it became known, if the router did not say so. */
  function succeed(how = "") {
    fill(news);
    if (how && version === announced) return;
    announced = version;
    announce(`Stored as version ${version}${how}.`);
    stored(version);
  }

  fill(news);
  let fate;
  try {
    fate = await fateOf(proposal, news);
  } catch (error) {
    return news.isConnected ? fill(news, failure(error)) : announceFailure(error);
  }
  const { state, cause } = fate;
  if (state === "stored") return succeed();
  if (state === "found") return succeed(", as the history shows");
  if (state === "overtaken") {
    fill(news);
    if (await overtaken()) return;
    return sayNotStored(news, `Your change was not stored: someone stored version ${version} first.`);
  }
  sayNotStored(news, `Your change was not stored (${cause}): the config is still at version ${version - 1}. `
    + "You can try again; it cannot be stored twice.");
  arrivesLate(proposal).then(
    (arrived) => arrived && succeed(" after all: the request arrived late"),
    () => {}); // The reader's sign-in has ended.
}
