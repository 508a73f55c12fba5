// What a handler can do, through a real router and over each way of reaching the agent.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { handOff, inputRequired, ReachError, Reply } from "agent-reach-sdk";

import { channel, readAll, runAgent, startRouter, untilAborted } from "./fixture.js";

for (const format of ["json", "websocket"]) {
  describe(format, () => {
    async function setUp(t, handler, options) {
      const router = await startRouter(t);
      const add = (agent) => runAgent(t, router, { format, ...agent });
      await add({ id: "parcels", handler, ...options });
      return { router, client: router.client, add };
    }
    const to = { receiver: "parcels" };

    test("a bare question is routed by the examples, and the next turn has the history", async (t) => {
      const { client } = await setUp(
        t,
        (task) => ({ answer: "明天 🙂", messages: task.messages, turns: task.history }),
        {
          capabilities: ["parcel_status"],
          examples: { parcel_status: ["where is my parcel"] },
        },
      );
      const first = await client.send("where is my parcel");
      assert.deepEqual([first.text, first.sender, first.needsInput], ["明天 🙂", "parcels", false]);

      const second = await client.send("thanks", { correlation_id: first.correlation_id });
      assert.deepEqual(second.payload.messages, [
        { role: "user", content: "where is my parcel" },
        { role: "assistant", content: "明天 🙂" },
        { role: "user", content: "thanks" },
      ]);
      assert.equal(second.payload.turns[1].agent, "parcels");
    });

    test("a large payload and its files arrive whole, and a full reply keeps its context", async (t) => {
      const files = [{ name: "a.txt", media_type: "text/plain", data: "世界🙂".repeat(60_000) }];
      const { client } = await setUp(t, (task) => new Reply({ payload: task.files, context: { summary: "seen" } }));
      const reply = await client.send({ files }, to);
      assert.deepEqual(reply.payload, files);
      assert.equal(reply.context.summary, "seen");
    });

    test("each piece reaches the reader while the handler still runs", async (t) => {
      const seen = channel();
      const { client } = await setUp(t, async function* () {
        for (const piece of ["It ", "arrives \ud83d", "\ude42"]) {
          yield piece;
          await seen.take();
        }
        return { days: 1 };
      });
      const read = await readAll(client.stream("when?", to), (event) => event.type === "delta" && seen.put());
      const pieces = read.events.filter((event) => event.type === "delta").map((event) => event.text);
      assert.deepEqual(pieces, ["It ", "arrives ", "🙂"]);
      assert.deepEqual(read.reply.payload, { days: 1, answer: "It arrives 🙂" });
    });

    test("a question is answered under its task", async (t) => {
      const { client } = await setUp(t, (task) =>
        task.context.asked
          ? `Order ${task.text} is late.`
          : inputRequired("Which order?", { context: { asked: true } }),
      );
      const question = await client.send("where?", to);
      assert.deepEqual([question.needsInput, question.text], [true, "Which order?"]);
      const reply = await client.send("1042", { task_id: question.task_id });
      assert.deepEqual([reply.task_id, reply.text], [question.task_id, "Order 1042 is late."]);
    });

    test("a hand-off passes on the payload as it came", async (t) => {
      const { client, add } = await setUp(t, (task) => {
        task.payload.order = "changed";
        return handOff("role:refunds");
      });
      await add({ id: "refunder", capabilities: ["refunds"], handler: (task) => task.payload });
      const reply = await client.send({ order: 7 }, to);
      assert.deepEqual([reply.sender, reply.payload], ["refunder", { order: 7 }]);
    });

    test("a retryable error runs the handler again, and any other is the outcome", async (t) => {
      let calls = 0;
      const { client } = await setUp(t, () => {
        throw new ReachError("SOLD_OUT", `try ${++calls}`, { retryable: calls === 1 });
      });
      const expected = { name: "ReachError", code: "SOLD_OUT", message: "try 2", retryable: false, task_id: /^t_/ };
      await assert.rejects(client.send("one", to), expected);
      await assert.rejects(readAll(client.stream("two", to)), { ...expected, message: "try 3" });
    });

    test("sub-requests stay in the trace and the conversation", async (t) => {
      const notices = channel();
      const handler = async function* (task) {
        yield (await task.send("role:stock", "a")).text;
        yield (await readAll(task.stream("stock", "b"))).text;
        const { task_id } = await task.submit("stock", "c");
        let notice;
        do notice = await notices.take();
        while (notice.task_id !== task_id || notice.msg_type !== "response");
        yield notice.payload.answer;
      };
      const { router, client, add } = await setUp(t, handler, { onNotice: notices.put });
      const children = [];
      const stock = (task) => {
        children.push([task.sender, task.envelope.parent_task_id, task.correlation_id, task.trace_id]);
        task.write(task.text.toUpperCase());
      };
      await add({ id: "stock", capabilities: ["stock"], handler: stock });

      const reply = await client.send("go", to);
      assert.equal(reply.text, "ABC");
      assert.deepEqual(children, Array(3).fill(["parcels", reply.task_id, reply.correlation_id, reply.trace_id]));
      assert.equal((await router.api("GET", `/traces/${reply.trace_id}`)).hops.length, 4);
    });

    test("a sub-request's reply can be passed on, and its failure is not retried", async (t) => {
      let calls = 0;
      const { client, add } = await setUp(t, (task) => {
        calls++;
        return task.send("stock", task.text);
      });
      const stock = (task) => {
        if (task.text === "fail") throw new ReachError("BUSY", "later", { retryable: true });
        return { left: 3 };
      };
      await add({ id: "stock", handler: stock });
      assert.deepEqual((await client.send("count", to)).payload, { left: 3 });
      await assert.rejects(client.send("fail", to), { code: "BUSY", retryable: false });
      assert.equal(calls, 2);
    });

    test("a long task reports in order, streams, and is waited for", async (t) => {
      const { client } = await setUp(t, async (task) => {
        void task.progress("started");
        await task.progress({ percent: 50 });
        task.write("Done.");
      });
      assert.equal((await client.send("report", to)).text, "Done.");

      const read = await readAll(client.stream("report", to));
      const reports = read.events.filter((event) => event.payload?.status === "running").map((event) => event.payload);
      assert.deepEqual(reports, [
        { status: "running", message: "started" },
        { status: "running", percent: 50 },
      ]);
      assert.equal(read.text, "Done.");
    });

    test("a cancel aborts the signal, and ends a generator", async (t) => {
      const steps = channel();
      const { client } = await setUp(t, async function* (task) {
        try {
          steps.put("started");
          steps.put((await untilAborted(task.signal)).code);
          yield "too late";
          steps.put("went on");
        } finally {
          steps.put("cleaned up");
        }
      });
      const { task_id } = await client.submit("work", to);
      await steps.take();
      assert.equal((await client.cancel(task_id)).status, "cancelled");
      assert.deepEqual([await steps.take(), await steps.take()], ["TASK_CANCELLED", "cleaned up"]);
      assert.equal((await client.wait(task_id)).status, "cancelled");
    });

    test("a deadline further away than a timer can hold does not end the task", async (t) => {
      const { client } = await setUp(t, async (task) => {
        await task.progress("working");
        return "in time";
      });
      assert.equal((await client.send("work", { ...to, timeout: 29 * 24 * 3600 })).text, "in time");
    });
  });
}
