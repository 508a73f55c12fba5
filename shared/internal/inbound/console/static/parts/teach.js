import { at, get, getAll } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";
import { currentPlace } from "../lib/places.js";
import { draftNotice } from "./draft-notice.js";
import { reviewPanel } from "./review.js";
import { field, form } from "./widgets.js";

/** @typedef {{phrase: string, intent: string, closest: API.IntentScore[]}} Lesson */

const reviewHint = "Review shows the diff, and replays recent requests on it. Nothing is stored until you confirm.";

/**
 * The names that a phrase is likely to be taught to: the config's intents and the agents' capabilities.
 * @param {AbortSignal} signal
 */
async function knownIntents(signal) {
  /** @type {[{intents?: Record<string, unknown>}, API.Agent[]]} */
  const [config, agents] = await Promise.all([get("config", { signal }), getAll("agents", "agents", signal)]);
  const names = [...Object.keys(config.intents ?? {}), ...agents.flatMap((agent) => agent.capabilities ?? [])];
  return [...new Set(names)].sort();
}

/**
 * A conversation has a draft of its own, whichever of its pages is shown.
 * @returns {Draft<Lesson>}
 */
function draftHere() {
  const { name, query } = currentPlace();
  return new Draft(`teach ${name} ${query.get("id") ?? ""}`);
}

/**
 * Adds a phrase to an intent's examples, through the review that every change to the config gets.
 * @param {string} hint What the panel says until a phrase is chosen.
 * @param {AbortSignal} signal
 * @param {API.Status} reader
 */
export function teachPanel(hint, signal, reader) {
  const element = h("div", { class: "stack teach", tabindex: -1 });
  const review = reviewPanel(reviewHint, signal, reader);
  const draft = draftHere();
  const phrase = h("textarea", { name: "phrase", rows: 3, required: true });
  const names = h("datalist", { id: "known-intents" });
  const intent = h("input", {
    name: "intent", list: names.id, required: true, pattern: String.raw`.*\S.*`,
    placeholder: "one that exists, or a new one",
  });

  function showHint() {
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    review.clear();
    fill(element, h("p", { class: "state card" }, hint));
  }

  function close() {
    draft.discard();
    showHint();
  }

  async function suggestNames() {
    const known = await knownIntents(signal).catch(() => []); // A name can still be typed.
    fill(names, known.map((name) => h("option", { value: name })));
  }

  /** @param {API.IntentScore} guess */
  function guessButton({ intent: name, score }) {
    function choose() {
      intent.value = name;
      intent.dispatchEvent(new Event("input", { bubbles: true }));
      intent.form?.requestSubmit();
    }
    return h("button", { type: "button", class: "guess", onclick: choose },
      name, h("span", { class: "soft" }, ` ${score.toFixed(2)}`));
  }

  /** @param {() => unknown} [taught] */
  function submit(taught) {
    const sent = { phrase: phrase.value, intent: intent.value };
    const body = JSON.stringify({ examples: [sent.phrase] });
    review.review({
      request: { method: "POST", path: at`intents/${sent.intent.trim()}/examples`, body }, verb: "Add the example",
      stored(_, attended) {
        if (draft.value?.phrase === sent.phrase && draft.value.intent === sent.intent) draft.discard();
        if (attended) showHint();
        if (!signal.aborted) taught?.();
      },
    });
  }

  /**
   * @param {Lesson} lesson
   * @param {() => unknown} [taught]
   */
  function show({ closest, ...typed }, taught) {
    const notice = draftNotice(draft, showHint);
    function oninput() {
      review.outdate();
      draft.keep({ phrase: phrase.value, intent: intent.value, closest });
      notice.update();
    }
    phrase.value = typed.phrase;
    intent.value = typed.intent;
    review.clear();
    fill(element,
      form(() => submit(taught), { class: "card pad stack", "aria-label": "Teach", autocomplete: "off", oninput },
        h("h2", {}, "Teach a phrase"), notice.element,
        field("Phrase (leave out names and other private details)", phrase), field("Intent", intent), names,
        h("div", { class: "row" },
          h("button", { class: "primary" }, "Review"), h("button", { type: "button", onclick: close }, "Cancel")),
        closest.length > 0 &&
          h("div", { class: "row" }, h("span", { class: "soft" }, "Or review it as"), closest.map(guessButton))),
      review.element);
    suggestNames();
  }

  /**
   * @param {string} text
   * @param {API.IntentScore[]} closest
   * @param {() => unknown} taught
   */
  function open(text, closest, taught) {
    draft.discard();
    show({ phrase: text, intent: "", closest }, taught);
    intent.focus();
  }

  if (draft.value) show(draft.value);
  else showHint();
  return { element, open };
}
