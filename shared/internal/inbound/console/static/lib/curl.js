import { base } from "./session.js";

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", String.raw`'\''`)}'`;

/**
 * The shell command that posts JSON to the router. It names the key's variable, never the key.
 * @param {string} path
 * @param {string} body
 * @param {API.Status} reader
 */
export function curl(path, body, reader) {
  return [
    `curl ${quoted(base + path)}`,
    !reader.open && '-H "Authorization: Bearer $REACH_KEY"',
    "-H 'Content-Type: application/json'",
    `--data-raw ${quoted(body)}`,
  ].filter(Boolean).join(" \\\n  ");
}
