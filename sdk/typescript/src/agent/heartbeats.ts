import { post } from "../client/transport.js";
import { hasCode, isPermanent, messageOf } from "../errors.js";
import { anyOf, sleep, unlessAborted, withTimeout } from "../time.js";
import type { Settings } from "./options.js";
import { clip } from "./result.js";
import { CALL_TIMEOUT_MS, type Session } from "./session.js";
import type { Worker } from "./worker.js";

/** Forged calls must not cause a flood of heartbeats. */
const SHORTEST_PAUSE_MS = 1_000;
/** This stays well under the ten idle minutes after which API Gateway closes a WebSocket. */
const LONGEST_INTERVAL_MS = 300_000;
const HEALTH_TIMEOUT_MS = 10_000;

export interface Heartbeat {
  id: string;
  load: number;
  status?: "ok" | "fault";
  detail?: string;
}

/** Tells the router that the agent lives, and how it is. */
export class Heartbeats {
  readonly #settings: Settings;
  readonly #session: Session;
  readonly #worker: Worker;
  #hurry = new AbortController();

  constructor(settings: Settings, session: Session, worker: Worker) {
    this.#settings = settings;
    this.#session = session;
    this.#worker = worker;
  }

  get intervalMs(): number {
    return Math.min(1000 * this.#session.credentials.heartbeat_interval, LONGEST_INTERVAL_MS);
  }

  /** Describes the agent's present health and load. */
  async next(signal: AbortSignal): Promise<Heartbeat> {
    const health = this.#worker.draining ? {} : await this.#askHealth(signal);
    // A process that is stopping says nothing of its health, since a fault would take its replicas down too.
    return { id: this.#session.id, load: this.#worker.load, ...(this.#worker.draining ? {} : health) };
  }

  /** Brings the next heartbeat forward. If the secrets have been rotated, it leads to a new registration. */
  hurry(): void {
    this.#hurry.abort();
  }

  /** Posts heartbeats until the signal aborts. It throws if the router refuses the agent for good. */
  async keepPosting(signal: AbortSignal, onReady: () => void): Promise<void> {
    const isOver = (): boolean => signal.aborted;
    while (!isOver()) {
      this.#hurry = new AbortController();
      try {
        await withTimeout(CALL_TIMEOUT_MS, signal, (bounded) => this.#post(bounded));
        onReady();
      } catch (error) {
        if (isPermanent(error)) {
          throw error;
        }
        if (!isOver()) {
          this.#settings.log.warn("a heartbeat failed", { agent: this.#session.id, error: messageOf(error) });
        }
      }
      const pause = Math.min(this.intervalMs, SHORTEST_PAUSE_MS);
      await sleep(pause, signal);
      await sleep(this.intervalMs - pause, anyOf(signal, this.#hurry.signal));
    }
  }

  async #post(signal: AbortSignal): Promise<void> {
    const { token } = this.#session.credentials;
    const call = post("/heartbeat", await this.next(signal), signal);
    try {
      await this.#session.router.json(call, "status");
    } catch (error) {
      if (!hasCode(error, "AGENT_NOT_FOUND")) {
        throw error;
      }
      await this.#session.renew(token);
      await this.#session.router.json(call, "status");
    }
  }

  async #askHealth(signal: AbortSignal): Promise<Pick<Heartbeat, "status" | "detail">> {
    try {
      const healthy = await withTimeout(HEALTH_TIMEOUT_MS, signal, async (bounded) => {
        const result = await unlessAborted(bounded, this.#settings.health?.());
        bounded.throwIfAborted();
        return result !== false;
      });
      return healthy ? { status: "ok" } : { status: "fault", detail: "the health check failed" };
    } catch (error) {
      signal.throwIfAborted();
      return { status: "fault", detail: clip(messageOf(error)) };
    }
  }
}
