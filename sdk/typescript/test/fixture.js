// Real routers, agents and servers on free loopback ports. Each ends with the test that started it.

import { spawn } from "node:child_process";
import { EventEmitter, on, once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { createRequestListener } from "@remix-run/node-fetch-server";
import { Agent, Client } from "agent-reach-sdk";
import { Webhook } from "standardwebhooks";

export const ADMIN_KEY = "an-admin-key-for-tests-0123456789";
export const SECRET = `whsec_${btoa("a signing secret for the tests")}`;
export const quiet = { info() {}, warn() {}, error() {} };
/** The URL for an agent or client whose `fetch` is a stand-in, or that makes no call. */
export const NO_ROUTER = {
  url: "http://router.invalid",
  fetch: async () => new Response("no router", { status: 404 }),
};

/** Reads a file of the repository, which is elsewhere when the tests run against an installed package. */
export function repositoryFile(path) {
  return readFile(join(process.env.REACH_REPOSITORY ?? join(import.meta.dirname, "../../.."), path), "utf8");
}

const cleanups = new WeakMap();

/** Is `t.after`, but in reverse order, so that agents stop before their router. */
export function atEnd(t, cleanup) {
  if (!cleanups.has(t)) {
    cleanups.set(t, []);
    t.after(async () => {
      for (const step of cleanups.get(t).reverse()) await step();
    });
  }
  cleanups.get(t).push(cleanup);
}

export function startProcess(t, program, args, env) {
  const child = spawn(program, args, { env: { PATH: process.env.PATH, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "close");
  const lines = [];
  for (const output of [child.stdout, child.stderr]) {
    createInterface(output).on("line", (line) => lines.push(line));
  }
  const stop = (signal) => {
    child.kill(signal);
    return exited;
  };
  atEnd(t, () => stop("SIGKILL"));
  const line = (pattern) =>
    until(() => {
      const found = lines.find((text) => pattern.test(text));
      if (!found && child.exitCode !== null) throw new Error(`${program} ended:\n${lines.join("\n")}`);
      return found;
    });
  return { exited, lines, line, stop };
}

export async function startRouter(t, { config = {}, args = [], env = {} } = {}) {
  if (!process.env.REACH_BIN) throw new Error("set REACH_BIN to a built router, or run scripts/test-sdk-typescript");
  const folder = await mkdtemp(join(tmpdir(), "reach-sdk-"));
  atEnd(t, () => rm(folder, { recursive: true, force: true }));
  const file = join(folder, "config.json");
  const registry = { heartbeat_interval: 0.2, heartbeat_timeout: 120 };
  await writeFile(file, JSON.stringify({ registry, ...config, router: { retry_delay: 0.05, ...config.router } }));
  const serve = (listen, data) => {
    const flags = ["--listen", listen, "--data", join(folder, data), "--config", file, ...args];
    return startProcess(t, process.env.REACH_BIN, ["serve", ...flags], { REACH_ADMIN_KEY: ADMIN_KEY, ...env });
  };
  let running = serve("127.0.0.1:0", "data");
  const { url } = JSON.parse(await running.line(/"listening"/));
  return {
    url,
    env: { REACH_URL: url, REACH_KEY: ADMIN_KEY },
    client: new Client({ url, key: ADMIN_KEY }),
    async api(method, path, body) {
      const headers = { authorization: `Bearer ${ADMIN_KEY}` };
      const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
      return response.status === 204 ? {} : response.json();
    },
    kill: () => running.stop("SIGKILL"),
    async restart(data = "data") {
      running = serve(new URL(url).host, data);
      await running.line(/"listening"/);
    },
  };
}

export function newAgent(t, router, options) {
  const agent = new Agent({ url: router.url, key: ADMIN_KEY, log: quiet, grace: 0, ...options });
  atEnd(t, () => agent.stop());
  return agent;
}

/** Runs an agent in this process, and gives it once it can be reached. */
export async function runAgent(t, router, options) {
  const agent = newAgent(t, router, options);
  await new Promise((onReady, reject) => agent.run({ onReady }).catch(reject));
  return agent;
}

/** Serves a fetch handler, and gives its URL. */
export async function serve(t, handler) {
  const server = createServer(createRequestListener(handler)).listen(0, "127.0.0.1");
  await once(server, "listening");
  atEnd(t, () => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Makes a call as the router would sign it. */
export function signed(envelope, { secret = SECRET, signal } = {}) {
  const body = JSON.stringify(envelope);
  const now = new Date();
  const headers = {
    "webhook-id": "msg_1",
    "webhook-timestamp": String(Math.floor(now / 1000)),
    "webhook-signature": new Webhook(secret).sign("msg_1", now, body),
  };
  return new Request("http://agent.invalid/", { method: "POST", headers, body, signal });
}

/** A queue with which a handler and its test wait for each other. */
export function channel() {
  const emitter = new EventEmitter();
  const values = on(emitter, "value");
  return {
    put: (value) => void emitter.emit("value", value),
    take: async () => (await values.next()).value[0],
  };
}

export async function untilAborted(signal) {
  if (!signal.aborted) await once(signal, "abort");
  return signal.reason;
}

/** Polls another process's state. The test's own time limit ends a wait in vain. */
export async function until(check) {
  for (;;) {
    const result = await check();
    if (result) return result;
    await sleep(20, undefined, { ref: false });
  }
}

export function untilStatus(router, id, status) {
  return until(async () => (await router.api("GET", `/agents/${id}`)).status === status);
}

/** Reads a stream to its end. The text is that after the last reset. */
export async function readAll(stream, onEvent = () => {}) {
  const read = { events: [], text: "", reply: undefined };
  for await (const event of stream) {
    read.events.push(event);
    if (event.type === "delta") read.text += event.text;
    if (event.type === "reset") read.text = "";
    if (event.type === "result") read.reply = event.reply;
    await onEvent(event);
  }
  return read;
}
