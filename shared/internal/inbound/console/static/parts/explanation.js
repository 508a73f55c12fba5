import { h } from "../lib/dom.js";
import { fault } from "./states.js";
import { badge } from "./widgets.js";

/** @param {API.Explanation} explanation */
function scores({ closest, threshold = 0 }) {
  if (!closest?.length) return null;
  return [
    h("h3", {}, `Closest intents (one needs ${threshold.toFixed(2)})`),
    h("div", { class: "scores" }, closest.map(({ intent, score }) => [
      h("span", {}, intent),
      h("span", { class: "track" },
        h("span", { class: `segment ${score >= threshold ? "good" : "plain"}`, "--from": "0%", "--length": `${score * 100}%` }),
        h("span", { class: "threshold", "--from": `${threshold * 100}%` })),
      h("span", { class: "number" }, score.toFixed(2)),
    ])),
  ];
}

/**
 * Where a request would go, and each step that led there.
 * @param {API.Explanation} explanation
 */
export function explained(explanation) {
  const { target, targets, stage, reason, error, considered } = explanation;
  const receivers = targets?.join(", ") ?? target;
  return [
    h("div", { class: "row" }, h("h2", {}, receivers ? `Goes to ${receivers}` : "Goes nowhere"), stage && badge(stage, "busy")),
    reason && !error && h("p", {}, `Because ${reason}.`),
    error && fault(error),
    h("h3", {}, "Considered, in order"),
    h("ol", { class: "steps" }, considered?.map((step) => h("li", { class: step.matched ? undefined : "soft" },
      badge(step.matched ? "yes" : "no", step.matched ? "good" : "plain"),
      h("strong", {}, step.rule ?? step.stage),
      h("span", {}, step.reason)))),
    scores(explanation),
  ];
}
