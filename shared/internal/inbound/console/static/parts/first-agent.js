import { curl } from "../lib/curl.js";
import { h } from "../lib/dom.js";
import { place } from "../lib/places.js";
import { copyButton } from "./actions.js";
import { code } from "./code.js";

const agentProgram = `python3 - <<'EOF' &
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Agent(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"payload": {"answer": "Hello!"}}')
ThreadingHTTPServer(("127.0.0.1", 9101), Agent).serve_forever()
EOF`;

/**
 * @param {string} text
 * @param {string} command
 */
function step(text, command) {
  return h("li", { class: "stack tight" },
    h("div", { class: "row apart" }, h("p", {}, text), copyButton("Copy", () => command)), code(command));
}

/**
 * The commands that give an empty router its first agent.
 * @param {API.Status} reader
 */
export function firstAgent(reader) {
  const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
  const endpoint = isLocal ? "http://127.0.0.1:9101" : "https://your-agent.example.com";
  const start = isLocal
    ? "1. Start an agent. This one needs only Python."
    : "1. Start an agent behind an address that the router can reach. This one needs only Python.";
  return h("section", { class: "card pad stack first-agent", "aria-label": "First agent" },
    h("h2", {}, "No agents yet. Add the first"),
    h("p", { class: "soft" }, "An agent is any program that answers a POST. It joins by ",
      h("code", {}, "POST /register"), ", or under ", h("code", {}, "agents"), " in the config.",
      !reader.open && [" First put an admin's key into ", h("code", {}, "REACH_KEY"), "."]),
    h("ol", { class: "stack" },
      step(start, agentProgram),
      step(isLocal ? "2. Register it." : "2. Register it, with that address as its endpoint.",
        curl("register", JSON.stringify({ id: "hello", endpoint }), reader)),
      step("3. Send it a request.", curl("route", '{"receiver":"hello","payload":{"question":"Hi"}}', reader))),
    h("p", { class: "soft" }, "Or ask it in the ", h("a", { href: place("playground") }, "playground"), "."));
}
