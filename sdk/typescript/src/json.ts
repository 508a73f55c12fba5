import type { JsonObject } from "./protocol.js";

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isList(value: unknown): value is unknown[] {
  return Array.isArray(value);
}

/** Gives a value's members, and none for a value that is no object. */
export function membersOf(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

/** Gives the first value that is a string and not empty. */
export function firstText(...values: unknown[]): string | undefined {
  return values.find((value): value is string => typeof value === "string" && value !== "");
}

/** Reads a JSON object. Any other text gives undefined. */
export function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Is JSON.stringify, but refuses the data that it would silently turn into `null` or `{}`. */
export function stringify(value: object): string {
  return JSON.stringify(value, (name, member: unknown) => {
    if (typeof member === "number" && !Number.isFinite(member)) {
      throw new TypeError(`"${name}" is ${member}, which JSON cannot hold`);
    }
    if (member instanceof Map || member instanceof Set || member instanceof Promise) {
      throw new TypeError(`"${name}" is a ${member[Symbol.toStringTag]}, which JSON cannot hold`);
    }
    return member;
  });
}

export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}
