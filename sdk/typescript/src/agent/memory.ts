import { LRUCache } from "lru-cache";

import { byteLength } from "../json.js";
import type { Envelope } from "../protocol.js";
import { keyOf } from "./messages.js";

// A message is repeated within minutes, so remembering the newest ones is enough to recognize a repeat.
const MAX_MESSAGES = 10_000;
const MAX_BYTES = 32 << 20;

/** What a repeat of a request gets. */
export interface Outcome {
  reply: Envelope;
  /** The text that went out before the reply. */
  streamed: string;
}

/** Remembers the newest outcomes, notices and cancellations of one process. */
export class Memory {
  /** An outcome is kept as JSON, whose size is known. A bare task id is the key of a cancellation. */
  readonly #entries = new LRUCache<string, string>({
    max: MAX_MESSAGES,
    maxSize: MAX_BYTES,
    sizeCalculation: (json, key) => byteLength(json) + key.length + 1,
  });

  outcomeOf(request: Envelope): Outcome | undefined {
    const json = this.#entries.get(keyOf(request));
    return json ? (JSON.parse(json) as Outcome) : undefined;
  }

  keepOutcome(request: Envelope, outcome: Outcome): void {
    this.#entries.set(keyOf(request), JSON.stringify(outcome));
  }

  isCancelled(taskId: string): boolean {
    return this.#entries.has(taskId);
  }

  keepCancellation(taskId: string): void {
    this.#entries.set(taskId, "");
  }

  /** Remembers a notice, and reports whether it is new. */
  keepNotice(notice: Envelope): boolean {
    const isNew = !this.#entries.has(keyOf(notice));
    this.#entries.set(keyOf(notice), "");
    return isNew;
  }
}
