/**
 * Parses JSON. A number that JavaScript would round or respell, such as a 64-bit id in a payload,
 * keeps its digits for JSON.stringify.
 * @param {string} text
 */
export function parse(text) {
  return JSON.parse(text, (_, value, /** @type {{source?: string} | undefined} */ context = undefined) => {
    const source = context?.source;
    return typeof value === "number" && source && source !== String(value) ? (JSON.rawJSON?.(source) ?? value) : value;
  });
}

/** @param {unknown} value */
export function pretty(value) {
  return JSON.stringify(value ?? null, null, 2);
}
