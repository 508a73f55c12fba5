// Single calls to the fetch handler, for what a router cannot be made to do on cue.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

import { Agent, handOff } from "agent-reach-sdk";

import { channel, NO_ROUTER, quiet, SECRET, signed, untilAborted } from "./fixture.js";

const request = { task_id: "t_1", msg_id: "m_1", payload: {}, metadata: { attempt: 1 } };
const retry = { ...request, metadata: { attempt: 2 } };

function setUp(handler, options) {
  const agent = new Agent({ id: "a", handler, signingSecret: SECRET, log: quiet, ...NO_ROUTER, ...options });
  return { agent, call: async (envelope) => (await agent.fetch(signed(envelope))).json() };
}

function textOf(events) {
  const pieces = [...events.matchAll(/^event: delta\ndata: (.*)$/gm)];
  return pieces.map(([, data]) => JSON.parse(data).text).join("");
}

test("a repeat joins the running handler or gets its reply, and a follow-up is new", async () => {
  const finish = channel();
  let calls = 0;
  const { agent } = setUp(async () => ({ call: ++calls, after: await finish.take() }));
  const both = Promise.all([agent.lambda(request), agent.lambda(retry)]);
  finish.put("first");
  const replies = [...(await both), await agent.lambda(retry)];
  assert.deepEqual(
    replies.map((reply) => [reply.payload.call, reply.metadata.attempt]),
    [
      [1, 1],
      [1, 2],
      [1, 2],
    ],
  );
  finish.put("second");
  assert.equal((await agent.lambda({ ...request, msg_id: "m_2" })).payload.call, 2);
});

test("each attempt of a stream gets the text from its start", async () => {
  const finish = channel();
  let calls = 0;
  const { agent } = setUp(async function* () {
    yield `call ${++calls}, `;
    yield await finish.take();
  });
  const attempt = (number) => agent.fetch(signed({ ...request, stream: true, metadata: { attempt: number } }));
  await (await attempt(1)).body.cancel();
  const joined = await attempt(2);
  finish.put("whole");
  assert.equal(textOf(await joined.text()), "call 1, whole");
  assert.equal(textOf(await (await attempt(3)).text()), "call 1, whole");
});

test("the memory of replies is bounded by count and by size", async () => {
  for (const [others, answer] of [
    [10_000, "small"],
    [33, "x".repeat(1_040_000)],
  ]) {
    let calls = 0;
    const { agent } = setUp(() => ({ call: ++calls, answer }));
    for (let number = 0; number <= others; number++) await agent.lambda({ ...request, msg_id: `m_${number}` });
    assert.equal((await agent.lambda({ ...request, msg_id: `m_${others}` })).payload.call, others + 1);
    assert.equal((await agent.lambda({ ...request, msg_id: "m_0" })).payload.call, others + 2);
  }
});

test("a call that has been answered leaves nothing in memory", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const heapAfter = async (calls) => {
    for (let i = 0; i < calls; i++) {
      // Without a task_id, the reply is not remembered on purpose either.
      await (await agent.fetch(signed({ payload: {}, stream: i % 2 === 0 }))).text();
    }
    collectGarbage();
    return process.memoryUsage().heapUsed;
  };
  const { agent } = setUp((task) => void task.write(randomBytes(250_000).toString("hex")));
  const before = await heapAfter(10);
  const growth = (await heapAfter(100)) - before;
  assert.ok(growth < 10e6, `50 MB of answers left ${growth} bytes behind`);
});

test("a notice is heard once and in order, even if onNotice throws", async () => {
  const heard = [];
  const release = channel();
  const onNotice = async (notice) => {
    if (notice.msg_id === "m_1") await release.take();
    heard.push(notice.msg_id);
    throw new Error("a bug");
  };
  const { agent } = setUp(() => {}, { onNotice });
  const notify = (msg_id) => agent.lambda({ msg_type: "event", task_id: "t_2", msg_id, payload: {} });
  const answers = Promise.all([notify("m_1"), notify("m_2"), notify("m_1")]);
  setImmediate(release.put);
  await answers;
  assert.deepEqual(heard, ["m_1", "m_2"]);
});

test("text that the deadline cut short does not pass as the answer", async () => {
  const { call } = setUp(async (task) => {
    task.write("The first half");
    await untilAborted(task.signal);
    assert.equal(task.write("late"), false);
  });
  assert.equal((await call({ ...request, timeout: 0.01 })).payload.error_code, "TASK_EXPIRED");
});

for (const idempotent of [true, false]) {
  test(`a function replies before its time is up, and ${idempotent ? "may" : "may not"} run again`, async () => {
    const { agent } = setUp((task) => untilAborted(task.signal), { idempotent });
    const { payload } = await agent.lambda(request, { getRemainingTimeInMillis: () => 20 });
    assert.deepEqual([payload.error_code, payload.retryable], ["AGENT_TIMEOUT", idempotent]);
  });
}

test("any generator or async iterable streams", async () => {
  const generator = function* () {
    yield* ["a", undefined, null, "b"];
  };
  for (const handler of [generator, async () => ReadableStream.from(["a", "b"])]) {
    assert.deepEqual((await setUp(handler).call(request)).payload, { answer: "ab" });
  }
});

test("a hand-off's string is a question, as that of any request is", async () => {
  const { call } = setUp(() => handOff("b", { payload: "Which order?" }));
  assert.deepEqual((await call(request)).payload, { question: "Which order?" });
});

test("a model gets a payload of data as JSON", async () => {
  const { call } = setUp((task) => task.messages);
  const { payload } = await call({ ...request, payload: { order: 5, city: "北京" } });
  assert.deepEqual(payload, [{ role: "user", content: '{"order":5,"city":"北京"}' }]);
});

const circle = {};
circle.self = circle;
for (const [name, handler, reason] of [
  ["NaN", () => ({ price: NaN }), /"price" is NaN/],
  ["a Map", () => ({ stock: new Map([["a", 1]]) }), /"stock" is a Map/],
  ["a promise that was not awaited", () => ({ answer: Promise.resolve("x") }), /"answer" is a Promise/],
  ["a BigInt", () => ({ id: 1n }), /BigInt/],
  ["a circle", () => circle, /circular/],
  ["a function", () => () => "x", /it is a function/],
  ["a piece that is no text", () => ReadableStream.from([{ text: "x" }]), /must be a string/],
  ["a reply over the limit", () => "界".repeat(400_000), /1 MiB/],
  ["text over the limit", (task) => void task.write("界".repeat(400_000)), /1 MiB/],
]) {
  test(`${name} fails the task with the reason`, async () => {
    const { payload } = await setUp(handler).call(request);
    assert.equal(payload.error_code, "INVALID_RESPONSE");
    assert.match(payload.error_message, reason);
  });
}

test("an error's text reaches the sender, and a bug's only the log", async () => {
  const logged = [];
  const log = { ...quiet, error: (_, details) => logged.push(details.error.message) };
  const failing = await setUp(() => Promise.reject(new Error("no such order")), { log }).call(request);
  assert.deepEqual(failing.payload, {
    error_code: "EXECUTION_FAILED",
    error_message: "no such order",
    retryable: false,
  });

  const crashing = await setUp((task) => task.payload.order.secret, { log }).call(request);
  assert.match(crashing.payload.error_message, /^the agent crashed/);
  assert.match(logged[1], /secret/);
});

test("a progress report that fails does not fail the task", async () => {
  const { call } = setUp(async (task) => task.progress("half way").then(() => "done"));
  assert.deepEqual((await call(request)).payload, { answer: "done" });
});

test("bad calls are refused before the handler", async (t) => {
  const handler = t.mock.fn();
  const { agent } = setUp(handler);
  const forged = await agent.fetch(signed(request, { secret: `whsec_${btoa("another secret")}` }));
  assert.deepEqual([forged.status, (await forged.json()).payload.retryable], [401, true]);
  assert.equal((await agent.fetch(signed(["a list"]))).status, 400);

  const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1 << 16)) });
  const flood = new Request("http://agent.invalid/", { method: "POST", body: endless, duplex: "half" });
  assert.equal((await agent.fetch(flood)).status, 413);

  assert.equal((await setUp(handler, { signingSecret: undefined }).agent.fetch(signed(request))).status, 503);
  assert.equal((await agent.lambda({ Records: [] })).payload.error_code, "INVALID_ENVELOPE");
  assert.equal(handler.mock.callCount(), 0);
});

test("a stopping agent refuses work and health checks, and still answers probes and repeats", async () => {
  const { agent, call } = setUp(() => "done");
  await call(request);
  await agent.stop();
  const refusal = await agent.fetch(signed({ ...request, task_id: "t_2" }));
  assert.deepEqual([refusal.status, await refusal.text()], [503, "agent a is shutting down"]);
  assert.equal((await agent.fetch(new Request("http://agent.invalid/"))).status, 503);
  assert.deepEqual((await call({ intent: "ping", payload: {} })).payload, { status: "ok" });
  assert.deepEqual((await call(retry)).payload, { answer: "done" });
});
