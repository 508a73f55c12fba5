// A real router invokes the handler through a stand-in for Lambda's Invoke API.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Agent } from "agent-reach-sdk";

import { channel, quiet, readAll, runAgent, serve, startRouter } from "./fixture.js";

const ARN = "arn:aws:lambda:us-east-1:123456789012:function:fn";
const to = { receiver: "fn" };

/** Each invocation gets a new instance. `late` lists the calls to the router that it left open or made afterwards. */
async function setUp(t, handler) {
  const late = [];
  let setEnvironment;
  const environment = new Promise((resolve) => (setEnvironment = resolve)); // A probe may come before it is known.
  const aws = await serve(t, async (request) => {
    let frozen = false;
    const watched = (url, init) => fetch(url, init).finally(() => frozen && late.push(url));
    const instance = new Agent({ ...(await environment), id: "fn", handler, log: quiet, fetch: watched });
    const reply = await instance.lambda(await request.json(), { getRemainingTimeInMillis: () => 60_000 });
    frozen = true;
    await instance.stop(); // This waits for whatever was left, so that it shows in `late`.
    return Response.json(reply);
  });
  const router = await startRouter(t, {
    config: { agents: [{ id: "fn", format: "lambda", endpoint: ARN }] },
    env: {
      REACH_ALLOWED_ARNS: ARN,
      AWS_ENDPOINT_URL: aws,
      AWS_REGION: "us-east-1",
      AWS_ACCESS_KEY_ID: "testing",
      AWS_SECRET_ACCESS_KEY: "testing",
      AWS_EC2_METADATA_DISABLED: "true",
    },
  });
  const { key } = await router.api("POST", "/keys", { name: "fn", role: "agent" });
  setEnvironment({ url: router.url, key });
  return { router, late };
}

test("a function streams by events, makes a sub-request and reports, all within its invocation", async (t) => {
  const seen = channel();
  const { router, late } = await setUp(t, async function* (task) {
    yield "In stock: ";
    await seen.take();
    yield (await task.send("stock", "how many?")).text;
    void task.progress("nearly done");
  });
  await runAgent(t, router, { id: "stock", handler: () => "3" });

  const read = await readAll(router.client.stream("count", to), (event) => event.type === "delta" && seen.put());
  assert.deepEqual([read.text, read.reply.text], ["In stock: 3", "In stock: 3"]);
  assert.ok(read.events.some((event) => event.payload?.message === "nearly done"));
  assert.deepEqual(late, []);
});

test("a function that streams learns of a cancel that another instance got", async (t) => {
  const ended = channel();
  const { router } = await setUp(t, async (task) => {
    while (task.write("more ")) await new Promise((resolve) => setTimeout(resolve, 20));
    ended.put(task.signal.reason.code);
  });
  const { task_id } = await router.client.submit("write", { ...to, stream: true });
  for await (const event of router.client.follow(task_id)) {
    if (event.type === "delta") break;
  }
  await router.client.cancel(task_id);
  assert.equal(await ended.take(), "TASK_CANCELLED");
});
