import { post, type Renewable, retryAfterMs, Transport } from "../client/transport.js";
import { ConnectionError, hasCode, isPermanent, messageOf, ReachError } from "../errors.js";
import type { Envelope, Registration } from "../protocol.js";
import { Backoff, sleep, withTimeout } from "../time.js";
import type { Logger, Settings } from "./options.js";

/** This bounds a call to the router that waits for no other agent. */
export const CALL_TIMEOUT_MS = 30_000;
/** How long the agent keeps trying to report an outcome to a router that does not answer. */
const REPORT_TIMEOUT_MS = 3_600_000;

/** The answer to POST /register. */
export interface Credentials {
  token: string;
  signing_secret: string;
  heartbeat_interval: number;
  socket_url?: string;
}

/** Holds the agent's credentials, and registers again when the router no longer accepts them. */
export class Session implements Renewable {
  /** Calls the router as this agent: with its token, or with its key if it has not registered. */
  readonly router: Transport;
  readonly #registrar: Transport;
  readonly #log: Logger;
  #registration: Registration;
  #credentials: Credentials | undefined;
  /** The registration that is under way. All who find the token rejected share it. */
  #registering: Promise<void> | undefined;

  constructor(settings: Settings) {
    this.router = new Transport(settings.router, this);
    this.#registrar = new Transport({ ...settings.router, retries: 0 });
    this.#registration = settings.registration;
    this.#log = settings.log;
  }

  get id(): string {
    return this.#registration.id;
  }

  get token(): string | undefined {
    return this.#credentials?.token;
  }

  get credentials(): Credentials {
    if (!this.#credentials) {
      throw new Error(`agent ${this.id} has not registered`);
    }
    return this.#credentials;
  }

  /** Gives the secret that signs the router's calls. The first call can overtake the answer that brings it. */
  async signingSecret(): Promise<string | undefined> {
    if (!this.#credentials) {
      await this.#registering?.catch(() => undefined); // The one who registers reports the failure.
    }
    return this.#credentials?.signing_secret;
  }

  /** Registers for the first time. It waits for a router that is not up, until the signal aborts. */
  async register(endpoint: string | undefined, signal: AbortSignal): Promise<void> {
    this.#registration = { ...this.#registration, endpoint };
    const backoff = new Backoff();
    while (!signal.aborted) {
      try {
        await this.#registerOnce(signal);
        return;
      } catch (error) {
        if ((error instanceof ReachError || error instanceof ConnectionError) && !error.retryable) {
          throw error;
        }
        this.#log.warn("waiting for the router", { agent: this.id, error: messageOf(error) });
      }
      await sleep(backoff.next(), signal);
    }
  }

  /** Registers again, unless another caller has already replaced the rejected token. */
  async renew(rejected: string): Promise<void> {
    if (rejected === this.token) {
      await this.#registerOnce();
    }
  }

  /** Removes the registration. An agent that the router does not know has already left. */
  async leave(): Promise<void> {
    const path = `/agents/${encodeURIComponent(this.id)}`;
    try {
      await withTimeout(CALL_TIMEOUT_MS, undefined, (signal) => this.router.open({ method: "DELETE", path, signal }));
    } catch (error) {
      if (!hasCode(error, "AGENT_NOT_FOUND")) {
        throw error;
      }
    }
  }

  /**
   * Repeats an action while the router is away, so that its restart does not fail a task. An agent that never
   * registered does not wait, since its URL may be wrong.
   */
  async outlastOutage<T>(signal: AbortSignal, action: () => Promise<T>): Promise<T> {
    const backoff = new Backoff();
    for (;;) {
      try {
        return await action();
      } catch (error) {
        if (!(error instanceof ConnectionError && error.retryable && this.#credentials)) {
          throw error;
        }
        this.#log.warn("a task is waiting for the router", { agent: this.id, error: error.message });
        await sleep(Math.max(backoff.next(), retryAfterMs(error)), signal);
        signal.throwIfAborted();
      }
    }
  }

  /** Posts an event or a late reply. */
  async post(message: Envelope, signal: AbortSignal): Promise<void> {
    await withTimeout(CALL_TIMEOUT_MS, signal, (bounded) =>
      this.router.json(post("/events", message, bounded), "msg_type"),
    );
  }

  /** Posts a message, and keeps trying while the router is away. A message that never arrives is logged. */
  async report(message: Envelope, signal: AbortSignal): Promise<boolean> {
    const backoff = new Backoff();
    const giveUpAt = performance.now() + REPORT_TIMEOUT_MS;
    for (;;) {
      try {
        await this.post(message, signal);
        return true;
      } catch (error) {
        if (isPermanent(error) || signal.aborted || performance.now() > giveUpAt) {
          const what = message.delta ? "a piece, so this attempt streams no more" : "a task's outcome";
          this.#log.warn(`the router did not get ${what}`, { task_id: message.task_id, error: messageOf(error) });
          return false;
        }
      }
      await sleep(backoff.next(), signal);
    }
  }

  #registerOnce(signal?: AbortSignal): Promise<void> {
    this.#registering ??= withTimeout(CALL_TIMEOUT_MS, signal, async (bounded) => {
      const { body } = await this.#registrar.json(post("/register", this.#registration, bounded), "token");
      this.#credentials = body as unknown as Credentials;
      this.#log.info("registered", { agent: this.id, router: this.router.url });
    }).finally(() => {
      this.#registering = undefined;
    });
    return this.#registering;
  }
}
