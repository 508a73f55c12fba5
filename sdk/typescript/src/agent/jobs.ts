/** The work that goes on after the call which began it, so that a stop can wait for it or end it. */
export class Jobs {
  readonly #running = new Map<AbortController, Promise<unknown>>();

  start<T>(job: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const stop = new AbortController();
    const done = job(stop.signal).finally(() => this.#running.delete(stop));
    this.#running.set(stop, done);
    return done;
  }

  /** Resolves once no job is left, counting those that start meanwhile. */
  async idle(): Promise<void> {
    while (this.#running.size > 0) {
      await Promise.allSettled(this.#running.values());
    }
  }

  abort(): void {
    for (const stop of this.#running.keys()) {
      stop.abort();
    }
  }
}
