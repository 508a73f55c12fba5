import type { Envelope } from "../protocol.js";
import { anyOf, waitAtMost } from "../time.js";
import type { Draft } from "./draft.js";
import { attemptOf, inReplyTo } from "./messages.js";
import type { Session } from "./session.js";

/** This joins pieces into four events a second, since the router stores each event by itself. */
const EVENT_INTERVAL_MS = 250;
/** This makes the check about every two seconds. */
const EVENTS_PER_CANCEL_CHECK = 8;

/**
 * Sends a draft to each attempt from its start, in one of two ways: on the router's call, if that is open and can carry
 * a stream, or else as events. It is never both, because the router would not know how to join them.
 */
export class Preview {
  readonly #draft: Draft;
  readonly #session: Session;
  readonly #checkCancelled: (signal: AbortSignal) => Promise<void>;
  #firstUnclaimedAttempt = 0;
  /** The sending of events to the newest attempt that gets them. */
  #sending: { stop: AbortController; done: Promise<void> } | undefined;

  constructor(draft: Draft, session: Session, checkCancelled: (signal: AbortSignal) => Promise<void>) {
    this.#draft = draft;
    this.#session = session;
    this.#checkCancelled = checkCancelled;
  }

  /** Passes on the text to its end, unless the attempt gets it already. It reports whether it did. */
  async sendOnCall(request: Envelope, send: (piece: string) => void, hungUp: AbortSignal): Promise<boolean> {
    if (!this.#claim(request)) {
      return false;
    }
    for await (const piece of this.#draft.read(hungUp)) {
      send(piece);
    }
    return true;
  }

  /** Starts to send the text as events, unless the attempt gets it already. */
  sendByEvents(request: Envelope, signal: AbortSignal): void {
    if (request.task_id && this.#claim(request)) {
      const stop = new AbortController();
      this.#sending = { stop, done: this.#sendEvents(request, anyOf(signal, stop.signal)) };
    }
  }

  /** Waits until the events of a closed draft have been sent. */
  async flushed(): Promise<void> {
    const sending = this.#sending;
    await sending?.done;
    if (sending !== this.#sending) {
      await this.flushed(); // A new attempt has taken over meanwhile.
    }
  }

  stop(): void {
    this.#sending?.stop.abort();
  }

  /** Reports whether the caller is the one to send the text to an attempt, and stops the events of an earlier one. */
  #claim(request: Envelope): boolean {
    if (request.stream !== true || attemptOf(request) < this.#firstUnclaimedAttempt) {
      return false;
    }
    this.#firstUnclaimedAttempt = attemptOf(request) + 1;
    this.stop();
    return true;
  }

  async #sendEvents(request: Envelope, signal: AbortSignal): Promise<void> {
    let seq = 0;
    for await (const text of this.#draft.read(signal)) {
      seq++;
      const nextDue = performance.now() + EVENT_INTERVAL_MS;
      const event = inReplyTo(request, { msg_type: "event", delta: { seq, text } }, this.#session.id);
      // A gap would hold back every later piece, so there is no use in going on after one.
      if (!(await this.#session.report(event, signal))) {
        return;
      }
      if (seq % EVENTS_PER_CANCEL_CHECK === 0) {
        await this.#checkCancelled(signal);
      }
      await waitAtMost(nextDue - performance.now(), this.#draft.closed.opened);
    }
  }
}
