"""Starts mock agents and a router, and runs schemathesis. scripts/test-schemathesis calls it."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from router import KEY, MOCK, ROUTER

HERE = Path(__file__).parent
REPLIES = {
    "/fail": {"msg_type": "error", "payload": {"error_code": "NO_STOCK", "error_message": "none"}},
    "/ask": {"payload": {"status": "input_required", "question": "Which one?"}},
}
ANSWER = {"payload": {"answer": "done"}, "usage": {"input_tokens": 3, "output_tokens": 5}}


class Mock(BaseHTTPRequestHandler):
    """Stands in for every agent, callback, issuer and AWS service."""

    def answer(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.dumps(REPLIES.get(self.path, ANSWER)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the calls out of the report."""


def start_router(binary: str, log: Path) -> subprocess.Popen[bytes]:
    environment = os.environ | {
        "REACH_ADMIN_KEY": KEY,
        "AWS_ENDPOINT_URL": MOCK.geturl(),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        # The C library could ask a name service outside the namespace, through a socket file.
        "GODEBUG": "netdns=go",
    }
    command = [binary, "serve", "--listen", ROUTER.netloc, "--config", str(HERE / "reach.yaml")]
    with log.open("wb") as output:
        return subprocess.Popen([*command, "--sync-budget", "2s"], env=environment, stderr=output)


def await_router(router: subprocess.Popen[bytes], log: Path) -> None:
    while router.poll() is None:
        try:
            socket.create_connection((ROUTER.hostname, ROUTER.port or 0)).close()
            return
        except ConnectionRefusedError:
            time.sleep(0.1)
    sys.exit(log.read_text())


def packets_for_other_hosts() -> int:
    """Gives the kernel's count of what found no route, which is all but loopback."""
    names, values = Path("/proc/net/snmp").read_text().splitlines()[:2]
    return int(values.split()[names.split().index("OutNoRoutes")])


def main(binary: str, *arguments: str) -> int:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This must run in a network namespace that has only loopback.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    mock = ThreadingHTTPServer((MOCK.hostname or "", MOCK.port or 0), Mock)
    threading.Thread(target=mock.serve_forever, daemon=True).start()

    log = Path("router.log")
    router = start_router(binary, log)
    try:
        await_router(router, log)
        command = ["schemathesis", "--config-file", str(HERE / "schemathesis.toml"), "run"]
        command += [f"{ROUTER.geturl()}/openapi.json", "--header", f"Authorization: Bearer {KEY}"]
        environment = os.environ | {"PYTHONPATH": str(HERE)}
        status = subprocess.run([*command, *arguments], env=environment).returncode
    finally:
        router.kill()
        router.wait()

    faults = [line for line in log.read_text().splitlines() if '"level":"ERROR"' in line]
    if packets_for_other_hosts() > 0:
        faults.append("An address has got past hooks.py, though not out of the namespace.")
    print(*faults, sep="\n", file=sys.stderr)
    return 1 if faults else status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
