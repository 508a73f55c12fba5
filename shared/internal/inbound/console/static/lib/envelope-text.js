// Reads and changes one field of an envelope that was typed as JSON. The other fields keep their text, digits and all.

import { membersOf } from "./json-text.js";

/**
 * @param {string} text
 * @returns {Record<string, unknown> | undefined} Nothing while the text is no JSON object.
 */
export function fieldsOf(text) {
  try {
    return text.trimStart().startsWith("{") ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Sets a field, or takes it out. A text that is no JSON object stays as it is, for the router to say what is wrong.
 * @param {string} text
 * @param {string} name
 * @param {string} [value]
 */
export function withField(text, name, value) {
  const fields = fieldsOf(text);
  if (!fields || fields[name] === value) return text;
  const others = Object.keys(fields).length > 0 ? [...membersOf(text)].filter(([key]) => key !== name) : [];
  const members = value === undefined ? others : [[name, JSON.stringify(value)], ...others];
  return `{\n${members.map(([key, source]) => `  ${JSON.stringify(key)}: ${source.trim()}`).join(",\n")}\n}`;
}
