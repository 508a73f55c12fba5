import { ReachError } from "../errors.js";
import { isObject } from "../json.js";
import type { Envelope } from "../protocol.js";
import { Latch, unlessAborted } from "../time.js";
import { Heartbeats } from "./heartbeats.js";
import { respond } from "./http.js";
import { type AgentOptions, type Settings, settingsOf } from "./options.js";
import { failureOf } from "./result.js";
import { Session } from "./session.js";
import { Worker } from "./worker.js";

export interface RunOptions {
  /** The port for the router's calls. An `endpoint` needs one; without that the default is any that is free. */
  port?: number | undefined;
  /** The default is every interface for an agent with an `endpoint`, and loopback for one without. */
  host?: string | undefined;
  /** Is called once, when the agent can be reached. */
  onReady?: () => void;
}

/** The part of Lambda's context that the handler uses. */
export interface LambdaContext {
  getRemainingTimeInMillis(): number;
}

/**
 * An agent. It registers, sends heartbeats, checks signatures, answers probes, drops repeats, and aborts a task's
 * signal when the task is cancelled. Serve it in one way: `run`, `start` with `fetch`, or `lambda`.
 *
 * Several processes may share its id. So stopping leaves the registration, and only `leave` removes it.
 */
export class Agent {
  readonly #settings: Settings;
  readonly #session: Session;
  readonly #worker: Worker;
  readonly #heartbeats: Heartbeats;
  readonly #stopping = new AbortController();
  /** It is set by `run` or `start`, and settles once the agent has stopped. */
  #serving: Promise<void> | undefined;

  constructor(options: AgentOptions) {
    this.#settings = settingsOf(options);
    this.#session = new Session(this.#settings);
    this.#worker = new Worker(this.#settings, this.#session);
    this.#heartbeats = new Heartbeats(this.#settings, this.#session, this.#worker);
  }

  /**
   * The agent as a fetch handler, for a server of your own. It needs `start`, or else a `signingSecret`. In the second
   * case it assumes a host that may freeze, and ends each task within its call.
   */
  readonly fetch = async (request: Request): Promise<Response> =>
    respond(request, {
      worker: this.#worker,
      signingSecret: (await this.#session.signingSecret()) ?? this.#settings.signingSecret,
      serverless: this.#serving ? undefined : { timeLeftMs: () => Infinity },
      onBadSignature: () => this.#heartbeats.hurry(),
    });

  /**
   * The agent as an AWS Lambda handler, for the format `lambda`. IAM authenticates its calls, and the router's config
   * declares it. To send, report or stream, it needs a key that is named after the agent.
   */
  readonly lambda = async (event: unknown, context?: LambdaContext): Promise<Envelope> => {
    if (!isObject(event) || !("payload" in event)) {
      return failureOf(new ReachError("INVALID_ENVELOPE", 'the event is no envelope: use the format "lambda"'));
    }
    const timeLeftMs = (): number => context?.getRemainingTimeInMillis() ?? Infinity;
    return this.#worker.answer(event, { hungUp: new AbortController().signal, serverless: { timeLeftMs } });
  };

  /**
   * Serves on Node until SIGTERM, SIGINT or `stop`, and resolves once it has drained. It waits for a router that is
   * not up, and throws if the router refuses the key or the registration.
   */
  async run(options: RunOptions = {}): Promise<void> {
    await this.#begin(async () => {
      const { listen, onStopSignal } = await import("#node");
      const { format, endpoint } = this.#settings.registration;
      const server = format === "websocket" ? undefined : await listen(this.fetch, endpoint, options);
      const restoreSignals = onStopSignal(() => this.#stopping.abort());
      const ready = new Latch();
      void ready.opened.then(options.onReady);
      try {
        await this.#serve(server?.endpoint, () => ready.open());
      } finally {
        restoreSignals();
        await server?.close();
      }
    });
  }

  /** Registers, and keeps the agent online until `stop`. It resolves once the agent can be reached. */
  async start(): Promise<void> {
    const { id, format, endpoint } = this.#settings.registration;
    if (format !== "websocket" && !endpoint) {
      throw new TypeError("start() needs an endpoint: the URL at which the router reaches agent.fetch");
    }
    const ready = new Latch();
    const serving = this.#begin(() => this.#serve(endpoint, () => ready.open()));
    await Promise.race([ready.opened, serving]);
    serving.catch((error: unknown) => this.#settings.log.error("the router refuses the agent", { agent: id, error }));
  }

  /** Takes no more work, lets running tasks finish for `grace`, and gives the rest back to the router. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.allSettled([this.#serving ?? this.#worker.drain()]); // `run` and `start` report their own errors.
  }

  /** Stops, and removes the registration. It is for an agent that goes for good, with all of its replicas. */
  async leave(): Promise<void> {
    await this.stop();
    await this.#session.leave();
  }

  #begin(serve: () => Promise<void>): Promise<void> {
    if (this.#serving || this.#stopping.signal.aborted) {
      throw new TypeError("an Agent starts only once");
    }
    this.#serving = serve();
    return this.#serving;
  }

  async #serve(endpoint: string | undefined, onReady: () => void): Promise<void> {
    const stopping = this.#stopping.signal;
    await this.#session.register(endpoint, stopping);
    if (stopping.aborted) {
      return this.#worker.drain();
    }
    if (this.#settings.registration.format === "websocket") {
      // The connection closes first, so that the router sends new work elsewhere. Answers do not need it.
      const { stayConnected } = await import("#node");
      const parts = { session: this.#session, worker: this.#worker, heartbeats: this.#heartbeats };
      await stayConnected({ ...parts, log: this.#settings.log, onReady }, stopping).finally(() => this.#worker.drain());
      return;
    }
    // Heartbeats go on during the drain, or the router would take a long task for lost.
    const drained = new AbortController();
    const beating = this.#heartbeats.keepPosting(drained.signal, onReady);
    try {
      await unlessAborted(stopping, beating);
    } finally {
      await this.#worker.drain();
      drained.abort();
    }
  }
}
