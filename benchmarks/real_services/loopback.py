"""Ports of 127.0.0.1, and the benchmark's own listener."""

import random
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

HOST = "127.0.0.1"
# Below the ephemeral range, where a client could take the port during a restart.
UNUSED_PORTS = random.sample(range(10_000, 32_000), 2000)


def free_port():
    while True:
        port = UNUSED_PORTS.pop()
        with suppress(OSError), socket.create_server((HOST, port)):
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class Greeter(BaseRequestHandler):
    def handle(self):
        self.server.reached.set()
        self.request.settimeout(1)
        with suppress(OSError):
            self.request.recv(4096)
            self.request.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello")


class Listener(ThreadingTCPServer):
    """A service's back end, or the far end of a stand-in's connection."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        self.port, self.reached = free_port(), threading.Event()
        self.address = f"{HOST}:{self.port}"
        super().__init__((HOST, self.port), Greeter)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def was_reached(self):
        return self.reached.wait(5)
