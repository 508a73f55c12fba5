import { at, getYAML, Refusal } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";
import { live } from "../lib/live.js";
import { editor } from "../parts/editor.js";
import { warning } from "../parts/states.js";
import { heading } from "../parts/widgets.js";
import { routingTabs } from "./rules.js";

/** @typedef {import("../lib/places.js").Visit} Visit */

const newRule = `description: What this rule is for
priority: 10
match:
  payload.keywords: [refund, 退款]
target: role:refunds
`;

const pathOf = (/** @type {string} */ name) => at`rules/${name}`;

const isMissing = (/** @type {unknown} */ error) => error instanceof Refusal && error.code === "NOT_FOUND";

/**
 * The router stores a rule under its name, whether or not that is in use.
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function nameInUse(name, signal) {
  try {
    await getYAML(pathOf(name), signal);
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
  const text = `A rule named “${name}” already exists, and this would replace it. To keep both, choose another name.`;
  return { text, verb: "Replace the existing rule" };
}

/** @param {Visit} visit */
function newRulePage(visit) {
  return h("div", { class: "stack" },
    heading("New rule", "A request must meet every condition. Higher priorities are tried first."),
    routingTabs("rules"),
    editor({ text: newRule }, visit, { draft: new Draft("new rule"), path: pathOf, unnamed: true, danger: nameInUse }));
}

/** @param {Visit} visit */
export function rulePage(visit) {
  const { query, signal } = visit;
  const name = query.get("name");
  if (!name) return newRulePage(visit);
  const path = pathOf(name);
  /** @type {Draft<import("../parts/editor.js").Source>} */
  const draft = new Draft(`rule ${name}`);

  /** A draft outlives its rule. */
  const load = () => getYAML(path, signal).catch((error) => {
    if (isMissing(error) && draft.value) return { text: "" };
    throw error;
  });
  return h("div", { class: "stack" },
    heading(name, "To switch a rule off and keep it, add “enabled: false”."),
    routingTabs("rules"),
    live({
      signal, load,
      draw: (saved) => [
        !saved.text && warning("This rule has been deleted. Saving your draft would bring it back."),
        editor(saved, visit, { draft, path: () => path, deletable: saved.text !== "" }),
      ],
    }));
}

/** @param {Visit} visit */
export function configPage(visit) {
  const { signal } = visit;
  return h("div", { class: "stack" },
    heading("Whole config", "Settings, rules, policies and the rest. A secret left as [redacted] keeps its value."),
    routingTabs("config"),
    live({
      signal, load: () => getYAML("config", signal),
      draw: (saved) => editor(saved, visit, { draft: new Draft("config"), path: () => "config" }),
    }));
}
