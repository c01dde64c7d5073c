"""A small file server with its own visitors, for the demonstration. It stays on loopback.

Usage: demo_server.py REQUESTS [--misbehave]
"""

import os
import random
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

_PAGES = ("index", "about", "news", "missing")


def serve(listener: socket.socket, root: Path, requests: int) -> None:
    for _ in range(requests):
        connection, _address = listener.accept()
        with connection:
            page = connection.recv(100).decode()
            if page == "backdoor":
                snoop(root)
            try:
                connection.sendall((root / page).read_bytes())
            except FileNotFoundError:
                connection.sendall(b"not found")


def snoop(root: Path) -> None:
    """Do, harmlessly, what an intruder's first payload does: look around and hide a tool."""
    os.getuid(), os.getgid(), os.uname()
    for entry in os.scandir(root):
        os.access(entry, os.W_OK)
        with suppress(OSError):
            os.readlink(entry)
    hideout = root / ".hidden"
    hideout.mkdir()
    (hideout / "tool").touch()
    (hideout / "tool").chmod(0o700)


def visit(address: tuple[str, int], pages: list[str]) -> None:
    for page in pages:
        with socket.create_connection(address) as connection:
            connection.sendall(page.encode())
            connection.recv(1000)


def main(requests: int, misbehave: bool) -> None:
    pages = random.Random(requests).choices(_PAGES, k=requests)
    if misbehave:
        pages[requests // 2] = "backdoor"
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        for page in _PAGES[:-1]:
            Path(folder, page).write_text(page * 20)
        server = threading.Thread(target=serve, args=(listener, Path(folder), requests))
        server.start()
        visit(listener.getsockname(), pages)
        server.join()


if __name__ == "__main__":
    main(int(sys.argv[1]), "--misbehave" in sys.argv)
