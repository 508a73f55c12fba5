import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { test } from "node:test";

import { atEnd, channel, newAgent, readAll, serve, startProcess, startRouter, until, untilAborted } from "./fixture.js";

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

async function freePort() {
  const server = createServer();
  const port = await listening(server);
  await once(server.close(), "close");
  return port;
}

/** Balances by connection, as a Kubernetes Service does: those that are open stay with their replica. */
async function startBalancer(t, port) {
  const balancer = { port };
  const server = createServer((socket) => pipeline(socket, connect(balancer.port, "127.0.0.1"), socket, () => {}));
  balancer.url = `http://127.0.0.1:${await listening(server)}`;
  atEnd(t, () => server.close());
  return balancer;
}

for (const format of ["json", "websocket"]) {
  test(`no request fails in a rolling deploy over ${format}`, async (t) => {
    const router = await startRouter(t);
    const balancer = await startBalancer(t, await freePort());
    const startReplica = async (NAME, PORT) => {
      const env = { ...router.env, NAME, PORT, FORMAT: format, ENDPOINT: format === "json" ? balancer.url : undefined };
      const replica = startProcess(t, process.execPath, [join(import.meta.dirname, "replica.js")], env);
      await replica.line(/^ready$/);
      balancer.port = PORT;
      return replica;
    };
    const old = await startReplica("old", balancer.port);

    const { client } = router;
    const to = { receiver: "replicated" };
    const ways = [
      async () => (await client.send("short", to)).text,
      async () => (await client.send("long", to)).text,
      async () => (await readAll(client.stream("short", to))).reply.text,
      async () => (await client.wait((await client.submit("short", to)).task_id)).result.payload.answer,
    ];
    const answers = [];
    let deploying = true;
    const traffic = [...ways, ...ways].map(async (way) => {
      while (deploying) answers.push(await way().catch(String));
    });
    const untilMore = (count) => until(() => answers.length >= count);

    await untilMore(20);
    await startReplica("new", await freePort());
    assert.deepEqual(await old.stop("SIGTERM"), [0, null]);
    await untilMore(answers.length + 40);
    deploying = false;
    await Promise.all(traffic);

    assert.deepEqual(new Set(answers), new Set(["by old", "by new"]));
    assert.equal((await router.api("GET", "/agents/replicated")).status, "online");
  });
}

test("a long task learns at its next progress of a cancel that another replica got", async (t) => {
  const router = await startRouter(t);
  const [steps, goOn] = [channel(), channel()];
  const handler = async (task) => {
    steps.put(await task.accept());
    await goOn.take();
    steps.put(await task.progress("still here").catch((error) => error.code));
  };
  let current;
  const endpoint = await serve(t, (request) => current.fetch(request));
  const [first, second] = [1, 2].map(() => newAgent(t, router, { id: "a", endpoint, handler }));
  current = first;
  await first.start();
  const { task_id } = await router.client.submit("work", { receiver: "a" });
  await steps.take();

  await second.start();
  current = second;
  assert.equal((await router.client.task(task_id)).status, "accepted", "a start gives back no task");
  await router.client.cancel(task_id);
  goOn.put();
  assert.equal(await steps.take(), "TASK_CANCELLED");
});

test("a task learns from the router's hanging up of a cancel that another replica got", async (t) => {
  const router = await startRouter(t);
  const steps = channel();
  const handler = async (task) => {
    current = second;
    task.write("The beginning");
    steps.put((await untilAborted(task.signal)).code);
  };
  let current;
  const endpoint = await serve(t, (request) => current.fetch(request));
  const [first, second] = [1, 2].map(() => newAgent(t, router, { id: "a", endpoint, handler }));
  current = first;
  await Promise.all([first.start(), second.start()]);
  const events = router.client.stream("work", { receiver: "a" });
  const { task_id } = (await events.next()).value;
  const cancelAtText = (event) => event.type === "delta" && router.client.cancel(task_id);
  await assert.rejects(readAll(events, cancelAtText), { code: "TASK_CANCELLED" });
  assert.equal(await steps.take(), "TASK_CANCELLED");
});
