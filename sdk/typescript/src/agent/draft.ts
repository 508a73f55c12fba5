import { byteLength } from "../json.js";
import { MAX_ENVELOPE_BYTES } from "../protocol.js";
import { Latch, unlessAborted } from "../time.js";
import { invalidResult } from "./result.js";

/** Twice this many UTF-16 units stay within an envelope's limit, even if JSON escapes each as six bytes. */
const PIECE_LENGTH = 64 << 10;

/** The text that a handler has written so far. It is kept whole, because each attempt reads it from the start. */
export class Draft {
  /** Opens once there is text. */
  readonly begun = new Latch();
  /** Opens once there will be no more. */
  readonly closed = new Latch();
  readonly #pieces: string[] = [];
  #bytes = 0;
  /** The first half of a surrogate pair whose second has not been written yet. */
  #halfCharacter = "";
  /** This is opened and replaced whenever readers have something new to see. */
  #changed = new Latch();

  /** Adds text, and never waits for a reader. It throws once the text is over the limit. */
  write(text: string): void {
    let rest = this.#halfCharacter + text;
    for (;;) {
      const piece = rest.slice(0, PIECE_LENGTH).replace(/[\uD800-\uDBFF]$/, "");
      if (piece === "") {
        break;
      }
      this.#bytes += byteLength(piece);
      if (this.#bytes > MAX_ENVELOPE_BYTES) {
        throw invalidResult(`its text is over the limit of ${MAX_ENVELOPE_BYTES} bytes (1 MiB)`);
      }
      this.#add(piece);
      rest = rest.slice(piece.length);
    }
    this.#halfCharacter = rest;
  }

  /** Ends the text, and gives all of it. */
  close(): string {
    if (this.#halfCharacter !== "") {
      this.#add(this.#halfCharacter);
    }
    this.closed.open();
    this.#changed.open();
    return this.#pieces.join("");
  }

  /** Yields the text from its start, until its end or the signal. A reader that is behind gets pieces joined. */
  async *read(signal: AbortSignal): AsyncGenerator<string, void> {
    let next = 0;
    while (!signal.aborted) {
      let text = "";
      while (next < this.#pieces.length && text.length < PIECE_LENGTH) {
        text += this.#pieces[next++] ?? "";
      }
      if (text !== "") {
        yield text;
      } else if (this.closed.isOpen) {
        return;
      } else {
        await unlessAborted(signal, this.#changed.opened);
      }
    }
  }

  #add(piece: string): void {
    this.#pieces.push(piece.toWellFormed());
    this.begun.open();
    this.#changed.open();
    this.#changed = new Latch();
  }
}
