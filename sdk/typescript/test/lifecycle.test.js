import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { Agent } from "agent-reach-sdk";

import { channel, newAgent, NO_ROUTER, quiet, readAll, runAgent, serve, startRouter } from "./fixture.js";
import { until, untilAborted, untilStatus } from "./fixture.js";

const to = { receiver: "a" };

for (const format of ["json", "websocket"]) {
  describe(format, () => {
    const options = { id: "a", format, handler: () => "here" };

    test("it waits for a router that is not up, and joins again one that has forgotten it", async (t) => {
      const router = await startRouter(t);
      await router.kill();
      const warnings = channel();
      const starting = runAgent(t, router, { ...options, log: { ...quiet, warn: warnings.put } });
      assert.equal(await warnings.take(), "waiting for the router");
      await router.restart();
      await starting;
      assert.equal((await router.client.send("hi", to)).text, "here");

      await router.kill();
      await router.restart("empty");
      await untilStatus(router, "a", "online");
      assert.equal((await router.client.send("hi", to)).text, "here");
    });

    test("a task outlives a rotation of the secrets", async (t) => {
      const router = await startRouter(t, { config: { router: { async_max_attempts: 100 } } });
      const handler = async (task) => {
        if (task.text === "rotate") await router.api("POST", "/agents/a/rotate", { grace: 0 });
        await task.accept();
        return "here";
      };
      await runAgent(t, router, { ...options, handler });
      for (const text of ["rotate", "hi"]) {
        const { task_id } = await router.client.submit(text, to);
        assert.equal((await router.client.wait(task_id)).status, "succeeded");
      }
    });

    test("an outcome waits for a router that is away", async (t) => {
      const router = await startRouter(t);
      const [accepted, finish] = [channel(), channel()];
      let calls = 0;
      const handler = async (task) => {
        calls++;
        accepted.put(await task.accept());
        return finish.take();
      };
      await runAgent(t, router, { ...options, handler });
      const { task_id } = await router.client.submit("work", to);
      await accepted.take();
      await router.kill();
      finish.put("done");
      await router.restart();
      assert.equal((await router.client.wait(task_id)).result.payload.answer, "done");
      assert.equal(calls, 1);
    });

    test("the health hook faults the agent", async (t) => {
      const router = await startRouter(t);
      let health = () => Promise.reject(new Error("no database"));
      await runAgent(t, router, { ...options, health: () => health() });
      await untilStatus(router, "a", "faulted");
      assert.match((await router.api("GET", "/agents/a")).detail, /no database/);
      health = () => {};
      await untilStatus(router, "a", "online");
      health = () => false;
      await untilStatus(router, "a", "faulted");
    });

    test("a stop lets a task finish and keeps the registration, and leave removes it", async (t) => {
      const router = await startRouter(t);
      const [started, finish] = [channel(), channel()];
      const handler = () => {
        started.put();
        return finish.take();
      };
      const agent = await runAgent(t, router, { ...options, handler, grace: 60 });
      const sending = router.client.send("work", to);
      await started.take();
      const stopping = agent.stop();
      if (format === "websocket") await untilStatus(router, "a", "offline");
      finish.put("finished");
      await stopping;
      assert.equal((await sending).text, "finished");
      assert.equal((await router.api("GET", "/agents/a")).id, "a");

      await agent.leave();
      assert.equal((await router.api("GET", "/agents/a")).payload.error_code, "AGENT_NOT_FOUND");
    });

    for (const idempotent of [true, false]) {
      test(`a task that outlasts the grace time is ${idempotent ? "given back" : "failed"}`, async (t) => {
        const router = await startRouter(t);
        const accepted = channel();
        const handler = async (task) => {
          accepted.put(await task.accept());
          await untilAborted(task.signal);
          return "cut short";
        };
        const old = await runAgent(t, router, { ...options, idempotent, handler });
        const { task_id } = await router.client.submit("work", to);
        await accepted.take();
        await old.stop();
        await runAgent(t, router, { ...options, idempotent });
        const task = await router.client.wait(task_id);
        assert.equal(task.error?.error_code ?? task.result.payload.answer, idempotent ? "here" : "AGENT_UNAVAILABLE");
      });
    }
  });
}

test("a draining agent costs a queued task no attempt, and never reports a fault", async (t) => {
  const router = await startRouter(t, { config: { router: { async_max_attempts: 1 } } });
  const [started, finish, beats] = [channel(), channel(), channel()];
  let closing = false;
  const old = await runAgent(t, router, {
    id: "a",
    grace: 60,
    health: () => !closing,
    handler: () => {
      started.put();
      return finish.take();
    },
    fetch: (url, init) => {
      if (closing && url.endsWith("/heartbeat")) beats.put(JSON.parse(init.body));
      return fetch(url, init);
    },
  });
  await router.client.submit("long", to);
  await started.take();
  const stopping = old.stop();
  await new Promise(setImmediate);
  closing = true;
  assert.deepEqual(await beats.take(), { id: "a", load: 1 });

  const { task_id } = await router.client.submit("new", to);
  await until(async () => JSON.stringify(await router.client.task(task_id)).includes("shutting down"));
  await runAgent(t, router, { id: "a", handler: () => "here" });
  assert.equal((await router.client.wait(task_id)).result.payload.answer, "here");
  finish.put();
  await stopping;
});

test("a key or a registration that the router refuses is an error", async (t) => {
  const router = await startRouter(t);
  const options = { id: "a", handler() {} };
  await assert.rejects(runAgent(t, router, { ...options, key: "wrong" }), { code: "UNAUTHENTICATED" });
  await assert.rejects(runAgent(t, router, { ...options, capabilites: ["x"] }), { message: /capabilites/ });
});

test("an agent that waits for its router can be stopped", async (t) => {
  const router = await startRouter(t);
  await router.kill();
  const warnings = channel();
  const agent = newAgent(t, router, { id: "a", handler() {}, log: { ...quiet, warn: warnings.put } });
  const running = agent.run({ onReady: () => assert.fail("it is not ready") });
  await warnings.take();
  await agent.stop();
  await running;
  await assert.rejects(agent.run(), /only once/);
});

test("settings that cannot work are named", async () => {
  const agent = (options) => new Agent({ id: "a", handler() {}, ...NO_ROUTER, ...options });
  assert.throws(() => agent({ handler: undefined }), /needs an id and a handler/);
  assert.throws(() => agent({ format: "lambda" }), /format must be/);
  assert.throws(() => agent({ grace: NaN }), /grace/);
  await assert.rejects(agent().start(), /needs an endpoint/);
  await assert.rejects(agent().run({ host: "0.0.0.0" }), /needs an endpoint/);
  await assert.rejects(agent({ endpoint: "http://agent.invalid" }).run(), /needs the port/);
});

test("with a signing secret and no start, even an accepted task ends within its call", async (t) => {
  const router = await startRouter(t);
  const answers = channel();
  const handler = async (task) => {
    await task.progress("working");
    return "done";
  };
  const endpoint = await serve(t, async (request) => {
    const { token, signing_secret } = await registering;
    const instance = newAgent(t, router, { id: "a", key: token, signingSecret: signing_secret, handler });
    const answer = await (await instance.fetch(request)).json();
    if (answer.task_id) answers.put(answer.payload);
    return Response.json(answer);
  });
  const registering = router.api("POST", "/register", { id: "a", endpoint });
  await registering;
  assert.equal((await router.client.send("work", to)).text, "done");
  assert.deepEqual(await answers.take(), { answer: "done" });
});

for (const [name, action] of Object.entries({
  send: (task) => task.send("child", "hi"),
  stream: async (task) => (await readAll(task.stream("child", "hi"))).reply,
  submit: (task) => task.submit("child", "hi").then(() => "here"),
  accept: (task) => task.accept().then(() => "here"),
})) {
  test(`a task's ${name} waits for a router that restarts`, async (t) => {
    const router = await startRouter(t);
    const [started, killed, warnings] = [channel(), channel(), channel()];
    const handler = async (task) => {
      started.put();
      await killed.take();
      return action(task);
    };
    await runAgent(t, router, { id: "child", handler: () => "here" });
    await runAgent(t, router, { id: "a", handler, retries: 0, log: { ...quiet, warn: warnings.put } });
    const { task_id } = await router.client.submit("work", to);
    await started.take();
    killed.put(await router.kill());
    await until(async () => (await warnings.take()) === "a task is waiting for the router");
    await router.restart();
    assert.equal((await router.client.wait(task_id)).result.payload.answer, "here");
  });
}

test("a function does not wait for a router that may not exist", async () => {
  const fetch = () => Promise.reject(new Error("refused"));
  const handler = (task) => task.send("child", "hi");
  const agent = new Agent({ ...NO_ROUTER, fetch, id: "a", handler, retries: 0, log: quiet });
  const { payload } = await agent.lambda({ task_id: "t_1", payload: {} });
  assert.match(payload.error_message, /no answer from the router/);
});
