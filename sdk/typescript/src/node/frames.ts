import { LRUCache } from "lru-cache";

import { errorOf } from "../errors.js";
import { isObject, parseObject } from "../json.js";
import type { Envelope, JsonObject } from "../protocol.js";

/** This is API Gateway's limit for one frame. */
export const MAX_FRAME_BYTES = 32 << 10;
/** This is enough for a 1 MiB envelope and what the router adds to it. */
const MAX_PARTS = 64;
/** Several router instances can send at once, so the chunks of different envelopes interleave. */
const MAX_UNFINISHED = 64;

/** Reads the frames of one connection, and joins chunks in any order. */
export class FrameReader {
  readonly #unfinished = new LRUCache<string, (Buffer | undefined)[]>({ max: MAX_UNFINISHED });

  /** Gives the envelope that a frame holds or completes. It throws for a bad frame, and for the router's refusal. */
  read(text: string): Envelope | undefined {
    const frame = objectOf(parseObject(text), "frame");
    switch (frame.type) {
      case "envelope":
        return objectOf(frame.envelope, "envelope");
      case "chunk":
        return this.#addChunk(frame);
      case "error":
        throw errorOf({ payload: frame.error });
      default:
        return undefined; // A later router may have more types.
    }
  }

  #addChunk({ id, part, parts, data }: JsonObject): Envelope | undefined {
    if (typeof id !== "string" || typeof data !== "string" || !isCount(parts, MAX_PARTS) || !isCount(part, parts)) {
      throw new Error(`a chunk needs an id, data, and a part number among at most ${MAX_PARTS}`);
    }
    const pieces = this.#unfinished.get(id) ?? Array.from<Buffer | undefined>({ length: parts });
    if (pieces.length !== parts) {
      throw new Error("the chunks of one envelope disagree on the number of parts");
    }
    pieces[part - 1] = Buffer.from(data, "base64");
    if (!pieces.every((piece) => piece !== undefined)) {
      this.#unfinished.set(id, pieces);
      return undefined;
    }
    this.#unfinished.delete(id);
    return objectOf(parseObject(Buffer.concat(pieces).toString()), "envelope");
  }
}

function isCount(value: unknown, most: number): value is number {
  return typeof value === "number" && Number.isInteger(value) && value >= 1 && value <= most;
}

function objectOf(value: unknown, what: string): JsonObject {
  if (!isObject(value)) {
    throw new Error(`the ${what} is not a JSON object`);
  }
  return value;
}
