import { h } from "../lib/dom.js";
import { pretty } from "../lib/json.js";

// Past these, a node for each token or line would make the page slow, and the text goes uncoloured.
const mostColouredCharacters = 50_000;
const mostColouredLines = 5000;

/** @param {import("../lib/dom.js").Child} content */
export const code = (content) => h("pre", { class: "code" }, content);

/** @param {unknown} value */
export const json = (value) => coloured(pretty(value));

/** @param {string} text JSON that has been laid out. */
export function coloured(text) {
  if (text.length > mostColouredCharacters) return code(text);
  const parts = text.split(/("(?:[^"\\]|\\.)*":?|[-\w][-+.\w]*)/);
  return code(parts.map((part, i) => {
    if (i % 2 === 0) return part;
    return h("span", { class: part.endsWith(":") ? "name" : part.startsWith('"') ? "string" : "literal" }, part);
  }));
}

const lineKinds = new Map([["+", "added"], ["-", "removed"], ["@", "soft"]]);

/**
 * The secrets that get another value. The router names each in a comment at the top of a diff.
 * @param {string} text A unified diff.
 */
export const changedSecrets = (text) => [...text.matchAll(/^\+# secret changed: (.*)$/gm)].map(([, name]) => name);

/** @param {string} text A unified diff. */
export function diff(text) {
  const lines = text.replace(/^--- .*\n\+\+\+ .*\n/, "").trimEnd().split("\n");
  if (lines.length > mostColouredLines) return code(text);
  return code(lines.map((line) => h("span", { class: `line ${lineKinds.get(line[0]) ?? ""}` }, `${line}\n`)));
}
