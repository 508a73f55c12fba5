"""A TCP load balancer on loopback, which can also break connections."""

import contextlib
import itertools
import socket
import socketserver
import threading


class Proxy(socketserver.ThreadingTCPServer):
    """Takes its ports in turn, and passes over one that refuses, as load balancers do.

    `allowance` gives the number of bytes that each connection may bring back before it is cut.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, ports, allowance=lambda: float("inf")):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.connections = 0
        self._ports = ports
        self._turns = itertools.count()
        self._allowance = allowance
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def finish_request(self, caller, address):
        self.connections += 1
        turn = next(self._turns) % len(self._ports)
        for port in self._ports[turn:] + self._ports[:turn]:
            with (
                contextlib.suppress(ConnectionRefusedError),
                socket.create_connection(("127.0.0.1", port)) as backend,
            ):
                forward = threading.Thread(target=relay, args=[caller, backend], daemon=True)
                forward.start()
                relay(backend, caller, self._allowance())
                forward.join()
                return


def relay(source, sink, allowance=float("inf")):
    with contextlib.suppress(OSError):
        while allowance and (data := source.recv(min(allowance, 65536))):
            sink.sendall(data)
            allowance -= len(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
