// The router's messages come over a WebSocket, and heartbeats go out on it. Answers go to POST /events instead, which
// needs no chunks and works even if the connection has closed meanwhile.

import { once } from "node:events";

import { WebSocket } from "ws";

import type { Heartbeats } from "../agent/heartbeats.js";
import { kindOf } from "../agent/messages.js";
import type { Logger } from "../agent/options.js";
import { CALL_TIMEOUT_MS, type Session } from "../agent/session.js";
import type { Worker } from "../agent/worker.js";
import { isPermanent, messageOf } from "../errors.js";
import type { Envelope } from "../protocol.js";
import { anyOf, Backoff, Latch, sleep, waitAtMost, withTimeout } from "../time.js";
import { FrameReader, MAX_FRAME_BYTES } from "./frames.js";

/** A connection that lasted this long was sound, so the next try need not wait long. */
const SOUND_CONNECTION_MS = 60_000;
const CLOSE_TIMEOUT_MS = 3_000;
/** These statuses call for a new registration. 409 means that the id has since been registered in another format. */
const REJECTED_STATUSES = [401, 404, 409];

export interface SocketAgent {
  session: Session;
  worker: Worker;
  heartbeats: Heartbeats;
  log: Logger;
  onReady: () => void;
}

/** Connects again and again, until the signal aborts. It throws if the router refuses the agent for good. */
export async function stayConnected(agent: SocketAgent, signal: AbortSignal): Promise<void> {
  const backoff = new Backoff();
  for (;;) {
    const began = performance.now();
    try {
      await converse(agent, signal);
    } catch (error) {
      if (signal.aborted) {
        return;
      }
      if (isPermanent(error)) {
        throw error;
      }
      agent.log.warn("not connected to the router; trying again", { agent: agent.session.id, error: messageOf(error) });
    }
    if (performance.now() - began > SOUND_CONNECTION_MS) {
      backoff.reset();
    }
    await sleep(backoff.next(), signal);
    if (signal.aborted) {
      return;
    }
  }
}

/** Serves one connection, and throws the reason for its end. */
async function converse(agent: SocketAgent, stopping: AbortSignal): Promise<void> {
  const { token, socket_url = "" } = agent.session.credentials;
  const socket = new WebSocket(socket_url, {
    headers: { authorization: `Bearer ${token}` },
    handshakeTimeout: CALL_TIMEOUT_MS,
    maxPayload: MAX_FRAME_BYTES,
  });
  const broken = new AbortController();
  const closed = new Latch();
  let refusalStatus = 0;
  socket.on("error", (error) => broken.abort(error));
  socket.on("close", (code) => {
    broken.abort(new Error(`the connection closed with code ${code}`));
    closed.open();
  });
  socket.on("unexpected-response", (_, response) => {
    refusalStatus = response.statusCode ?? 0;
    broken.abort(new Error(`the router answered HTTP ${refusalStatus}`));
  });
  const frames = new FrameReader();
  socket.on("message", (data: Buffer) => {
    try {
      receive(agent.worker, frames.read(data.toString()));
    } catch (error) {
      agent.log.warn("a frame was not used", { agent: agent.session.id, error: messageOf(error) });
    }
  });

  const signal = anyOf(stopping, broken.signal);
  try {
    await once(socket, "open", { signal });
    await keepAlive(socket, agent, signal);
  } catch (error) {
    if (REJECTED_STATUSES.includes(refusalStatus)) {
      await agent.session.renew(token);
    }
    throw broken.signal.reason ?? error;
  } finally {
    // The closing handshake lets the requests that are already on their way arrive, and be worked on.
    socket.close(1000);
    await waitAtMost(CLOSE_TIMEOUT_MS, closed.opened);
    socket.terminate();
  }
}

/** Sends heartbeats. It also pings, because writes to a dead connection keep succeeding for a long time. */
async function keepAlive(socket: WebSocket, agent: SocketAgent, signal: AbortSignal): Promise<never> {
  for (;;) {
    const heartbeat = await agent.heartbeats.next(signal);
    signal.throwIfAborted();
    socket.send(JSON.stringify({ type: "heartbeat", heartbeat }));
    socket.ping();
    await withTimeout(CALL_TIMEOUT_MS, signal, (bounded) => once(socket, "pong", { signal: bounded }));
    agent.onReady();
    await sleep(agent.heartbeats.intervalMs, signal);
  }
}

function receive(worker: Worker, message: Envelope | undefined): void {
  if (message === undefined) {
    return;
  }
  if (kindOf(message) === "work") {
    worker.take(message);
  } else {
    void worker.notify(message);
  }
}
