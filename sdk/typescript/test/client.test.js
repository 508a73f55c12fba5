import assert from "node:assert/strict";
import { test } from "node:test";

import { Client, verifyNotice } from "agent-reach-sdk";

import { ADMIN_KEY, channel, NO_ROUTER, readAll, runAgent, serve, startRouter, untilAborted } from "./fixture.js";

const to = { receiver: "a" };
const events = (body) => new Response(body, { headers: { "content-type": "text/event-stream" } });
const TASK_EVENT = 'id: 1\nevent: task\ndata: {"task_id": "t_1"}\n\n';
const RESULT_EVENT = 'id: 9\nevent: result\ndata: {"payload": "done"}\n\n';

/** A client whose calls get these answers in turn. */
function scripted(answers, options) {
  const calls = [];
  const fetch = async (url, init) => {
    calls.push({ url, ...init });
    return answers.shift()(init);
  };
  return { calls, client: new Client({ url: NO_ROUTER.url, fetch, ...options }) };
}

test("a send whose answer was lost starts no second task", async (t) => {
  const router = await startRouter(t);
  let calls = 0;
  await runAgent(t, router, { id: "a", handler: () => `call ${++calls}` });
  const lost = new Set();
  const losing = async (url, init) => {
    const response = await fetch(url, init);
    if (lost.has(url)) return response;
    lost.add(url);
    await response.text();
    throw new TypeError("fetch failed");
  };
  const client = new Client({ url: router.url, key: ADMIN_KEY, fetch: losing });
  assert.equal((await client.send("hi", to)).text, "call 1");
  assert.equal((await readAll(client.stream("hi", to))).reply.text, "call 2");
});

test("a send waits past a 202, also for a cancel, and its signal ends only the wait", async (t) => {
  const router = await startRouter(t);
  const accepted = channel();
  const handler = async (task) => {
    await task.accept();
    accepted.put(task.task_id);
    await untilAborted(task.signal);
  };
  await runAgent(t, router, { id: "a", handler });
  const request = { ...to, msg_id: "the-same" };
  const giveUp = new AbortController();
  const impatient = router.client.send("work", { ...request, signal: giveUp.signal });
  const task_id = await accepted.take();
  giveUp.abort(new Error("enough"));
  await assert.rejects(impatient, { message: "enough" });
  assert.equal((await router.client.task(task_id)).status, "accepted");

  const patient = assert.rejects(router.client.send("work", request), { code: "TASK_CANCELLED", task_id });
  await router.client.cancel(task_id);
  await patient;
});

test("a stream survives broken connections with no gap and no repeat, and follow goes on from any event", async (t) => {
  const router = await startRouter(t);
  const seen = channel();
  const handler = async function* () {
    for (const word of ["one ", "two ", "three"]) {
      yield word;
      await seen.take();
    }
  };
  await runAgent(t, router, { id: "a", handler });
  let connection;
  const breakable = (url, init) => {
    connection = new AbortController();
    return fetch(url, { ...init, signal: AbortSignal.any([init.signal, connection.signal]) });
  };
  const client = new Client({ url: router.url, key: ADMIN_KEY, fetch: breakable });
  const read = await readAll(client.stream("count", to), (event) => {
    connection.abort();
    if (event.type === "delta") seen.put();
  });
  const deltas = read.events.filter((event) => event.type === "delta");
  assert.deepEqual(
    deltas.map((event) => event.text),
    ["one ", "two ", "three"],
  );

  const { task_id } = read.reply;
  assert.equal((await readAll(router.client.follow(task_id, deltas[0].id))).text, "two three");
  assert.deepEqual((await readAll(router.client.follow(task_id, read.events.at(-1).id))).events, []);
});

test("a stream survives a router that is killed", async (t) => {
  const router = await startRouter(t);
  const restarted = channel();
  let calls = 0;
  const handler = async function* () {
    yield `call ${++calls} `;
    yield await restarted.take();
  };
  await runAgent(t, router, { id: "a", handler });
  let pieces = 0;
  const read = await readAll(router.client.stream("go", to), async (event) => {
    if (event.type !== "delta") return;
    if (++pieces > 1) return restarted.put("went on"); // The router has delivered the request again.
    await router.kill();
    await router.restart();
  });
  assert.deepEqual([read.text, read.reply.text], ["call 1 went on", "call 1 went on"]);
});

test("a notice to a reply_to is verified", async (t) => {
  const router = await startRouter(t);
  await runAgent(t, router, { id: "a", handler: () => "done" });
  const notices = channel();
  const reply_to = await serve(t, async (request) => {
    notices.put(await verifyNotice(request, shop.signing_secret));
    return new Response();
  });
  const shop = await router.api("POST", "/keys", { name: "shop", role: "client" });
  const { task_id } = await new Client({ url: router.url, key: shop.key }).submit("go", { ...to, reply_to });
  const notice = await notices.take();
  assert.deepEqual([notice.task_id, notice.payload], [task_id, { answer: "done" }]);
});

test("the router's refusals are typed", async (t) => {
  const { url, client } = await startRouter(t);
  await assert.rejects(client.send("hi"), { name: "ReachError", code: "NO_ROUTE", retryable: false });
  await assert.rejects(readAll(client.stream("hi", to)), { code: "AGENT_NOT_FOUND" });
  await assert.rejects(client.task("a/b?c"), { code: "TASK_NOT_FOUND" });
  await assert.rejects(client.task(".."), { code: "INVALID_PARAMS" });
  await assert.rejects(client.send({ price: NaN }), { code: "INVALID_PARAMS", message: /NaN/ });
  await assert.rejects(new Client({ url, key: "wrong" }).submit("hi"), { code: "UNAUTHENTICATED" });
});

test("what no router wrote is explained, and repeated only if that could help", async (t) => {
  for (const [answer, message, tries] of [
    [() => new Response("<html>"), /"<html>", which is not a router's answer/, 1],
    [() => Response.json({ message: "Forbidden" }, { status: 403 }), /its stage such as \/prod/, 1],
    [() => Response.redirect("http://elsewhere.invalid/"), /redirects are not followed/, 1],
    [() => new Response("Bad Gateway", { status: 502 }), /a gateway or proxy/, 2],
    [() => new Response("", { status: 429, headers: { "retry-after": "3600" } }), /answered 429/, 1],
  ]) {
    const server = t.mock.fn(answer);
    const client = new Client({ url: await serve(t, server), retries: 1 });
    await assert.rejects(client.send("hi"), { name: "ConnectionError", message });
    await assert.rejects(readAll(client.stream("hi")), { name: "ConnectionError", message });
    assert.equal(server.mock.callCount(), 2 * tries);
  }
  assert.throws(() => new Client({ url: "router.invalid:8000" }), /must look like/);
  assert.throws(() => new Client({ ...NO_ROUTER, key: "two\nlines" }), /one line/);
});

test("a request that gets no answer names the msg_id under which to send it again", async () => {
  for (const request of [(c) => c.send("hi"), (c) => c.submit("hi"), (c) => readAll(c.stream("hi"))]) {
    const { client, calls } = scripted([() => Promise.reject(new TypeError("fetch failed"))], { retries: 0 });
    const error = await request(client).catch((thrown) => thrown);
    assert.equal(error.msg_id, JSON.parse(calls[0].body).msg_id);
  }
});

test("a wait that loses the router names its task", async () => {
  const accepted = () => Response.json({ msg_type: "response", task_id: "t_1" }, { status: 202 });
  const { client } = scripted([accepted, () => Promise.reject(new TypeError("fetch failed"))], { retries: 0 });
  await assert.rejects(client.send("hi"), { name: "ConnectionError", task_id: "t_1" });
});

test("a stream skips events that it does not know, and one that was cut off", async () => {
  const first = `${TASK_EVENT}: alive\n\nid: 2\nevent: colour\ndata: blue\n\nid: 3\nevent: delta\ndata: {"te`;
  const { client, calls } = scripted([() => events(first), () => events(RESULT_EVENT)], {
    url: `${NO_ROUTER.url}/prod/`,
  });
  const read = await readAll(client.stream("hi"));
  assert.deepEqual(
    read.events.map((event) => event.type),
    ["task", "result"],
  );
  assert.equal(calls[1].url, `${NO_ROUTER.url}/prod/tasks/t_1/stream`);
  assert.equal(calls[1].headers.get("last-event-id"), "2");
});

test("a silent stream is resumed, and leaving the loop hangs up", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const silent = ({ signal }) => {
    const start = (controller) => {
      controller.enqueue(new TextEncoder().encode(TASK_EVENT));
      signal.addEventListener("abort", () => controller.error(signal.reason));
    };
    return events(new ReadableStream({ start }));
  };
  const { client, calls } = scripted([silent, silent]);
  const stream = client.stream("hi");
  await stream.next();
  t.mock.timers.tick(45_000);
  assert.equal(calls[0].signal.aborted, false, "a slow reader is not a silent router");

  const next = stream.next();
  await new Promise(setImmediate);
  t.mock.timers.tick(45_000);
  await next;
  await stream.return();
  assert.deepEqual(
    calls.map((call) => call.signal.aborted),
    [true, true],
  );
});

test("a stream gives up once the router has been away for two minutes", async (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const away = () => {
    now += 50_000;
    throw new TypeError("fetch failed");
  };
  const { client, calls } = scripted([() => events(TASK_EVENT), away, away, away, away], { retries: 0 });
  await assert.rejects(readAll(client.stream("hi")), { name: "ConnectionError", task_id: "t_1" });
  assert.equal(calls.length, 4);
});
