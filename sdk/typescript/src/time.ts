/** setTimeout fires at once past this, and a task's deadline may be further away. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Calls the action after a time, unless the function that it returns is called first. */
export function after(ms: number, action: () => void): () => void {
  let timer: ReturnType<typeof setTimeout>;
  const arm = (left: number): void => {
    const step = Math.min(left, LONGEST_TIMER_MS);
    timer = setTimeout(left > step ? () => arm(left - step) : action, step);
  };
  arm(Math.max(ms, 0));
  return () => clearTimeout(timer);
}

/**
 * Gives a promise's value, or undefined once the signal aborts. It removes its listener, because Node never frees a
 * signal from `anyOf` that still has one, nor all that the listener leads to.
 */
export async function unlessAborted<T>(signal: AbortSignal, promise: T): Promise<Awaited<T> | undefined> {
  const abort = new Latch();
  const onAbort = (): void => abort.open();
  signal.addEventListener("abort", onAbort);
  if (signal.aborted) {
    onAbort();
  }
  try {
    return await Promise.race([promise, abort.opened.then(() => undefined)]);
  } finally {
    signal.removeEventListener("abort", onAbort);
  }
}

/** Gives a signal that aborts with the first of those that are there. */
export function anyOf(...signals: (AbortSignal | undefined)[]): AbortSignal {
  return AbortSignal.any(signals.filter((signal) => signal !== undefined));
}

/** Runs work under a signal that also aborts after a time. No timer outlives it. */
export async function withTimeout<T>(
  ms: number,
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const timeout = new AbortController();
  const disarm = after(ms, () => timeout.abort(new DOMException(`no answer in ${ms / 1000} s`, "TimeoutError")));
  try {
    return await work(anyOf(signal, timeout.signal));
  } finally {
    disarm();
  }
}

/** Waits for a time, or until the signal aborts. It never throws. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  const never = new Latch().opened;
  return withTimeout(ms, signal, (bounded) => unlessAborted(bounded, never));
}

/** Waits for a promise, but for no longer than a time. */
export async function waitAtMost(ms: number, promise: Promise<unknown>): Promise<void> {
  let disarm = (): void => undefined;
  const timeUp = new Promise<void>((resolve) => {
    disarm = after(ms, resolve);
  });
  await Promise.race([promise, timeUp]).finally(disarm);
}

/** Gives longer pauses after each failed try. Jitter keeps callers that failed together from returning together. */
export class Backoff {
  readonly #longestMs: number;
  #ms = 0;

  constructor(longestMs = 10_000) {
    this.#longestMs = longestMs;
  }

  next(): number {
    this.#ms = Math.min(Math.max(2 * this.#ms, 200), this.#longestMs);
    return (this.#ms * (1 + Math.random())) / 2;
  }

  reset(): void {
    this.#ms = 0;
  }
}

/** Something that happens once, and can be both asked about and waited for. */
export class Latch {
  readonly opened: Promise<void>;
  #isOpen = false;
  #resolve = (): void => undefined;

  constructor() {
    this.opened = new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  open(): void {
    this.#isOpen = true;
    this.#resolve();
  }
}
