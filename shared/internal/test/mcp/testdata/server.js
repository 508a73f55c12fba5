// An MCP server of the official TypeScript SDK: of version 2, or of version 1 with sessions.
// It prints its URL, and each cancel.
// Usage: node server.js <v1 | v2>
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer as McpServerV1 } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

/** @param {string} text */
const says = (text) => ({ content: [{ type: /** @type {const} */ ("text"), text }] });

const about = { name: "TypeScript tools", version: "1" };
const addConfig = { inputSchema: z.object({ a: z.number(), b: z.number() }), annotations: { readOnlyHint: true } };
const weatherConfig = {
  description: "Tell the weather forecast for a city.",
  // The pattern for an email has a look-ahead, which Go cannot compile.
  inputSchema: z.object({ city: z.string(), copy_to: z.email().optional() }),
};
const consent = { message: "Sure?", requestedSchema: { type: /** @type {const} */ ("object"), properties: {} } };

/** @param {{a: number, b: number}} args */
const add = ({ a, b }) => ({ content: [], structuredContent: { total: a + b } });
/** @param {{city: string}} args */
const weather = ({ city }) => says(`Sunny in ${city}`);
const draw = () => ({ content: [{ type: /** @type {const} */ ("image"), mimeType: "image/png", data: "AQI=" }] });
const refuse = () => ({ ...says("sold out"), isError: true });

/** @param {string | number | undefined} token */
function progress(token) {
  const params = { progressToken: token ?? 0, progress: 1, total: 9, message: "aisle 1" };
  return { method: /** @type {const} */ ("notifications/progress"), params };
}

/** @param {AbortSignal} signal */
async function waitForCancel(signal) {
  await once(signal, "abort");
  process.stdout.write("cancelled\n");
  return says("cancelled");
}

function serverV2() {
  const server = new McpServer(about);
  server.registerTool("add", addConfig, add);
  server.registerTool("weather", weatherConfig, weather);
  server.registerTool("draw", {}, draw);
  server.registerTool("refuse", {}, refuse);
  server.registerTool("confirm", {}, () => inputRequired({ inputRequests: { sure: inputRequired.elicit(consent) } }));
  server.registerTool("count", {}, async ({ mcpReq }) => {
    await mcpReq.notify(progress(mcpReq._meta?.progressToken));
    return waitForCancel(mcpReq.signal);
  });
  return server;
}

function serverV1() {
  const server = new McpServerV1(about);
  server.registerTool("add", addConfig, add);
  server.registerTool("weather", weatherConfig, weather);
  server.registerTool("draw", {}, draw);
  server.registerTool("refuse", {}, refuse);
  server.registerTool("confirm", {}, async () => says((await server.server.elicitInput(consent)).action));
  server.registerTool("count", {}, async (extra) => {
    await extra.sendNotification(progress(extra._meta?.progressToken));
    return waitForCancel(extra.signal);
  });
  return server;
}

/** @type {Map<unknown, StreamableHTTPServerTransport>} */
const sessions = new Map();

/** @type {import("node:http").RequestListener} */
async function serveV1(request, response) {
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    const opened = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, opened),
    });
    await serverV1().connect(opened);
    transport = opened;
  }
  await transport.handleRequest(request, response);
}

const http = createServer(process.argv[2] === "v1" ? serveV1 : toNodeHandler(createMcpHandler(serverV2)));
await once(http.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (http.address());
process.stdout.write(`http://127.0.0.1:${port}/mcp\n`);
