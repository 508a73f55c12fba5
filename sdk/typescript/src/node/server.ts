import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";

import { createRequestListener } from "@remix-run/node-fetch-server";

import type { RunOptions } from "../agent/agent.js";
import { waitAtMost } from "../time.js";

/** This outlasts the router's idle connections, so that the agent does not close one just as a call is sent on it. */
const KEEP_ALIVE_MS = 300_000;
/** How long the last answers get to leave. */
const CLOSE_TIMEOUT_MS = 3_000;

export interface Server {
  endpoint: string;
  close(): Promise<void>;
}

/** Opens the port, and makes it the agent's endpoint unless that is given. */
export async function listen(
  handle: (request: Request) => Promise<Response>,
  endpoint: string | undefined,
  { port, host = endpoint ? undefined : "127.0.0.1" }: RunOptions,
): Promise<Server> {
  if (endpoint && port === undefined) {
    throw new TypeError("with an endpoint, run() needs the port that it leads to");
  }
  if (!endpoint && ["", "0.0.0.0", "::"].includes(host ?? "")) {
    throw new TypeError("on every interface, the agent needs an endpoint: the URL at which the router reaches it");
  }
  const listener = createRequestListener(async (request) => {
    const response = await handle(request);
    if (response.status === 503) {
      response.headers.set("connection", "close"); // The router's next connection may reach another replica.
    }
    return response;
  });
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, listener);
  server.listen({ port: port ?? 0, host });
  await once(server, "listening");

  const bound = server.address() as AddressInfo;
  const address = isIPv6(bound.address) ? `[${bound.address}]` : bound.address;
  return {
    endpoint: endpoint || `http://${address}:${bound.port}`,
    async close() {
      // Node closes only the connections that are idle now, so those with an answer under way need another look.
      const closeIdle = setInterval(() => server.closeIdleConnections(), 50);
      await waitAtMost(CLOSE_TIMEOUT_MS, once(server.close(), "close"));
      clearInterval(closeIdle);
      server.closeAllConnections();
    },
  };
}
