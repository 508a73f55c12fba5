// Runs the samples of docs/typescript.md, which scripts/test-sdk-typescript has compiled into ./samples.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { atEnd, readAll, repositoryFile, runAgent, SECRET, serve, signed } from "../fixture.js";
import { startProcess, startRouter, untilStatus } from "../fixture.js";

const sample = (name) => join(import.meta.dirname, "samples", `${name}.js`);

async function runSample(t, router, name, id) {
  const child = startProcess(t, process.execPath, [sample(name)], router.env);
  if (id) await untilStatus(router, id, "online");
  return child;
}

test("the first agent answers the client", async (t) => {
  const router = await startRouter(t);
  await runSample(t, router, "parcels", "parcels");
  const client = await runSample(t, router, "client");
  assert.deepEqual(await client.exited, [0, null]);
  assert.deepEqual(client.lines, ["It arrives tomorrow.", "parcels said: It arrives tomorrow."]);
});

test("the guide opens with that agent", async () => {
  const [, opening] = /^```ts\n(.*?^```)$/ms.exec(await repositoryFile("docs/agents.md"));
  assert.ok((await repositoryFile("docs/typescript.md")).includes(`// parcels.ts\n${opening}`));
});

test("the streaming agent asks, streams and makes a sub-request", async (t) => {
  const router = await startRouter(t);
  await runAgent(t, router, { id: "stock", capabilities: ["stock"], handler: (task) => `${task.text}: 3 left.` });
  await runSample(t, router, "shop", "shop");
  const question = await router.client.send("is it in stock?", { receiver: "shop" });
  assert.equal(question.needsInput, true);
  const read = await readAll(router.client.stream("1042", { task_id: question.task_id }));
  assert.equal(read.text, "Let me look. 1042: 3 left.");
});

test("the fetch handler works in Hono", async (t) => {
  const router = await startRouter(t);
  const url = await serve(t, async (request) => (await loading).default.fetch(request));
  Object.assign(process.env, router.env, { PUBLIC_URL: url });
  const loading = import(sample("server"));
  const { agent } = await loading;
  atEnd(t, () => agent.stop());
  assert.equal((await router.client.send("hi", { receiver: "echo" })).text, "hi");
});

test("the function answers an invocation", async () => {
  process.env.REACH_URL = "http://router.invalid";
  const { handler } = await import(sample("function"));
  assert.deepEqual((await handler({ task_id: "t_1", payload: "hi" })).payload, { answer: "hi" });
});

test("the receiver of notices takes only signed ones", async () => {
  process.env.SIGNING_SECRET = SECRET;
  const { POST } = await import(sample("notices"));
  const notice = { task_id: "t_1", payload: {} };
  assert.equal((await POST(signed(notice))).status, 204);
  assert.equal((await POST(signed(notice, { secret: `whsec_${btoa("another secret")}` }))).status, 401);
});
