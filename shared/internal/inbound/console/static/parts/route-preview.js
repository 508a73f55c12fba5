import { call } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { poll } from "../lib/poll.js";
import { explained } from "./explanation.js";
import { failure } from "./states.js";

const typingPauseMS = 350;

// A colleague's change or an agent's outage can change the route while the text stands still.
const refreshSeconds = 15;

const hint = "Type a question to see where it would go, and why. No agent gets it until you send it.";

/**
 * Says where a request would go if it were sent now.
 * @param {() => string} body The very text that a send would post, or nothing.
 * @param {AbortSignal} signal
 */
export function routePreview(body, signal) {
  const element = h("section", { class: "card pad stack route", "aria-label": "Route" });
  let typing = 0, shown = "";

  /** @returns {Promise<{asked: string, explanation?: API.Explanation}>} */
  async function load() {
    const asked = body();
    if (!asked) return { asked };
    return { asked, explanation: await call("POST", "explain", { body: asked, signal, readOnly: true }) };
  }

  const reload = poll({
    signal, load,
    every: ({ asked }) => (asked ? refreshSeconds : 0),
    loaded({ asked, explanation }) {
      if (asked !== body()) return;
      element.ariaBusy = null;
      const text = JSON.stringify(explanation ?? hint);
      if (text !== shown) redraw(element, explanation ? explained(explanation) : h("p", { class: "state" }, hint));
      shown = text;
    },
    failed(error) {
      [element.ariaBusy, shown] = [null, ""];
      redraw(element, failure(error));
    },
  });

  /** Marks what is shown as out of date, and asks again once the reader pauses. */
  function update() {
    element.ariaBusy = "true";
    clearTimeout(typing);
    typing = setTimeout(reload, body() ? typingPauseMS : 0);
  }

  return { element, update };
}
